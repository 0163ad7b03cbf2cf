"""What is being composed: text, and atoms that each take one position in it.

The first frame waits for this file, so it imports neither `dataclasses` nor `msgspec`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Final, NamedTuple

from evener_tui.lazy_regex import lazy_regex
from evener_tui.text import counted

if TYPE_CHECKING:
    from evener_tui.protocol.items import FileItem, ImageItem, Kind

# Stands for one atom, so a cursor cannot be inside one. `typed` keeps it out of all other text.
ATOM = "\0"

_ESCAPE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))"
_NOT_TEXT = lazy_regex(_ESCAPE + r"|[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
# What would be read as part of a name if it touched one. Punctuation already bounds a reference.
JOINS_BEFORE = lazy_regex(r"[\w/-]")
JOINS_AFTER = lazy_regex(r"[\w/-]|:\w")


class Chip(NamedTuple):
    kind: Kind
    name: str

    @property
    def text(self) -> str:
        return f"/{self.name}"

    @property
    def label(self) -> str:
        return self.text


class FileChip(NamedTuple):
    file: FileItem  # with no offsets: the draft knows where it stands

    @property
    def text(self) -> str:
        return f"@{self.file.name}"

    @property
    def label(self) -> str:
        return self.text


class Paste(NamedTuple):
    text: str

    @property
    def label(self) -> str:
        lines = self.text.count("\n") + (not self.text.endswith("\n"))
        return f"[paste: {counted(lines, 'line') if lines > 1 else counted(len(self.text), 'character')}]"


class Picture(NamedTuple):
    image: ImageItem

    @property
    def text(self) -> str:
        return f"[image: {self.image.name or self.image.media_type}]"

    @property
    def label(self) -> str:
        return self.text


Reference = Chip | FileChip  # its text is a name, which must not run into the text beside it
Atom = Reference | Paste | Picture


def role_of(atom: Atom) -> str:
    return atom.kind if isinstance(atom, Chip) else "attachment"


def typed(text: str) -> str:
    """Pasted or edited text, with LF line ends and without terminal controls."""
    return _NOT_TEXT.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


class Draft:
    """A value: an edit makes a new one."""

    def __init__(self, text: str = "", atoms: tuple[Atom, ...] = ()) -> None:
        self.text: Final = text  # with `ATOM` in the place of each atom
        self.atoms: Final = atoms

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Draft) and (self.text, self.atoms) == (other.text, other.atoms)

    def __hash__(self) -> int:
        return hash((self.text, self.atoms))

    def __repr__(self) -> str:
        return f"Draft({self.text!r}, {self.atoms!r})"

    @classmethod
    def of(cls, runs: Iterable[str | Atom]) -> Draft:
        runs = list(runs)
        text = "".join(run.replace(ATOM, "") if isinstance(run, str) else ATOM for run in runs)
        return cls(text, tuple(run for run in runs if not isinstance(run, str)))

    def __len__(self) -> int:
        return len(self.text)

    def __add__(self, other: Draft) -> Draft:
        return Draft(self.text + other.text, self.atoms + other.atoms)

    def __getitem__(self, span: slice) -> Draft:
        text = self.text[span]
        first = self.text.count(ATOM, 0, span.start or 0) if self.atoms else 0
        return Draft(text, self.atoms[first : first + text.count(ATOM)])

    def runs(self) -> Iterator[str | Atom]:
        first, *rest = self.text.split(ATOM)
        yield first
        for atom, text in zip(self.atoms, rest, strict=True):
            yield from (atom, text)

    def atom_at(self, position: int) -> Atom | None:
        is_atom = position >= 0 and self.text.startswith(ATOM, position)
        return self.atoms[self.text.count(ATOM, 0, position)] if is_atom else None

    def expanded(self) -> str:
        """The text as anyone else reads it: pastes unfolded, and chips as their references."""
        return "".join(run if isinstance(run, str) else run.text for run in self.runs())

    def is_blank(self) -> bool:
        return not self.text.strip()

    def replace(self, start: int, end: int, new: Draft) -> tuple[Draft, int]:
        """Every edit. Returns the result and where `new` ends in it. No chip is left joined to a name."""
        head = self[:start].joined(new)
        result, cursor = head.joined(self[end:]), len(head)
        # A colon after a chip is punctuation until a letter follows it.
        for seam in (cursor - 1, start - 1):
            if seam > 0 and result.text.startswith(":", seam):
                size = len(result)
                result = result[:seam].joined(result[seam:])
                cursor += len(result) - size
        return result, cursor

    def joined(self, other: Draft) -> Draft:
        if not (self.atoms or other.atoms):
            return self + other
        last, first = self.atom_at(len(self) - 1), other.atom_at(0)
        before, after = last.text[-1:] if last else self.text[-1:], first.text if first else other.text
        touches = isinstance(last, Reference) and JOINS_AFTER.match(after)
        touches = touches or (isinstance(first, Reference) and JOINS_BEFORE.match(before))
        return self + Draft(" ") + other if touches else self + other

    def merged(self, recovered: Draft) -> Draft:
        """Both drafts, one under the other. A bare chip that is already staged is not repeated."""
        if recovered.is_blank() or self.is_blank():
            return recovered if self.is_blank() else self
        bare = not recovered.text.replace(ATOM, "").strip()
        if recovered == self or (bare and set(recovered.atoms) <= set(self.atoms)):
            return self
        return self + Draft("" if self.text.endswith("\n") else "\n") + recovered
