"""Reading one `launch.toml`."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Annotated, Any, get_args

import msgspec

from evener_tui.config.folders import project_levels
from evener_tui.config.options import Permissions, SandboxMode
from evener_tui.problem import Problem
from evener_tui.system.files import read_toml
from evener_tui.text import did_you_mean, one_line

_Size = Annotated[int, msgspec.Meta(gt=0)]
_Name = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]+$")]


class _Skills(msgspec.Struct):
    model_invoked: bool = True
    hints: bool = True
    remind: bool = True
    output_limit: _Size | None = None
    template_limit: _Size | None = None


class _Checks(msgspec.Struct):
    Tests: str | tuple[str, ...] = ()
    CodeEdit: str | tuple[str, ...] = ()


class _Compaction(msgspec.Struct):
    ask: bool | None = None


class _Jobs(msgspec.Struct):
    wake: bool = True


class _Rewind(msgspec.Struct):
    commands: bool | None = None


class _Terminal(msgspec.Struct):
    frame_writer: bool = True


class _Rules(msgspec.Struct, forbid_unknown_fields=True):  # a misspelt `deny` must not pass for an advisory
    allow: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    outside: tuple[str, ...] = ()


class LaunchFile(msgspec.Struct):
    model: _Name | None = None
    skills_dirs: tuple[_Name, ...] = ()
    plugin_dirs: tuple[_Name, ...] = ()
    readable_roots: tuple[_Name, ...] = ()
    disabled_tools: tuple[str, ...] = ()
    hosts: tuple[_Name, ...] = ()  # only the user's own are read
    permissions: Permissions | None = None
    sandbox: SandboxMode | None = None
    max_cost: Annotated[float, msgspec.Meta(gt=0, lt=1e9)] | None = None
    max_steps: _Size | None = None
    claude_setup: bool = True
    web_search: bool | None = None
    rules: _Rules = msgspec.field(default_factory=_Rules)
    skills: _Skills = msgspec.field(default_factory=_Skills)
    checks: _Checks = msgspec.field(default_factory=_Checks)
    compaction: _Compaction = msgspec.field(default_factory=_Compaction)
    jobs: _Jobs = msgspec.field(default_factory=_Jobs)
    rewind: _Rewind = msgspec.field(default_factory=_Rewind)
    terminal: _Terminal = msgspec.field(default_factory=_Terminal)


def project_launch_files(cwd: Path) -> list[Path]:
    paths = (level / ".evener" / "launch.toml" for level in project_levels(cwd))
    return [path for path in paths if os.path.lexists(path)]


def read_launch_file(path: Path) -> tuple[LaunchFile, list[str]]:
    """The file's settings, and an advisory for each key that means nothing."""
    table = launch_table(path)
    launch = launch_file_from(path, table)
    return launch, _unknown_keys(path, table, launch)


def launch_table(path: Path) -> dict[str, Any]:
    """Deny rules under the wrong heading, or behind a link that leads nowhere, would otherwise be skipped."""
    if os.path.islink(path) and not os.path.exists(path):
        raise Problem(f"{path} is a broken link. Restore what it points to, or remove it.")
    table = read_toml(path)
    if name := misplaced_rules({**table, "": table}, "rules"):
        raise Problem(f"{path}: `{name}` is not a setting. Write `deny` and `ask` as lists under the heading [rules].")
    return table


def launch_file_from(path: Path, table: dict[str, Any]) -> LaunchFile:
    try:
        return msgspec.convert(table, LaunchFile)
    except msgspec.ValidationError as error:
        what, _, key = str(error).partition(" - at `$.")
        key = key.rstrip("`")
        choices = {"permissions": get_args(Permissions), "sandbox": get_args(SandboxMode)}.get(key)
        what = "Expected text that is not empty" if "matching regex" in what else what
        what = f"must be one of {', '.join(choices)}" if choices else f"is wrong: {re.sub(r' . null', '', what)}"
        if "Expected `array`" in what:
            what += f', as in {key.rpartition(".")[2]} = ["one", "two"]'
        if key == "rules":
            what += "; it takes allow, ask, deny and outside"
        raise Problem(f"{path}: `{key}` {what}. Correct it and try again.") from None


def _unknown_keys(path: Path, table: dict[str, Any], known: msgspec.Struct, prefix: str = "") -> list[str]:
    advisories = []
    for key, value in table.items():
        if key not in known.__struct_fields__:
            guess = did_you_mean(key, known.__struct_fields__)
            advisories.append(f"{path}: the unknown key `{prefix}{key}` is ignored.{guess}")
        elif isinstance(value, dict):
            advisories += _unknown_keys(path, value, getattr(known, key), f"{key}.")
    return advisories


def misplaced_rules(tables: dict[str, Any], heading: str) -> str | None:
    """The name of a key in one of `tables` that looks like deny or ask rules, but is not `heading`'s own."""
    for outer, table in tables.items():
        for key, value in table.items() if isinstance(table, dict) else ():
            is_in_place = outer == heading and key in ("deny", "ask")
            if key.lower() in ("deny", "denied", "ask") and isinstance(value, list | str) and not is_in_place:
                return one_line(f"{outer}.{key}".lstrip("."), 80)
    return None
