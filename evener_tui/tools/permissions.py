"""What a call may do unasked, what it must ask for, and what the sandbox refuses whatever the answer."""

from __future__ import annotations

import os
from pathlib import Path

from evener_tui.protocol.results import Approval
from evener_tui.sandbox.policy import policy_of, real, standing_roots
from evener_tui.sandbox.workspace import Workspace
from evener_tui.tools.files.places import Place, legible
from evener_tui.tools.tool import Call, ToolError

# What is written in these later runs, or sets the rules.
_PROTECTED = (".git", ".evener", ".arcturn")


def may_read(workspace: Workspace, path: Path) -> bool:
    """The sandbox's verdict alone."""
    return policy_of(workspace).access(real(workspace.cwd / path)) != "none"


def reads_unasked(call: Call, path: Path) -> bool:
    workspace = call.workspace
    return (
        workspace.permissions == "allow-all"
        or _in_temp(workspace, path)
        or any(path.is_relative_to(real(root)) for root in (workspace.project, *standing_roots(workspace)))
        or any(_read_grant(folder) in call.grants for folder in (path, *path.parents))
    )


async def permit_read(call: Call, place: Place) -> None:
    if place.policy.access(place.path) == "none":
        raise ToolError(
            f"The {call.workspace.sandbox} sandbox does not allow reading {place.name}. "
            "Only the user can change that, with readable_roots or another sandbox mode."
        )
    if not reads_unasked(call, place.path):
        folder = place.path if os.path.isdir(place.path) else place.path.parent
        label = f"reading in {legible(str(folder))}"
        body = legible(str(place.path))
        await call.ask(Approval("Read outside the project?", "path", body, _read_grant(folder), label))


def require_writable(call: Call, place: Place) -> None:
    if place.policy.access(place.path) != "write":
        open_to = "/tmp"
        if call.workspace.sandbox != "read-only":
            open_to += " and the project, except git's hooks and configuration and .evener/"
        raise ToolError(
            f"The {call.workspace.sandbox} sandbox does not allow writing {place.name}. It allows {open_to}."
        )


async def permit_write(call: Call, place: Place, diff: str, *, new: bool) -> None:
    workspace = call.workspace
    caution = _caution(workspace, place.path)
    free = workspace.permissions == "allow-all" or (workspace.permissions == "accept-edits" and not caution)
    grant, label = "edit", "edits in the project"
    if caution:
        grant, label = f"write:{place.path.as_uri()}", f"edits to {place.name}"
    if free or grant in call.grants:
        call.unasked()
    else:
        title = f"{'Create' if new else 'Edit'} {place.name}{caution}?"
        await call.ask(Approval(title, "diff", diff, grant, label))


async def permit_command(call: Call, command: str) -> None:
    # The grant is the whole text: no prefix is safe while arguments, too, can name programs to run.
    grant = f"shell:{command}"
    if call.workspace.permissions == "allow-all" or grant in call.grants:
        call.unasked()
    else:
        await call.ask(Approval("Run this command?", "command", command, grant, "this exact command"))


def _read_grant(folder: Path) -> str:
    return f"read:{folder.as_uri()}"


def _in_temp(workspace: Workspace, path: Path) -> bool:
    return workspace.sandbox != "off" and path.is_relative_to(workspace.temp)


def _caution(workspace: Workspace, path: Path) -> str:
    """Why writing `path` is no ordinary edit, or nothing."""
    project = real(workspace.project)
    if _in_temp(workspace, path):
        return ""
    if not path.is_relative_to(project):
        return ", outside the project"
    named = any(part.casefold() in _PROTECTED for part in path.relative_to(project).parts)
    linked = (real(level / name) for level in (project, workspace.cwd) for name in _PROTECTED)
    return ", a protected path" if named or any(map(path.is_relative_to, linked)) else ""
