"""From the path that a model wrote to the file that it means, and back."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from evener_tui.sandbox.path_rules import spellings
from evener_tui.sandbox.policy import TMP, Policy, policy_of, real
from evener_tui.sandbox.workspace import Workspace
from evener_tui.tools.tool import ToolError

LONGEST_PATH = 4096


@dataclass(frozen=True)
class Place:
    path: Path  # with no links left in it
    name: str  # for the model and the user
    policy: Policy
    aliases: tuple[str, ...] = ()  # see `OnPath.aliases`


def locate(workspace: Workspace, written: str) -> Place:
    if "\0" in written or len(written) > LONGEST_PATH:
        raise ToolError(f"A path cannot hold NUL or be longer than {LONGEST_PATH:,} characters.")
    return place_of(workspace, policy_of(workspace), os.path.join(real(workspace.cwd), os.path.expanduser(written)))


def place_of(workspace: Workspace, policy: Policy, absolute: str) -> Place:
    path, aliases = real(absolute), spellings(absolute)
    if policy.rule_for(path) == TMP:
        inside = workspace.temp / path.relative_to(TMP)
        path, aliases = real(inside), (*aliases, *spellings(inside)[1:])
    return Place(path, name_of(workspace, path), policy, aliases)


def name_of(workspace: Workspace, path: Path) -> str:
    """The path as a command would write it."""
    if workspace.sandbox != "off" and path.is_relative_to(workspace.temp):
        path = TMP / path.relative_to(workspace.temp)
    elif path.is_relative_to(cwd := real(workspace.cwd)):
        path = path.relative_to(cwd)
    return legible(str(path))


def legible(text: str) -> str:
    """Text that was decoded with `surrogateescape`, made fit for JSON."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
