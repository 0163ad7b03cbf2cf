"""Whether a session can be in `auto`, and whether it starts in it."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from evener_tui.config.choices import load_choices, remember
from evener_tui.config.options import is_looser
from evener_tui.extensions.environment.loading import Environment
from evener_tui.extensions.environment.settings import AutoOffer
from evener_tui.problem import Problem
from evener_tui.protocol.events import Notice
from evener_tui.sandbox.bubblewrap import SandboxUnavailable, try_out
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.paths import real

_WHAT_IT_IS = "auto: edits and sandboxed commands run unasked, and /undo takes them back."


def obstacle(workspace: Workspace) -> str:
    """Why `auto` could not keep its promise here, and what would fix that. It runs a command to find out."""
    if real(Path.home()).is_relative_to(real(workspace.project)):
        return "The project is your home folder, or above it. Start in a project's folder."
    if not workspace.scans_commands:
        return "/undo does not record commands. Remove `commands = false` under [rewind] in launch.toml."
    try:
        try_out(replace(workspace, permissions="auto", uncovered=()))
    except SandboxUnavailable as error:
        return error.cause
    except Problem as error:
        return str(error)
    return ""


def settle(environment: Environment, workspace: Workspace, offer: AutoOffer) -> None:
    """Sets the mode of both. Raises `Problem` if `auto` is asked for, and cannot be enforced."""
    settings = environment.settings
    settings.auto_offer = offer
    if not workspace.is_auto and (offer == "none" or is_looser("auto", settings.loosest_mode)):
        return
    why_not = obstacle(workspace)
    if why_not and workspace.is_auto:
        raise Problem(f"The auto mode cannot be enforced. {why_not} To work without it, pass --permissions ask.")
    settings.can_be_auto = not why_not
    if offer != "default" or settings.is_mode_set:
        return
    if why_not:
        environment.notices.append(Notice("auto_unavailable", f"The mode is ask, not auto. {why_not}", "info"))
        return
    settings.permissions = workspace.permissions = "auto"
    with suppress(Problem):  # what cannot be remembered is said again
        if not load_choices().knows_auto:
            environment.notices.append(Notice("auto", _WHAT_IT_IS, "info"))
            remember(knows_auto=True)
