"""Asking a repository which files a git command would show.

That happens before the command is allowed, so nothing that the repository's settings name may run.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from evener_tui.rules.shell.git import GitCommand
from evener_tui.rules.shell.read_only import listed_arguments
from evener_tui.sandbox.programs import git_in
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.git import GitFailed

_UNKNOWN = re.compile(r"\$[\w({]")  # what a variable or a substitution leaves in a word
_SECONDS = 5  # for each question
_SETTINGS = ("diff.relative=false", "log.diffMerges=separate", "log.showSignature=false", "submodule.recurse=false")
_ONLY_NAMES = ("--name-status", "-z", "--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=all")
_HIDE_NAMES = ("--name-only", "--check", "--graph", "--exit-code")
_STATUS = re.compile(r"\n*([A-Z]+\d*)?")  # what `--name-status` puts between the names


class GitQueries:
    """Its methods give absolute paths. They raise what `Git.run` does."""

    def __init__(self, workspace: Workspace, top: Path, folder: str) -> None:
        self._top, self._folder = top, folder
        git = git_in(workspace, Path(folder), _SECONDS)
        self._git = replace(git, variables={**git.variables, "GIT_ALLOW_PROTOCOL": ""})  # a partial clone would fetch
        programs = self._ask("config", "-z", "--name-only", "--get-regexp", r"^(filter|hook)\.", highest_code=1)
        if any("=" in name for name in programs):
            raise GitFailed("`-c` cannot turn off a setting with = in its name.")
        self._git = replace(self._git, settings=(*_SETTINGS, *(f"{name}=" for name in programs)))

    def shown_by(self, command: GitCommand) -> list[str] | None:
        """None if only running it would tell."""
        if any(_UNKNOWN.search(each) for each in command.arguments):
            return None
        if command.name == "status":
            return [*self._changed("diff"), *self._changed("diff", options=["--cached"])]
        if command.shows_only_blobs:
            return self._blobs([each for each in command.arguments if not each.startswith("-")])
        if (listed := listed_arguments(["git", command.name, *command.arguments])) is None:
            return None
        name, arguments = listed[0].removeprefix("git "), listed[1]
        count = max(0, len(arguments.operands) - len(arguments.after_dashes))
        revisions, paths = arguments.operands[:count], arguments.operands[count:]
        kinds = self._kinds(revisions)
        if name == "cat-file" or (name == "show" and set(kinds) == {"blob"}):
            return self._blobs(revisions)
        if "blob" in kinds or "tree" in kinds:  # git would give the names in them without their folders
            return None
        operands = [*revisions, "--", *paths] if paths else revisions
        if name == "grep":  # with its own pattern, a refusal would tell that a closed file matches
            source = ["--cached"] if arguments.has("--cached") else []
            found = self._ask("grep", "-lz", "--full-name", "--no-color", *source, "-e", "", *operands, highest_code=1)
            return self._absolute([*found, *(each.partition(":")[2] for each in found)])
        options = [each for each in arguments.options if each not in _HIDE_NAMES]
        return self._changed(name, options, operands)

    def every_file(self) -> list[str]:
        """All that it has ever held, or that `git add` would take."""
        present = self._ask("ls-files", "-z", "--full-name", "--cached", "--others", "--exclude-standard", ":/")
        return [*self._absolute(present), *self._changed("log", ["--all", "--reflog", "--no-renames", "-m"])]

    def ignores(self, paths: Sequence[str]) -> dict[str, bool]:
        """For each path that an ignore file mentions: whether it is left out, or taken back in with `!`."""
        asked = "".join(f"{path}\0" for path in paths)
        fields = self._ask("check-ignore", "-vz", "--no-index", "--stdin", stdin=asked, highest_code=1)
        return {path: not pattern.startswith("!") for pattern, path in zip(fields[2::4], fields[3::4], strict=True)}

    def _changed(self, name: str, options: Sequence[str] = (), operands: Sequence[str] = ()) -> list[str]:
        no_message = ["--format="] if name in ("log", "show") else []
        fields = self._ask(*name.split(), *options, *_ONLY_NAMES, *no_message, *operands, highest_code=1)
        return self._absolute([each for each in dict.fromkeys(fields) if not _STATUS.fullmatch(each)])

    def _kinds(self, revisions: Sequence[str]) -> list[str]:
        """For each, `commit`, `tag`, `tree` or `blob`; other text if it is no single object."""
        asked = "".join(each.replace("\n", " ") + "\n" for each in revisions)
        return self._ask("cat-file", "--batch-check=%(objecttype)", stdin=asked, separator="\n") if asked else []

    def _blobs(self, revisions: Sequence[str]) -> list[str] | None:
        """The files among them. None if one is given by its hash, which has no path."""
        blobs = [each for each, kind in zip(revisions, self._kinds(revisions), strict=True) if kind == "blob"]
        return [self._path_in(each) for each in blobs] if all(":" in each for each in blobs) else None

    def _path_in(self, revision: str) -> str:
        path = re.sub(r"^(:[0-3]:|([^{:]|\{[^}]*\})*:)", "", revision)
        return os.path.normpath(os.path.join(self._folder if path.startswith(("./", "../")) else self._top, path))

    def _absolute(self, names: Sequence[str]) -> list[str]:
        return [os.path.join(self._top, name) for name in names if name]

    def _ask(self, *words: str, stdin: str = "", highest_code: int = 0, separator: str = "\0") -> list[str]:
        done = self._git.run(*words, stdin=os.fsencode(stdin), highest_code=highest_code)
        return os.fsdecode(done.stdout).split(separator)[:-1]
