"""From the path that a model wrote to the file that it means, and back."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from evener_tui.sandbox.policy import TMP, Policy, policy_of, real
from evener_tui.sandbox.workspace import Workspace
from evener_tui.tools.tool import ToolError

_LONGEST_PATH = 4096


@dataclass(frozen=True)
class Place:
    path: Path  # with no links left in it
    name: str  # for the model and the user
    policy: Policy


def locate(workspace: Workspace, written: str) -> Place:
    if "\0" in written or len(written) > _LONGEST_PATH:
        raise ToolError(f"A path cannot hold NUL or be longer than {_LONGEST_PATH:,} characters.")
    policy = policy_of(workspace)
    path = real(workspace.cwd / os.path.expanduser(written))
    if policy.rule_for(path) == TMP:
        path = real(workspace.temp / path.relative_to(TMP))
    return Place(path, name_of(workspace, path), policy)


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
