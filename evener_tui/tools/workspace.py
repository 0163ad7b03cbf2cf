"""Where a session's tools work, and under which rules."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from evener_tui.config.options import Permissions, SandboxMode


@dataclass
class Workspace:
    cwd: Path
    project: Path  # the repository's root, or `cwd`
    permissions: Permissions = "ask"
    sandbox: SandboxMode = "off"
    network: bool = True
    readable_roots: tuple[Path, ...] = ()  # the setting, and the bundled skills
