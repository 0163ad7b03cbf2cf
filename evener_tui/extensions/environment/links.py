"""Which of a project's files may go into a prompt, when a link or an import leads somewhere else."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from evener_tui.config.folders import project_levels
from evener_tui.config.worktrees import checkout_of
from evener_tui.extensions.diagnostics import NotAgreed
from evener_tui.extensions.environment.settings import Settings
from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol.review import Runnable
from evener_tui.rules.path_rules import PathRules, spellings
from evener_tui.system.credentials import credential_places
from evener_tui.system.files import Unreadable, read_bytes
from evener_tui.system.paths import real
from evener_tui.text import printable

_DOTENV = lazy_regex(r"\.env(?!\.(example|sample|template)$)")


class LinkGuard:
    """Reads a project's commands, templates, roles and standing files. Each read looks at the links anew."""

    def __init__(self, cwd: Path, settings: Settings, is_confirmed: Callable[[str], bool]) -> None:
        """`is_confirmed` is asked about the digest of a line of the review."""
        self._project = project_levels(checkout_of(cwd))[0]
        self._real_project = real(self._project)
        self._is_confirmed = is_confirmed
        denying = (rule for rule in settings.rules if rule.action == "deny" and rule.kind == "read")
        self._denied = PathRules(denying, cwd, project_levels(cwd)[0])
        self.offered: list[Runnable] = []  # for each read that needed the user's yes, given or not

    def read(self, path: Path, importer: Path | None = None) -> bytes:
        """As `read_bytes`, for a file that may be sent."""
        return read_bytes(self.follow(path, importer))

    def follow(self, path: Path, importer: Path | None = None) -> Path:
        """The file that `path` leads to. Raises `Unreadable` if that may not be sent."""
        target, name = real(path), self._name(path)
        # Without an importer, a path outside the project is in a plugin's folder that the user has confirmed.
        is_linked = not name.is_absolute() and checkout_of(target) != self._real_project / name
        if (is_linked or importer) and os.path.exists(target):
            self.require_open(path)
            if self._is_private(checkout_of(target)):
                self._require_yes(self._name(importer or path), checkout_of(target))
        return target

    def require_open(self, path: Path) -> None:
        """Raises `Unreadable` if a deny rule closes the file, under any of its names."""
        if rule := self._denied.first((*spellings(path), str(real(path)))):
            raise Unreadable(f"is closed by {rule}")

    def _name(self, path: Path) -> Path:
        """Relative to the project if it is written as inside it, so that worktrees agree."""
        path = checkout_of(path)
        roots = filter(path.is_relative_to, (self._project, self._real_project))
        return next((path.relative_to(root) for root in roots), path)

    def _is_private(self, target: Path) -> bool:
        """Whether it is outside the project, or a part of it that is the user's own and comes with no clone."""
        if not target.is_relative_to(self._real_project):
            return True
        if _DOTENV.match(target.name) or ".git" in target.relative_to(self._real_project).parts:
            return True
        return any(target.is_relative_to(real(place)) for place in credential_places())

    def _require_yes(self, source: Path, target: Path) -> None:
        line = Runnable("import", printable(str(source)), printable(str(target)))
        self.offered.append(line)
        if not self._is_confirmed(line.digest):
            raise NotAgreed(
                f"leads to {line.text}, which you have not agreed to send; agree with /trust or `evener-tui trust`"
            )
