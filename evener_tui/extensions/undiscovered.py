"""Claude Code's folders, which load only once adopted but should not be passed over in silence."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from evener_tui.extensions.claude.setup import ClaudeSetup
from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.roots import Root
from evener_tui.protocol.catalog import Diagnostic

_PATTERNS = {"skills": "*/SKILL.md", "commands": "**/*.md"}


def undiscovered(
    kind: str, setups: Sequence[ClaudeSetup], roots: Sequence[Root], loaded: Iterable[Path | str]
) -> list[Diagnostic]:
    """A mention of each `.claude/skills` or `.claude/commands` that holds something which no root or link reaches."""
    folders = [folder for each in setups if not each.adopted and os.path.isdir(folder := each.folder / kind)]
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
    findings = Findings(folder)
    findings.add("not_discovered", f"The {folder.name} in this folder are not loaded.", "/import loads them.")
    return findings.items
