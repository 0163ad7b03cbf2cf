"""`evener-tui catalog`."""

from __future__ import annotations

import argparse
import shutil
import sys

from evener_tui.cli.output import print_json, say, tell
from evener_tui.extensions.environment.loading import load_environment, project_folder
from evener_tui.extensions.skills.discovery import Skill
from evener_tui.protocol.catalog import SkillInfo
from evener_tui.text import one_line

_NAME_COLUMN = 36


def catalog(arguments: argparse.Namespace) -> int:
    environment = load_environment(project_folder(arguments.cwd), arguments.options)
    inventory = environment.catalog.inventory()
    for notice in environment.notices:
        if not notice.code.endswith("_diagnostic"):
            tell(f"{notice.level}: {notice.message}")
    if arguments.suggest:
        _suggest(inventory.skills if environment.settings.hints else ())
        return 0
    if arguments.json:
        print_json(inventory)
        return 0
    _table("Skills", [(name, _described(skill)) for name, skill in environment.catalog.skills.items()])
    _table("Commands", [(each.name, f"{each.argument_hint} {each.description}") for each in inventory.commands])
    for diagnostic in (*inventory.skill_diagnostics, *inventory.command_diagnostics):
        say(f"{'advisory' if diagnostic.advisory else 'warning'}: {diagnostic.category}: {diagnostic}")
    return 0


def _suggest(skills: tuple[SkillInfo, ...]) -> None:
    """Answers each line as it comes, so that a program can keep the pipe open."""
    from evener_tui.extensions.skills.hints import HintIndex

    index = HintIndex(skills)
    for line in sys.stdin.buffer if sys.stdin else ():
        print(index.suggest(line.decode("utf-8-sig", "replace")), flush=True)


def _described(skill: Skill) -> str:
    info = skill.info
    marks = {"off" if skill.switch == "off" else "unavailable": not info.available}
    marks |= {"user only": info.disable_model_invocation, "model only": not info.user_invocable}
    return "".join(f"[{mark}] " for mark, applies in marks.items() if applies) + info.description


def _table(title: str, rows: list[tuple[str, str]]) -> None:
    if not rows:
        return
    column = min(_NAME_COLUMN, max(len(name) for name, _ in rows))
    room = max(30, shutil.get_terminal_size((120, 0)).columns - column - 6)
    say(title)
    for name, text in rows:
        say(f"  /{name:{column}}  {one_line(text, room)}".rstrip())
    say()
