"""Where tasks' worktrees are kept, and which checkout each stands for.

A session in one takes its trust, settings, rules, skills and hooks from the checkout. So they work whether or not they
are committed, and nothing that a task writes configures a session before the user has applied it.
"""

from __future__ import annotations

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from evener_tui.config.folders import project_levels, state_folder
from evener_tui.system.paths import real

CHECKOUT_LINK = ".checkout"  # beside a checkout's worktrees. No branch's name starts with a dot.
_FOLDER = "worktrees"


class WorktreePlace(NamedTuple):
    name: str
    root: Path
    checkout: Path

    @classmethod
    def planned(cls, cwd: Path, name: str) -> WorktreePlace:
        """Where it is, or would be made. No branch's name has a tilde, so one can stand for a slash."""
        checkout = real(project_levels(checkout_of(cwd))[0])
        group = f"{checkout.name}-{hashlib.sha256(bytes(checkout)).hexdigest()[:6]}"
        return cls(name, worktrees_folder() / group / name.replace("/", "~"), checkout)

    def folder_for(self, cwd: Path) -> Path:
        """Where a session in it works, if it is started from `cwd`."""
        return self.in_worktree(real(checkout_of(cwd)))

    def in_worktree(self, path: Path) -> Path:
        return self.root / path.relative_to(self.checkout) if path.is_relative_to(self.checkout) else path

    def in_checkout(self, path: Path) -> Path:
        return self.checkout / path.relative_to(self.root) if path.is_relative_to(self.root) else path


def worktrees_folder() -> Path:
    return real(state_folder()) / _FOLDER


def worktree_at(path: Path | str) -> WorktreePlace | None:
    """The one that `path` is written as inside, even if it has been removed. None if its checkout is gone."""
    if f"/{_FOLDER}/" not in str(path):  # a list of sessions asks this of each
        return None
    for top in (worktrees_folder(), state_folder() / _FOLDER):
        if Path(path).is_relative_to(top) and len(parts := Path(path).relative_to(top).parts) > 1:
            link = top / parts[0] / CHECKOUT_LINK
            if os.path.isdir(link):
                return WorktreePlace(parts[1].replace("~", "/"), top / parts[0] / parts[1], real(link))
    return None


def checkout_of(path: Path) -> Path:
    """The same place in the checkout, for a path in a task's worktree. Any other path stands for itself."""
    place = worktree_at(path)
    return place.in_checkout(path) if place else path
