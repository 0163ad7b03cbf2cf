"""The files that a search covers: those that git tracks or does not ignore, and that no rule or sandbox closes."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from evener_tui.config.folders import project_levels
from evener_tui.rules.language.rule import Rule
from evener_tui.sandbox.programs import git_in
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.capture import TooMuchOutput, capture
from evener_tui.system.files import bytes_or_empty, is_placeholder
from evener_tui.system.git import Git, git_folders
from evener_tui.system.paths import real
from evener_tui.system.safe_write import folder_at, held_open
from evener_tui.text import counted, one_line
from evener_tui.tools.files.access import credentials, read_rules
from evener_tui.tools.files.places import Place, legible_name, name_of
from evener_tui.tools.tool import ToolError

_SECONDS = 30
_SHA256_CONFIG = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
_MOST_BYTES = 32 << 20  # of names


class Listing(Struct, frozen=True):
    files: list[str]  # sorted, and relative to the folder
    notes: list[str]  # on what was left out
    prefix: str

    def name(self, file: str) -> str:
        return self.prefix + legible_name(file)


async def list_files(workspace: Workspace, folder: Place, wanted: Callable[[str], bool]) -> Listing:
    try:
        async with asyncio.timeout(_SECONDS):
            found, warnings = await _walk(workspace, folder.path)
    except TimeoutError:
        raise ToolError(f"Listing {folder.name} took over {_SECONDS} s. Give a narrower path.") from None
    except TooMuchOutput:
        raise ToolError(f"The names fill over {counted(_MOST_BYTES, 'byte')}. Give a narrower path.") from None
    except OSError as error:
        raise ToolError(f"{folder.name} cannot be listed: {error.strerror}.") from None

    notes = [f"git could not list everything: {one_line(warnings[0], 100)}"] if warnings else []
    return await asyncio.to_thread(_select, workspace, folder, found, wanted, notes)


def list_folder(workspace: Workspace, folder: Place) -> Listing:
    """What is directly in it, ignored or not. A folder's name ends in a slash. Raises `OSError`."""
    with folder_at(folder.path) as judged, held_open(".", dir_fd=judged) as readable, os.scandir(readable) as entries:
        names = [f"{each.name}/" if os.path.isdir(folder.path / each.name) else each.name for each in entries]
    return _select(workspace, folder, names, lambda name: not is_placeholder(folder.path / name), [])


def _select(
    workspace: Workspace, folder: Place, found: list[str], wanted: Callable[[str], bool], notes: list[str]
) -> Listing:
    open_files, closing = _without_closed(workspace, folder, found)
    # A sandbox hides credentials by itself.
    ordinary = _without_credentials(folder, open_files) if workspace.sandbox == "off" else open_files
    files = sorted(filter(wanted, ordinary))
    if closing:
        more = f" and {counted(len(closing) - 1, 'other')}" if len(closing) > 1 else ""
        notes.append(f"Paths are left out by {one_line(str(closing[0]), 160)}{more}.")
    if len(ordinary) < len(open_files):
        notes.append("Credentials are left out. Reading one by its path asks the user.")
    if any(rule.is_relative_to(folder.path) for rule, to in folder.policy.rules.items() if to == "none"):
        files = [file for file in files if folder.policy.access(folder.path / file) != "none"]
        # No count: trying patterns against one would reveal the hidden names.
        notes.append("Paths that the sandbox hides are left out.")
    name = name_of(workspace, folder.path)
    return Listing(files, notes, "" if name == "." else os.path.join(name, ""))


def _without_closed(workspace: Workspace, folder: Place, files: list[str]) -> tuple[list[str], list[Rule]]:
    """Also the rules that closed any. This comes before the pattern, so that trying patterns reveals no name.

    An ask rule closes a file too, unless it covers the whole folder: then the user was asked about this search.
    """
    denied, asking = read_rules(workspace, "deny"), read_rules(workspace, "ask")
    starts = [os.path.join(name, "") for name in dict.fromkeys((*folder.aliases, str(folder.path)))]
    lists = [each for each in (denied, None if asking.first(starts, is_folder=True) else asking) if each]
    closing: dict[Rule, None] = {}
    for rules in lists:
        found = {file: rules.first((start + file for start in starts), is_folder=file.endswith("/")) for file in files}
        closing |= dict.fromkeys(filter(None, found.values()))
        files = [file for file, rule in found.items() if rule is None]
    return files, list(closing)


def _without_credentials(folder: Place, files: list[str]) -> list[str]:
    """They stay if the folder is itself among the credentials: then the user was asked about this search."""
    known = credentials()
    if known.holding((*folder.aliases, str(folder.path))) or not known.below(folder.path):
        return files
    return [file for file in files if not known.holding([os.path.join(folder.path, file)])]


async def _walk(workspace: Workspace, folder: Path) -> tuple[list[str], list[str]]:
    """git lists the folder as the work tree of an empty repository of ours.

    So it works outside repositories too, and never reads the settings of a real one, which can name
    programs to run.
    """
    project, top = real(workspace.project), project_levels(folder)[0]
    if folder.is_relative_to(project) and not os.path.exists(top / ".git"):
        top = project
    git = git_in(workspace, folder)
    if git.program is None:
        raise ToolError("Searching needs git, which is not installed. Use shell with find or grep.")
    with git.in_scratch_repository(user_settings=True) as scratch:
        lister = _Lister(scratch)
        entries = await lister.untracked(top, folder)
        if not entries and top != folder:  # it is ignored itself, but was asked for by name
            entries = await lister.untracked(folder, folder)
        files = await lister.tracked_but_ignored(top, folder)
        while entries:
            entry = entries.pop()
            if entry.endswith("/"):  # a repository of its own, which git does not enter
                entries += [entry + inner for inner in await lister.untracked(folder / entry, folder / entry)]
                files += [entry + inner for inner in await lister.tracked_but_ignored(folder / entry, folder / entry)]
            else:
                files.append(entry)
    return list(set(files)), lister.warnings


def _is_file_in(folder: Path, name: str) -> bool:
    """An index may name what is gone, a submodule, or a path that now leads elsewhere."""
    path = folder / name
    return path.is_relative_to(folder) and os.path.isfile(path) and real(path.parent) == path.parent


class _Lister:
    def __init__(self, git: Git) -> None:
        self._git, self._room = git, _MOST_BYTES
        self.warnings: list[str] = []

    async def untracked(self, top: Path, folder: Path) -> list[str]:
        """All that is not ignored, since our repository tracks nothing."""
        return await self._list(top, folder, ["--others"], {})

    async def tracked_but_ignored(self, top: Path, folder: Path) -> list[str]:
        """By the real repository's index, which is only read."""
        own, common = git_folders(top)
        if not os.path.isfile(own / "index"):
            return []
        scratch = Path(self._git.variables["GIT_DIR"])
        for shared in own.glob("sharedindex.*"):  # the other part of a split index
            with suppress(FileExistsError):
                (scratch / shared.name).symlink_to(shared)
        is_sha256 = re.search(rb"(?i)objectformat\s*=\s*sha256", bytes_or_empty(common / "config"))
        (scratch / "config").write_text(_SHA256_CONFIG if is_sha256 else "")
        try:
            names = await self._list(top, folder, ["--cached", "--ignored"], {"GIT_INDEX_FILE": str(own / "index")})
        except ToolError:
            self.warnings.append("its index cannot be read, so tracked files that are also ignored are left out")
            return []
        return await asyncio.to_thread(lambda: [name for name in names if _is_file_in(folder, name)])

    async def _list(self, top: Path, folder: Path, which: list[str], variables: dict[str, str]) -> list[str]:
        command = self._git.command(f"--work-tree={top}", "ls-files", "-z", *which, "--exclude-standard")
        if os.path.isfile(excludes := top / ".git/info/exclude"):
            command.append(f"--exclude-from={excludes}")
        done = await capture(command, folder, {**self._git.variables, **variables}, most_bytes=self._room)
        self._room -= len(done.stdout)
        said = done.stderr.decode(errors="replace")
        if done.returncode:
            raise ToolError(f"git could not list the files: {one_line(said, 300)}")
        if "--others" in which:  # of a sparse index it says only that our repository lacks the objects
            self.warnings += said.splitlines()[:1]
        return os.fsdecode(done.stdout).split("\0")[:-1]
