"""The project as the rules let it be recorded."""

from __future__ import annotations

import os
from pathlib import Path

from evener_tui.changes.versions import ROOT
from evener_tui.config.folders import cache_folder, config_folder, state_folder
from evener_tui.rules.path_rules import PathRules
from evener_tui.sandbox.programs import git_in
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.paths import real

_SYSTEM_FOLDERS = ("/dev", "/proc", "/sys")


class Project:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._temp = workspace, workspace.temp_folder.if_made
        self.root, self.cwd = real(workspace.project), real(workspace.cwd)
        self.holds_home = real(Path.home()).is_relative_to(self.root)
        self.depth = len(workspace.cwd.relative_to(workspace.project).parts)  # of the session's folder below the root
        self.git = git_in(workspace, self.root)
        self.deny_rules = [rule for rule in workspace.rules if rule.action == "deny" and rule.path]
        self._denied = PathRules(self.deny_rules, workspace.cwd, workspace.project)
        self._prefix = os.path.join(bytes(self.root), b"")
        scratch = [state_folder(), cache_folder(), *self._temp, *map(Path, _SYSTEM_FOLDERS)]
        self._never = tuple(bytes(each) + b"/" for each in map(real, scratch) if not self.root.is_relative_to(each))
        self.config_folder = self.relative(bytes(real(config_folder())))  # it holds keys, so no scan goes into it

    def is_of(self, workspace: Workspace) -> bool:
        """Whether it would be made the same now. What a deny rule covers can change with any link."""
        return workspace is self._workspace and workspace.temp_folder.if_made == self._temp and not self.deny_rules

    def absolute(self, path: bytes) -> bytes:
        if path in (b"", ROOT):
            return bytes(self.root)
        return path if path.startswith(b"/") else self._prefix + path

    def relative(self, absolute: bytes) -> bytes:
        return ROOT if absolute == bytes(self.root) else absolute.removeprefix(self._prefix)

    def is_denied(self, path: bytes, is_folder: bool) -> bool:
        """Its content is never read."""
        return bool(self._denied and self._denied.first([os.fsdecode(self.absolute(path))], is_folder=is_folder))

    def is_scratch(self, path: bytes) -> bool:
        """What belongs to this program or to the system is nobody's work."""
        return (self.absolute(path) + b"/").startswith(self._never)


def is_in_git_folder(path: bytes) -> bool:
    """A submodule's `.git` file is not: it only says where that folder is."""
    return path.lower() == b".git" or b".git" in path.lower().split(b"/")[:-1]
