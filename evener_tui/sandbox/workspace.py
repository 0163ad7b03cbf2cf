"""Where a session's tools work, and under which settings."""

from __future__ import annotations

import os
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from evener_tui.config.options import Permissions, SandboxMode
from evener_tui.rules.language.rule import Rule
from evener_tui.sandbox.network.contacts import Contacts, NetworkEntry


class TempFolder:
    """What the sandbox shows as /tmp. It is made on first use, and lasts as long as the session."""

    def __init__(self) -> None:
        self._making = threading.Lock()
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    @property
    def path(self) -> Path:
        with self._making:
            if self._folder is None:
                self._folder = tempfile.TemporaryDirectory(prefix="evener-tui-", ignore_cleanup_errors=True)
            return Path(self._folder.name).resolve()

    @property
    def if_made(self) -> tuple[Path, ...]:
        return (self.path,) if self._folder else ()

    def remove(self) -> None:
        if self._folder is not None:
            self._folder.cleanup()
            self._folder = None


class Workspace(Struct):
    """The fields may be assigned at any time: each call works out its rules from them afresh."""

    cwd: Path
    project: Path  # the repository's root, or `cwd`
    permissions: Permissions = "ask"
    sandbox: SandboxMode = "off"
    network: bool = True
    readable_roots: tuple[Path, ...] = ()  # the setting, and the bundled skills
    added_folders: tuple[Path, ...] = ()  # by the user, to read and edit as the project
    skill_roots: tuple[Path, ...] = ()  # those that the user's own home, settings or flags give
    hidden_variables: frozenset[str] = frozenset()  # they hold keys, so no child process gets them
    variables: Mapping[str, str] = {}  # commands and hooks get them on top of our own; a hidden one stays hidden
    exported: Mapping[str, str] = {}  # by SessionStart hooks. Only commands get these, since a sandbox may make them.
    temp_folder: TempFolder = field(default_factory=TempFolder)
    rules: tuple[Rule, ...] = ()  # from settings and flags; saved and session rules are looked up for each call
    held_spans: frozenset[tuple[Path, str]] = frozenset()  # see `Settings.held_spans`
    guard_files: frozenset[Path] = frozenset()  # they define hooks, or are run by one
    scans_commands: bool = True  # what commands change is recorded for undo
    # The session's private network, for as long as one command runs.
    enter_network: Callable[[str, Workspace, Contacts], AbstractAsyncContextManager[NetworkEntry]] | None = None
    cache_root: Path | None = None  # in place of the user's cache folder, for a try that must leave nothing
    # For one command in `auto`:
    uncovered: tuple[Path, ...] | None = None  # where undo could not take a change back; none stands for everywhere
    writes_git: bool = False  # it may change the repository

    @property
    def is_auto(self) -> bool:
        return self.permissions == "auto"

    @property
    def is_confined(self) -> bool:
        return self.sandbox != "off" or self.is_auto

    @property
    def has_private_network(self) -> bool:
        return self.is_auto or not self.network

    @property
    def open_folders(self) -> list[Path]:
        """The added folders that are still where they were, and have not been swapped for a link."""
        return [each for each in self.added_folders if os.path.realpath(each) == str(each) and os.path.isdir(each)]

    def outside_auto(self) -> Workspace:
        """For what the user runs, or lets out. A sandbox that they chose still holds."""
        return replace(self, permissions="ask" if self.is_auto else self.permissions)

    @property
    def temp(self) -> Path:
        return self.temp_folder.path
