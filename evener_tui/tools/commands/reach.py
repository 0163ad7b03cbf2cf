"""The closed files whose content a command would show: those under a deny or ask rule, and credentials."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from evener_tui.config.folders import project_levels
from evener_tui.problem import Problem
from evener_tui.rules.effects import Reads
from evener_tui.rules.path_rules import PathRules
from evener_tui.rules.rule_lists import CredentialFiles
from evener_tui.rules.shell.git import GitCommand, git_command
from evener_tui.rules.shell.grammar import Script
from evener_tui.rules.shell.read_only import USAGES, reading_of
from evener_tui.rules.shell.searches import PRINTERS, FileSearch, search_of
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.git import GitFailed
from evener_tui.system.paths import real
from evener_tui.tools.commands.git import GitQueries
from evener_tui.tools.commands.paths import CommandPaths
from evener_tui.tools.files.access import credentials, read_rules

_MOST_QUERIES = 32  # of git, in one command


class Reach:
    """Past a limit it tells `script`, and finds less."""

    def __init__(self, workspace: Workspace, paths: CommandPaths, script: Script) -> None:
        self._workspace, self._paths, self._script = workspace, paths, script
        self._project = real(workspace.project)
        self._room = _MOST_QUERIES
        self._git_has_written = False  # so the repository will not be as it is now
        self.found: list[Reads] = []

    @cached_property
    def _credentials(self) -> CredentialFiles:
        return credentials()

    @cached_property
    def _denied(self) -> PathRules:
        return read_rules(self._workspace, "deny")

    @cached_property
    def _asking(self) -> PathRules:
        return read_rules(self._workspace, "ask")

    def add(self, words: Sequence[str], *, has_input: bool, piped_to: Sequence[str]) -> None:
        """One simple command, from its program on, in the folder that `paths` has reached."""
        try:
            if os.path.basename(words[0]) in PRINTERS and not self._workspace.is_auto:  # which masks credentials
                self._named(words)
            if git := git_command(words):
                if git.shows_content:
                    self._git(git)
                self._git_has_written |= f"git {git.name}" not in USAGES and not reading_of(words)
            if search := search_of(words, has_input=has_input, piped_to=piped_to):
                self._search(search)
        except Problem:
            self._script.gives_up("too many files to check")

    def _named(self, words: Sequence[str]) -> None:
        reading = reading_of(words)
        for word in reading.paths if reading else words[1:]:
            named = (Reads(Path(os.fsdecode(path))) for path in self._paths.on_disk(word))
            self.found += [each for each in named if self._credentials.holding(each.names)]

    def _git(self, git: GitCommand) -> None:
        for start in self._paths.reads(git.folder):
            top = project_levels(start.path)[0]
            if on_disk := self._outside_the_index(git, start.path, top):
                self._search(FileSearch(on_disk))
            elif os.path.lexists(top / ".git") and (self._denied or self._asking or self._credentials.below(top)):
                self._in_repository(git, top, str(start.path))

    def _outside_the_index(self, git: GitCommand, start: Path, top: Path) -> list[str]:
        """The paths that it reads as `grep -r` or `diff -r` would."""
        if git.name == "grep" and {"--no-index", "--untracked"}.intersection(git.arguments):
            return [str(start)]
        if git.name != "diff":
            return []
        named = (each.path for word in git.arguments for each in self._paths.reads(os.path.join(start, word)))
        paths = list(filter(os.path.exists, named))
        is_inside = os.path.lexists(top / ".git") and all(path.is_relative_to(top) for path in paths)
        return [] if is_inside and "--no-index" not in git.arguments else list(map(str, paths))

    def _in_repository(self, git: GitCommand, top: Path, folder: str) -> None:
        self._room -= 1
        if self._room < 0:
            raise Problem("Too many queries.")
        try:
            repository, files = self._repository(top, folder), None
            if git.shows_only_blobs or not self._git_has_written:
                with suppress(GitFailed):  # an earlier part may yet make the revision that it names
                    files = repository.shown_by(git)
            files = repository.every_file() if files is None else files
        except GitFailed:
            self._search(FileSearch([str(top)]), from_history=True)
            return
        for rules in (self._denied, self._asking):
            self._keep_first(file for file in files if rules.first([file]))
        self.found += [Reads(Path(file)) for file in files if self._credentials.holding([file])]

    def _repository(self, top: Path, folder: str) -> GitQueries:
        # A sandboxed job could change another repository's settings meanwhile, and git runs outside the sandbox.
        if self._workspace.is_confined and not self._paths.git_obeys_only_project(folder):
            raise GitFailed
        return GitQueries(self._workspace, top, folder)

    def _search(self, search: FileSearch, *, from_history: bool = False) -> None:
        """What the sandbox masks is passed over, unless it is read `from_history`."""
        named = [each for path in search.paths for each in self._paths.reads(path) if os.path.exists(each.path)]
        is_masked = self._workspace.is_confined and not from_history
        for start in dict.fromkeys(named) or self._paths.reads("."):
            folder = str(start.path)
            if not is_masked:
                for place in self._credentials.below(start.path):
                    self._keep_first(self._read_by(search, folder, [str(place)]))
            sandbox_closes_denied = is_masked and start.path.is_relative_to(self._project)
            for rules in [self._asking] if sandbox_closes_denied else [self._denied, self._asking]:
                if rules and start.is_folder:
                    self._keep_first(self._read_by(search, folder, list(rules.existing_in(folder))))

    def _read_by(self, search: FileSearch, folder: str, closed: list[str]) -> Iterator[str]:
        """The files at or below the `closed` paths that a search of `folder` reads."""
        ignored = self._ignored(folder, closed) if search.skips_ignored else {}
        for path in closed:
            is_hidden = "/." in path[len(folder) :]
            if path == folder or not ignored.get(path, search.skips_hidden and is_hidden):
                yield from (file for file in _files(path) if search.covers(os.path.relpath(file, folder)))

    def _ignored(self, folder: str, paths: list[str]) -> dict[str, bool]:
        if paths:
            with suppress(GitFailed):
                ignored = self._repository(project_levels(Path(folder))[0], folder).ignores([folder, *paths])
                return {} if ignored.get(folder) else ignored  # an ignored folder is searched if it is named
        return {}

    def _keep_first(self, files: Iterable[str]) -> None:
        if file := next(iter(files), None):
            self.found.append(Reads(Path(file)))


def _files(path: str) -> Iterator[str]:
    if os.path.isfile(path):
        yield path
    for folder, _, names in os.walk(path):
        yield from (os.path.join(folder, name) for name in names)
