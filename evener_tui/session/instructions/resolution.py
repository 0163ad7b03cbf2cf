"""Which skills and commands an input asks for. Nothing is read or run here."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from evener_tui.extensions.catalog import Catalog
from evener_tui.extensions.commands import Command
from evener_tui.extensions.skills import Skill
from evener_tui.problem import Problem
from evener_tui.protocol.events import Route
from evener_tui.protocol.items import CommandItem, Items, SkillItem, TextItem, selected, text_of

_LEADING = re.compile(r"/(\S+)\s?")


class InputRefused(Problem):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class CommandUse:
    command: Command
    arguments: str = ""
    typed: bool = False


@dataclass
class Wanted:
    skills: dict[str, tuple[Skill | None, Route]] = field(default_factory=dict)  # None: no such name
    commands: dict[str, CommandUse] = field(default_factory=dict)


def resolve(items: Items, catalog: Catalog) -> Wanted:
    """Selections are taken by exact name. Only a typed leading `/name` may be short for another."""
    wanted = Wanted()
    if typed := leading_slash(items):
        name, arguments = typed
        if command := catalog.command_called(name):
            wanted.commands[command.info.name] = CommandUse(command, arguments, typed=True)
        elif len(skills := catalog.skills_called(name)) > 1:
            candidates = ", ".join(f"/{skill.info.name}" for skill in skills)
            raise InputRefused("ambiguous_name", f"/{name} could mean {candidates}. Type the whole name.")
        elif skills:
            wanted.skills[skills[0].info.name] = (skills[0], "user_slash")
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
