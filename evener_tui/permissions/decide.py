"""The one place that decides whether a call needs the user's approval."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from evener_tui.config.options import Permissions
from evener_tui.permissions.effects import Effect, Reads, Runs, Writes
from evener_tui.permissions.rules import PROTECTED_NAMES, Rules
from evener_tui.protocol.results import Approval


@dataclass(frozen=True)
class Verdict:
    approvals: tuple[Approval, ...] = ()  # the call runs once the user has given each

    @property
    def allowed(self) -> bool:
        return not self.approvals


def decide(effects: Iterable[Effect], rules: Rules, mode: Permissions) -> Verdict:
    approvals = (_approval_for(effect, rules, mode) for effect in effects)
    return Verdict(tuple(each for each in approvals if each and each.grant not in rules.grants))


def _approval_for(effect: Effect, rules: Rules, mode: Permissions) -> Approval | None:
    match effect:
        case Reads() | Writes() | Runs() if mode == "allow-all":
            return None
        case Reads():
            return _to_read(effect, rules)
        case Writes():
            return _to_write(effect, rules, mode)
        case Runs(command):
            # The grant is the whole text: no prefix is safe while arguments, too, can name programs to run.
            return Approval("Run this command?", "command", command, f"shell:{command}", "this exact command")
    return Approval("Allow this?", "command", str(effect), f"effect:{effect}", "exactly this")


def _to_read(effect: Reads, rules: Rules) -> Approval | None:
    path = effect.path
    if rules.in_temp(path) or any(map(path.is_relative_to, (rules.project, *rules.readable))):
        return None
    if any(_read_grant(folder) in rules.grants for folder in (path, *path.parents)):
        return None
    folder = path if effect.is_folder else path.parent
    return Approval(
        "Read outside the project?", "path", _shown(path), _read_grant(folder), f"reading in {_shown(folder)}"
    )


def _to_write(effect: Writes, rules: Rules, mode: Permissions) -> Approval | None:
    caution = _caution(effect.path, rules)
    title = f"{'Create' if effect.creates else 'Edit'} {effect.name}{caution}?"
    if caution:
        return Approval(title, "diff", effect.diff, f"write:{effect.path.as_uri()}", f"edits to {effect.name}")
    return None if mode == "accept-edits" else Approval(title, "diff", effect.diff, "edit", "edits in the project")


def _caution(path: Path, rules: Rules) -> str:
    """Why writing `path` is no ordinary edit, or nothing."""
    if rules.in_temp(path):
        return ""
    if not path.is_relative_to(rules.project):
        return ", outside the project"
    named = any(part.casefold() in PROTECTED_NAMES for part in path.relative_to(rules.project).parts)
    return ", a protected path" if named or any(map(path.is_relative_to, rules.protected)) else ""


def _read_grant(folder: Path) -> str:
    return f"read:{folder.as_uri()}"


def _shown(path: Path) -> str:
    return bytes(path).decode(errors="replace")
