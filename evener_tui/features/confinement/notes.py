"""What a command's result says when the sandbox got in its way. Many programs go on, and end with exit 0."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol.results import Result
from evener_tui.sandbox.process import run_shell
from evener_tui.sandbox.workspace import Workspace
from evener_tui.text import listed

_READ_ONLY = lazy_regex(r"read-only file ?system|\bEROFS\b|device or resource busy|\bEBUSY\b|readonly database", re.I)
_GIT_LOCK = lazy_regex(r"\.git/\S*\.lock|could not (lock|write) config file")
_GIT_ON_MASK = lazy_regex(r"^error: (.+): (?:unsupported file type|can only add regular files)", re.M)
_NO_NETWORK = lazy_regex(
    r"could not resolve (host|proxy)|failure in name resolution|network is unreachable|\bEAI_AGAIN\b|\bENETUNREACH\b"
    r"|connection refused|\bECONNREFUSED\b|(failed|couldn't|could not|cannot) (to )?connect|denied \(publickey",
    re.I,
)
_MISSING = lazy_regex(r"no such file|not found|ENOENT|does not exist|cannot (access|open|find)|can't open", re.I)
_PATH = lazy_regex(r"(?<![\w./])/[^\s:'\"`,)]+")
_CLOSED_NETWORK = (
    "The sandbox may be the cause: only a program that uses HTTP_PROXY can reach another host (for Node's fetch, set "
    "NODE_USE_ENV_PROXY=1), and this machine's services are closed unless the user allows "
    "WebFetch(domain:localhost:PORT)."
)
_CLOSED_HOME = (
    "The sandbox keeps the home folder read-only. If the program needs it only for scratch files or a cache, "
    "put HOME=/tmp before it."
)
_HOW_TO_ASK = "If it must, run it again with outside_sandbox: true and a reason, and the user is asked."


def notes_on(result: Result, workspace: Workspace, left_behind: Sequence[str]) -> list[str]:
    text, found = result.text, []
    if not left_behind and (masked := _GIT_ON_MASK.search(text)):
        return [  # with no hint of leaving the sandbox, which would open the file
            f"The sandbox may have closed {masked[1]}, which git then takes for changed. "
            "Name the paths that you mean, or exclude that one with ':!PATH'."
        ]
    if left_behind:
        found.append(
            f"The sandbox kept git from writing {listed(left_behind)}. That still has its earlier content, "
            "and now looks like an edit: do not commit it."
        )
    elif _READ_ONLY.search(text) and _GIT_LOCK.search(text):
        plainly = ", and the rest of .git unless the command names git plainly" if workspace.is_auto else ""
        found.append(f"The sandbox closes git's configuration{plainly}.")
    elif _READ_ONLY.search(text) and any(_is_programs_own(path, workspace) for path in _paths(text, _READ_ONLY)):
        found.append(_CLOSED_HOME)
    elif _READ_ONLY.search(text):
        unrecorded = ", data that /undo could not restore," if workspace.is_auto else ""
        found.append(f"The sandbox may have refused a write to a protected path{unrecorded} or outside the project.")
    if not workspace.is_auto:
        return found
    if _NO_NETWORK.search(text) and result.has_failure:
        found.append(_CLOSED_NETWORK if workspace.network else "The user has turned the network off.")
    if hidden := next((path for path in _paths(text, _MISSING) if _is_hidden(path, workspace)), None):
        found.append(f"The sandbox may be hiding {hidden}.")
    return [*found, _HOW_TO_ASK] if found else []


def _paths(text: str, error: re.Pattern[str]) -> Iterator[Path]:
    """The absolute ones in the lines that report `error`."""
    for line in filter(error.search, text.splitlines()):
        yield from (Path(os.path.normpath(found)) for found in _PATH.findall(line[:1000]))


def _is_programs_own(path: Path, workspace: Workspace) -> bool:
    """Programs keep their own files under the home folder's dotted names."""
    return str(path).startswith(f"{Path.home()}/.") and not path.is_relative_to(workspace.project)


def _is_hidden(path: Path, workspace: Workspace) -> bool:
    is_closed = any(path.is_relative_to(each) for each in (Path.home(), "/run", "/var/run", "/tmp"))
    return is_closed and not path.is_relative_to(workspace.project) and os.path.lexists(path)


class GitState(NamedTuple):
    commit: str
    edited: set[str]


async def git_state(workspace: Workspace) -> GitState:
    before = await _git("git rev-parse --verify -q HEAD && git diff --name-only --no-relative -z HEAD --", workspace)
    commit, _, edited = before.partition("\n")
    return GitState(commit, set(edited.split("\0")))


async def left_behind_by_git(before: GitState, workspace: Workspace) -> list[str]:
    """The files that git should have changed as it moved HEAD, and did not. `-q` or a redirect hides its own word."""
    now = await git_state(workspace)
    if now.commit == before.commit or not before.commit.isalnum() or not (edited := now.edited - before.edited):
        return []
    differing = await _git(f"git diff --name-only --no-relative -z {before.commit} --", workspace)
    return sorted(edited - set(differing.split("\0")) - {""})


async def _git(command: str, workspace: Workspace) -> str:
    """In the sandbox, since a comparison runs the repository's filters."""
    finished = await run_shell(f"exec 2>/dev/null; {command}", workspace, timeout=10, limit=1 << 20)
    return finished.output if finished.exit_code == 0 and not finished.cut else ""
