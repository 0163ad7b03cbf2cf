"""A session's way into the content store, and the project as the rules let it be recorded. All of it blocks."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from evener_tui.changes.contents import Contents, store_path
from evener_tui.changes.git import Git
from evener_tui.changes.pruning import prune_daily
from evener_tui.changes.scan import Project
from evener_tui.changes.versions import Change
from evener_tui.config.folders import cache_folder, config_folder, state_folder
from evener_tui.config.rules.saved_rules import saved_rules
from evener_tui.protocol import events as ev
from evener_tui.sandbox.policy import real
from evener_tui.sandbox.programs import environment, find_program
from evener_tui.sandbox.workspace import Workspace
from evener_tui.session.store.journal import journal_path
from evener_tui.tools.files.access import rules_of


def session_exists(session_id: str) -> bool:
    return journal_path(session_id).exists()


def copies_folder(session_id: str) -> Path:
    """Holds what the session's restores replaced. Only deleting the session removes it."""
    return state_folder() / "replaced" / session_id


def project_of(workspace: Workspace) -> Project:
    root, deny = real(workspace.project), rules_of(workspace, frozenset()).deny
    ours = [real(folder) for folder in (state_folder(), cache_folder(), config_folder())]
    closed = tuple(os.path.join(bytes(each.relative_to(root)), b"") for each in ours if root in each.parents)

    def is_denied(path: bytes, is_folder: bool) -> bool:
        if (path + b"/").startswith(closed):
            return True
        lists = filter(None, (deny.reads, deny.writes))
        return any(rules.first([os.path.join(root, os.fsdecode(path))], is_folder=is_folder) for rules in lists)

    git = Git(find_program("git", workspace), environment(workspace))
    return Project(
        root, git, is_denied, [each for each in (*workspace.rules, *saved_rules(root)) if each.action == "deny"]
    )


def depth_of(workspace: Workspace) -> int:
    return len(workspace.cwd.relative_to(workspace.project).parts)


class Records:
    def __init__(self, first_line: ev.SessionStarted) -> None:
        """The store goes by the directory in which the session began, so it is still found after a move."""
        self.session_id = first_line.session_id
        self._path = store_path(first_line.cwd)
        self._contents: Contents | None = None
        self._using = threading.Lock()

    @contextmanager
    def opened(self) -> Iterator[Contents]:
        """One thread at a time. The store then stays open, so that the session's snapshot is not pruned."""
        with self._using:
            if self._contents is None:
                prune_daily(session_exists)
                self._contents = Contents(self._path)
            yield self._contents

    def close(self) -> None:
        with self._using:
            if self._contents:
                self._contents.close()
                self._contents = None


def load(record: ev.Record, workspace: Workspace, contents: Contents) -> list[Change]:
    """With paths from the project's root as it is now: a `git init` can have moved that up or down."""
    changes, parts = contents.changes(record.digest), [os.fsencode(each) for each in workspace.cwd.parts]
    depth = depth_of(workspace)
    if depth == record.depth:
        return changes
    then, now = (os.path.join(b"/", *parts[: len(parts) - each]) for each in (record.depth, depth))
    moved = (replace(each, path=os.path.relpath(os.path.join(then, each.path), now)) for each in changes)
    return [each for each in moved if each.path.partition(b"/")[0] not in (b".", b"..")]
