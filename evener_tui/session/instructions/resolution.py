"""Which skills and commands an input asks for. Nothing is read or run here."""

from __future__ import annotations

from itertools import islice

from msgspec import Struct

from evener_tui.extensions.catalog import Catalog
from evener_tui.extensions.commands.discovery import SlashCommand
from evener_tui.extensions.skills.discovery import Skill
from evener_tui.lazy_regex import lazy_regex
from evener_tui.problem import Problem
from evener_tui.protocol.events import Notice, Route
from evener_tui.protocol.items import CommandItem, Items, SkillItem, TextItem, selected, text_of
from evener_tui.text import near_misses

_LEADING = lazy_regex(r"/(\S+)\s?")
_MENTION = lazy_regex(r"(?<!\S)/([\w:-]{1,200})(?![\w/:-]|\.\w)")
_MENTIONS_CHECKED = 100


class InputRefused(Problem):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class CommandUse(Struct, frozen=True):
    command: SlashCommand
    arguments: str = ""
    typed: bool = False


class Wanted(Struct):
    skills: dict[str, tuple[Skill | None, Route]] = {}  # None: no such name
    commands: dict[str, CommandUse] = {}


def resolve(items: Items, catalog: Catalog) -> Wanted:
    """Selections are taken by exact name. Only a typed leading `/name` may be short for another."""
    wanted = Wanted()
    if typed := leading_slash(items):
        name, arguments = typed
        commands = catalog.commands_called(name)
        skills = [] if commands else catalog.skills_called(name)
        if len(names := [each.info.name for each in commands] + [each.info.name for each in skills]) > 1:
            candidates = ", ".join(f"/{each}" for each in names)
            raise InputRefused("ambiguous_name", f"/{name} could mean {candidates}. Type the whole name.")
        if commands:
            wanted.commands[names[0]] = CommandUse(commands[0], arguments, typed=True)
        elif skills:
            wanted.skills[names[0]] = (skills[0], "user_slash")
    for name in selected(items, SkillItem):
        wanted.skills.setdefault(name, (catalog.skills.get(name), "user_selection"))
    for name in selected(items, CommandItem):
        if name not in catalog.commands:
            raise InputRefused("unknown_command", f"This session has no command called exactly `{name}`.")
        wanted.commands.setdefault(name, CommandUse(catalog.commands[name]))
    for name, use in wanted.commands.items():
        if use.command.problem:
            raise InputRefused("invalid_metadata", f"/{name} is broken. {use.command.problem} Then /reload.")
    return wanted


def sent_as_text(items: Items, catalog: Catalog, wanted: Wanted) -> list[Notice]:
    """A notice for each `/name` in the text that looks like a selection and is none."""
    notices = {}
    for found in islice(_MENTION.finditer(text_of(items)), _MENTIONS_CHECKED):
        name, command = found[1], catalog.command_called(found[1])
        skills = [each.info.name for each in catalog.skills_called(name) if each.info.user_invocable]
        if (command and command.info.name in wanted.commands) or any(each in wanted.skills for each in skills):
            continue
        if command or skills:
            flag = f"--command {command.info.name}" if command else f"--skill {skills[0]}"
            advice = f"so it is not certain to be used. To select it, choose it in the / menu, or pass {flag}."
            notices[name] = Notice("sent_as_text", f"/{name} went as text, {advice}")
        elif found.start() == 0 and (near := near_misses(name, [*catalog.commands, *catalog.skills])):
            notices[name] = Notice(
                "sent_as_text", f"/{name} is no skill or command, so it went as text. Did you mean /{near[0]}?"
            )
    return list(notices.values())


def leading_slash(items: Items) -> tuple[str, str] | None:
    """The name and raw arguments of a typed `/name args`. A chip at the start is not one."""
    text = text_of(items)
    found = _LEADING.match(text)
    if found is None:
        return None
    texts = [item for item in items if isinstance(item, TextItem)]
    if any(item.mentions for item in texts):
        is_chip = any(mention.offset == 0 for mention in texts[0].mentions)
    else:
        is_chip = found[1] in selected(items, SkillItem) + selected(items, CommandItem)
    tail = text[found.end() :]
    return None if is_chip else (found[1], tail if tail.strip() else "")
