"""Claude Code's folders, which never load by themselves but should not be passed over in silence."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from evener_tui.config.folders import config_folder, project_levels
from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.roots import Root
from evener_tui.protocol.catalog import Diagnostic

CLAUDE_FOLDER = ".claude"
_PATTERNS = {"skills": "*/SKILL.md", "commands": "**/*.md"}


def undiscovered(kind: str, cwd: Path | None, roots: Sequence[Root], loaded: Iterable[Path | str]) -> list[Diagnostic]:
    """A mention of each `.claude/skills` or `.claude/commands` that holds something which no root or link reaches."""
    bases = dict.fromkeys([Path.home(), *(project_levels(cwd) if cwd else ())])
    folders = [folder for base in bases if os.path.isdir(folder := base / CLAUDE_FOLDER / kind)]
    if not folders:
        return []
    reached = {os.path.realpath(path) for path in (*loaded, *(root.path for root in roots))}
    return [
        diagnostic
        for folder in folders
        if os.path.realpath(folder) not in reached
        and any(os.path.realpath(path) not in reached for path in folder.glob(_PATTERNS[kind]))
        for diagnostic in mention(folder)
    ]


def mention(folder: Path) -> list[Diagnostic]:
    base = folder.parent.parent
    is_users = base == Path.home()
    ours = config_folder() if is_users else base / ".evener"
    if folder.name == "skills":
        name = f"{'~/' * is_users}{CLAUDE_FOLDER}/skills"
        fix = (
            f'Add `skills_dirs = ["{name}"]` to {ours / "launch.toml"}{"" if is_users else " and /trust the project"}.'
        )
    else:
        fix = f"Move or link its files into {ours / 'commands'}."
    findings = Findings(folder)
    findings.add("not_discovered", f"The {folder.name} in this folder are not loaded.", fix)
    return findings.items
