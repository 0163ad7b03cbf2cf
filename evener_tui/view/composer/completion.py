"""The menu that `/` and `@` open: what it offers, and which row is highlighted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from typing import Literal, NamedTuple

from evener_tui import fuzzy
from evener_tui.client.draft import Atom, Chip, Draft, FileChip, Paste
from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol.catalog import ADOPTED_PLUGINS, Inventory
from evener_tui.protocol.items import FileItem, split_lines
from evener_tui.protocol.servers import Offering
from evener_tui.text import near_misses
from evener_tui.view.composer.editor import Editor
from evener_tui.view.keys import MENU_ACTIONS, Key

MENU_ROWS = 8
# After a space or an opening bracket, or anywhere in a script without spaces: Thai, Lao, Burmese, Khmer and CJK.
WORD_START = r"(?<![^\s(\[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u9fff\uff00-\uffef\U00020000-\U0003ffff])"
_SIGIL = lazy_regex(WORD_START + "[/@]")
_UNSPACED = lazy_regex(r"[^\s\0]{0,512}")
_LEADING = lazy_regex(r"/([^\s\0]{1,200})(\s|\Z)")
_RANGE = lazy_regex(r"(?<=.):(?:[1-9][0-9]{0,8}(?:-(?:[1-9][0-9]{0,8})?)?)?\Z")  # also one half typed
_URI = lazy_regex(r"[A-Za-z][\w+.-]*:/*[^/{][^{]*")
_SUGGESTED_FROM = 500  # past this many names, looking for a near one would delay the key


class MenuOffer(NamedTuple):
    name: str
    kind: Literal["skill", "command", "built-in", "path", "resource"]
    hint: str = ""
    description: str = ""
    short_name: str = ""  # an adopted command's name without its plugin, if nothing else answers to that
    machine: str = ""  # the laptop that carried it to the session's host

    @property
    def typed(self) -> str:
        """As the menu shows it, and as Tab completes it. A chip has the whole name."""
        return self.short_name or self.name

    @property
    def to_go_on_from(self) -> str:
        """The text to put in the draft, if it is only a start: a folder, an MCP server or a template of URIs."""
        if self.kind == "resource":
            return self.name.partition("{")[0] if "{" in self.name or not self.name.partition(":")[2] else ""
        return self.name if self.kind == "path" and self.name.endswith("/") else ""


def _short_name(name: str, endings: Counter[str]) -> str:
    plugin, _, rest = name.partition(":")
    return rest if plugin in ADOPTED_PLUGINS.values() and endings[name.rpartition(":")[2]] == 1 else ""


class Offers:
    """What one session, or one launcher target, can be asked for."""

    def __init__(self, inventory: Inventory, builtins: Iterable[MenuOffer], yielding: Set[str] = frozenset()) -> None:
        """The built-ins named in `yielding` give their name up to any skill or command that has it, usable or not."""
        usable = (skill for skill in inventory.skills if skill.available and skill.user_invocable)
        skills = [MenuOffer(skill.name, "skill", "", skill.description, machine=skill.machine) for skill in usable]
        self.inventory = inventory
        names = [*(each.name for each in inventory.skills), *(each.name for each in inventory.commands)]
        self.yielded = yielding & {name.rpartition(":")[2] for name in names}
        self.every_builtin = list(builtins)
        self.builtins = [each for each in self.every_builtin if each.name not in self.yielded]  # these can be typed
        endings = Counter(name.rpartition(":")[2] for name in (*names, *(each.name for each in self.builtins)))
        commands = [
            MenuOffer(
                each.name,
                "command",
                each.argument_hint,
                each.description,
                _short_name(each.name, endings),
                each.machine,
            )
            for each in inventory.commands
        ]
        self.inline = sorted(skills + commands, key=lambda offer: offer.typed)
        self._taking_arguments = {each.name for each in inventory.commands if each.takes_arguments}
        self._by_chip = {(offer.kind, offer.name): offer for offer in self.inline}
        # Later entries win, so these go from the lowest precedence of a typed name to the highest.
        adopted = [each for each in reversed(commands) if each.name.partition(":")[0] in ADOPTED_PLUGINS.values()]
        self._by_name = {each.name.rpartition(":")[2]: each for each in adopted} | {
            name: offer
            for offers in (skills, commands, self.builtins)
            for bare in (True, False)
            for offer in reversed(offers)
            for name in [offer.name.partition(":")[2] if bare else offer.name]
        }

    def has(self, offer: MenuOffer) -> bool:
        return (offer.kind, offer.name) in self._by_chip

    def about(self, atom: Atom) -> str:
        """An atom's details."""
        if isinstance(atom, Paste):
            return "It is sent whole. Tab opens it here, Ctrl+G in $EDITOR."
        if isinstance(atom, FileChip):
            return "is read and sent whole. Tab leaves only its name."
        if not isinstance(atom, Chip):
            return f"{atom.image.media_type}, {len(atom.image.data) * 3 // 4096:,} KB"
        offer = self._by_chip.get((atom.kind, atom.name))
        if offer is None:
            return f"The catalog no longer backs this {atom.kind}, so sending it will fail."
        return f"{'skill' if atom.kind == 'skill' else 'command, takes no arguments'} · {offer.description}"

    def with_arguments(self, draft: Draft) -> Draft | None:
        """`draft` with its leading chip as typed text, if only that keeps its command from getting what follows."""
        chip = draft.atom_at(0)
        if not (isinstance(chip, Chip) and chip.kind == "command" and chip.name in self._taking_arguments):
            return None
        rest = draft[1:]
        if rest.is_blank() or any(each.name == chip.name for each in self.builtins):  # typed, it would be the built-in
            return None
        return Draft(chip.text if rest.text[0].isspace() else f"{chip.text} ") + rest

    def about_leading(self, draft: Draft) -> str:
        """The argument hint of a typed `/name`, or a near name if there is no such one."""
        found = _LEADING.match(draft.text)
        if found and (offer := self._by_name.get(found[1])):
            return " ".join(filter(None, [f"/{offer.typed}", offer.hint, "·", offer.description])).removesuffix(" ·")
        near = self.near_name(draft)
        return f"Did you mean /{near}? {draft.text.split(maxsplit=1)[0]} is sent as text." if near else ""

    def unknown_name(self, draft: Draft) -> str:
        """The `/word` that `draft` starts with, if that is no path and names nothing."""
        found = _LEADING.match(draft.text)
        if found is None or "/" in found[1] or found[1] in self._by_name:
            return ""
        skills = (each.name for each in self.inventory.skills)  # the session says why one cannot be used
        return "" if any(found[1] in (name, name.rpartition(":")[2]) for name in skills) else found[1]

    def near_name(self, draft: Draft) -> str:
        """Empty unless `draft` starts with an unknown `/word` that is near a known name."""
        if not (word := self.unknown_name(draft)):
            return ""
        initial = word[0].lower()
        alike = [name for name in self._by_name if name[:1].lower() == initial][:_SUGGESTED_FROM]
        return next(iter(near_misses(word, alike)), "")


@dataclass
class Menu:
    start: int  # of the `/` or `@`
    sigil: str
    following: int  # how much of the draft came after it, and so is not part of the token
    folder: str = ""  # that was taken from the menu. Spaces in its name do not end the token.
    servers: Sequence[str] = ()  # the MCP servers that have resources
    query: str | None = None
    rows: Sequence[MenuOffer] = ()
    highlighted: int | None = None

    @classmethod
    def opened_by(cls, typed: str, editor: Editor) -> Menu | None:
        """Only a sigil that was just typed at the start of a word opens one."""
        start = editor.cursor - 1
        opens = typed in ("/", "@") and _SIGIL.match(editor.draft.text, start)
        return cls(start, typed, len(editor.draft) - editor.cursor) if opens else None

    @property
    def leading(self) -> bool:
        return self.start == 0 and self.sigil == "/"

    @property
    def chosen(self) -> MenuOffer | None:
        return None if self.highlighted is None else self.rows[self.highlighted]

    def taken_by(self, key: Key) -> MenuOffer | None:
        """Enter takes the highlighted row. So does Tab, or the first if none is."""
        action = MENU_ACTIONS.get(key.name)
        if action == "complete" and self.rows:
            return self.chosen or self.rows[0]
        return self.chosen if action == "choose" else None

    def token(self, editor: Editor) -> str | None:
        """What has been typed after the sigil, less a file's lines. `None` once the cursor has left the token."""
        text, cursor = editor.draft.text, editor.cursor
        if not (text.startswith(self.sigil, self.start, cursor) and self._token_end(text, cursor) == cursor):
            return None
        typed = text[self.start + 1 : cursor]
        return _RANGE.sub("", typed) if self.sigil == "@" and not self.names_server(typed) else typed

    def names_server(self, query: str) -> bool:
        return ":" in query and query.partition(":")[0] in self.servers

    def file(self, path: str, editor: Editor) -> FileItem:
        """The file at `path`, with the lines that end the token, unless those are a part of its name."""
        found = _RANGE.search(editor.draft.text[self.start + 1 : self.end(editor)])
        if found is None or path.endswith(found[0]):
            return FileItem(path)
        return FileItem(path, split_lines(f"file{found[0].rstrip(':-')}")[1])

    def end(self, editor: Editor) -> int:
        """Where the typed token ends, also if the cursor has moved back into it."""
        return max(editor.cursor, self._token_end(editor.draft.text, len(editor.draft) - self.following))

    def _token_end(self, text: str, limit: int) -> int:
        start = self.start + 1
        kept = next(
            n for n in range(len(self.folder), -1, -1) if not n or text.startswith(self.folder[:n], start, limit)
        )
        found = _UNSPACED.match(text, start + kept, limit)
        return found.end() if found else 0

    def offer_names(self, query: str, offers: Offers) -> None:
        # Enter runs a built-in at once, so a loose match would turn `/etc` into `/detach`.
        builtins = [each for each in offers.builtins if self.leading and each.name.startswith(query.lower())]
        candidates = builtins + offers.inline if query else offers.inline + builtins
        matches = fuzzy.ranked(query, (offer.name if ":" in query else offer.typed for offer in candidates))
        self.query, self.rows = query, [candidates[at] for _, at in matches]
        self.highlighted = 0 if matches and (self.leading or matches[0][0] <= fuzzy.LAST_PART) else None

    def offer_paths(self, query: str, paths: Sequence[str]) -> None:
        best = fuzzy.ranked(query, paths[:1])
        self.query, self.rows = query, [MenuOffer(path, "path") for path in paths]
        self.highlighted = 0 if best and best[0][0] <= fuzzy.LAST_PART else None
        names = [each for each in self.servers if each.startswith(query)]
        servers = [MenuOffer(f"{each}:", "resource", "", "the resources of this MCP server") for each in names]
        if servers and query and self.highlighted is None:
            self.rows, self.highlighted = [*servers, *self.rows], 0
        else:
            self.rows = [*self.rows[:1], *servers, *self.rows[1:]]

    def offer_resources(self, query: str, found: Sequence[Offering]) -> None:
        """A server need not list all that it has, so a URI can also be taken as it is typed."""
        rows = [MenuOffer(each.name, "resource", "", each.description) for each in found]
        text = query.partition(":")[2]
        close = [each for each in rows if text.lower() in f"{each.name} {each.description}".lower()]
        if _URI.fullmatch(text) and all(each.name != query for each in rows):
            close.append(MenuOffer(query, "resource", "", "as typed"))
        self.query, self.rows = query, close or rows
        self.highlighted = 0 if self.rows else None

    def move(self, step: int) -> None:
        start = self.highlighted if self.highlighted is not None else -1 if step > 0 else 0
        self.highlighted = (start + step) % len(self.rows)
