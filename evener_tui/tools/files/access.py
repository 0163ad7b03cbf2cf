"""Where the file tools may go: what the sandbox refuses whatever the user answers, and the places that rules name."""

from __future__ import annotations

import os
from collections.abc import Set
from pathlib import Path

from evener_tui.permissions.effects import Reads
from evener_tui.permissions.rules import PROTECTED_NAMES, Rules
from evener_tui.sandbox.policy import policy_of, real, standing_roots
from evener_tui.sandbox.workspace import Workspace
from evener_tui.tools.files.places import Place
from evener_tui.tools.tool import ToolError


def rules_of(workspace: Workspace, grants: Set[str]) -> Rules:
    """Follows links as they are now, so it is called afresh for each call."""
    project = real(workspace.project)
    return Rules(
        project,
        readable=tuple(map(real, standing_roots(workspace))),
        protected=tuple(real(level / name) for level in {project, workspace.cwd} for name in PROTECTED_NAMES),
        temp=workspace.temp if workspace.sandbox != "off" else None,
        grants=grants,
    )


def may_read(workspace: Workspace, path: Path) -> bool:
    """The sandbox's verdict alone."""
    return policy_of(workspace).access(real(workspace.cwd / path)) != "none"


def reading(workspace: Workspace, place: Place) -> Reads:
    """The effect of reading `place`. Raises `ToolError` if the sandbox hides it."""
    if place.policy.access(place.path) == "none":
        raise ToolError(
            f"The {workspace.sandbox} sandbox does not allow reading {place.name}. "
            "Only the user can change that, with readable_roots or another sandbox mode."
        )
    return Reads(place.path, os.path.isdir(place.path))


def require_writable(workspace: Workspace, place: Place) -> None:
    if place.policy.access(place.path) != "write":
        open_to = "/tmp"
        if workspace.sandbox != "read-only":
            open_to += " and the project, except git's hooks and configuration and .evener/"
        raise ToolError(f"The {workspace.sandbox} sandbox does not allow writing {place.name}. It allows {open_to}.")
