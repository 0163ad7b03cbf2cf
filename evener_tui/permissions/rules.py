"""All that a decision depends on, besides the call's effects and the mode."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path

# What is written in these folders later runs, or sets the rules.
PROTECTED_NAMES = (".git", ".evener", ".arcturn")


@dataclass(frozen=True)
class Rules:
    """No path here has a link left in it."""

    project: Path
    readable: tuple[Path, ...]  # folders that are free to read, beside the project
    protected: tuple[Path, ...]  # where the project's `PROTECTED_NAMES` lead
    temp: Path | None  # the sandbox's /tmp, which is as free as the project
    grants: Set[str]  # each `Approval.grant` that the user allowed for this session

    def in_temp(self, path: Path) -> bool:
        return self.temp is not None and path.is_relative_to(self.temp)
