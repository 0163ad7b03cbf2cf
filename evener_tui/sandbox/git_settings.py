"""Where git takes its settings and hooks from. Asking takes a process, so the answer is kept until a file changes."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from evener_tui.problem import Problem
from evener_tui.sandbox.programs import git_in
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.git import git_folders
from evener_tui.system.paths import real

_NAMING_A_FILE = ("core.excludesfile", "core.attributesfile", "commit.template", "core.hookspath")


class GitSettings(Struct, frozen=True):
    files: list[Path] = []  # with those that are included, but missing
    hook_folders: list[Path] = []
    users: list[Path] = []  # what the user's own settings consist of and name, as against the repository's


_known: dict[Path, tuple[GitSettings, object]] = {}  # by project, with the circumstances in which it was true


def git_settings(workspace: Workspace) -> GitSettings:
    project = real(workspace.project)
    settings, circumstances = _known.get(project, (GitSettings(), None))
    if circumstances != (now := _circumstances(project, settings)):
        settings = _ask_git(workspace, project)
        _known[project] = settings, _circumstances(project, settings) | now
    return settings


def _usual_places() -> list[Path]:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
    return [Path.home() / ".gitconfig", *(folder / name for name in ("config", "ignore", "attributes"))]


def _circumstances(project: Path, settings: GitSettings) -> dict[object, object]:
    found: dict[object, object] = {name: os.environ[name] for name in os.environ if name.startswith("GIT_")}
    own, shared = git_folders(project)
    for path in (*_usual_places(), *settings.files, shared / "config", own / "config.worktree", own / "HEAD"):
        found[path] = None
        with suppress(OSError):
            status = os.stat(path)
            found[path] = status.st_ino, status.st_ctime_ns, status.st_size
    return found


def _ask_git(workspace: Workspace, project: Path) -> GitSettings:
    """Listing runs nothing."""
    fields = []
    with suppress(Problem):  # then git cannot use them either
        git = git_in(workspace, project, seconds=5)
        listing = git.run("config", "--null", "--show-scope", "--show-origin", "--list", highest_code=255)
        fields = os.fsdecode(listing.stdout).split("\0")
    files, hook_folders, users = set(), [], set(_usual_places())
    for scope, origin, setting in zip(fields[::3], fields[1::3], fields[2::3], strict=False):
        key, _, value = setting.partition("\n")
        named, its_own = project / os.path.expanduser(value), set()
        if origin.startswith("file:"):
            file = project / origin.removeprefix("file:")
            its_own.add(file)
            if value and key.startswith("include") and key.endswith(".path"):
                its_own.add(Path(os.path.normpath(file.parent / os.path.expanduser(value))))
        files |= its_own
        names_a_file = key in _NAMING_A_FILE and value not in ("", os.devnull)
        if names_a_file and key == "core.hookspath":
            hook_folders.append(named)
        if scope in ("global", "system"):
            users |= {*its_own, named} if names_a_file else its_own
    return GitSettings(sorted(files), hook_folders, sorted(users))
