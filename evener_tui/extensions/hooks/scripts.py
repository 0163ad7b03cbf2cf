"""The files that a hook's command names. A change to one needs a new review, as a change to the command does."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from evener_tui.config.folders import project_levels
from evener_tui.lazy_regex import lazy_regex

_VARIABLE = lazy_regex(r"\$(?:\{[^}]*\}|\w+)")
_ONLY_WRITE = ("tee", "touch", "rm")  # a hook changes what it gives these, and runs none of it
_LOGS = (".log", ".jsonl")
_STARTS = 10  # the latest that are tried, so that the cost does not grow with each `cd`


class HookScript(NamedTuple):
    name: str  # from the project's or the plugin's root, so that a copy elsewhere agrees
    digest: str
    path: Path


def scripts_named(command: str, folder: Path | None, plugin_root: Path | None) -> tuple[HookScript, ...]:
    """Those in the plugin, and in the project that `folder` is in. What it only writes is left out."""
    project = project_levels(folder)[0] if folder else None
    scripts: dict[Path, HookScript] = {}
    starts = [(folder, project), (project, project)]  # where a path may start, and the root that it must stay in
    for program, word in _words(command):
        rest = _VARIABLE.split(word)[-1]  # a variable or a substitution before a path usually names such a start
        for start, root in [(plugin_root, plugin_root)] if "CLAUDE_PLUGIN_ROOT" in word else starts[-_STARTS:]:
            for path in (Path(os.path.normpath(each)) for each in (os.path.expanduser(rest), f"{start}/{rest}")):
                if not (root and path.is_relative_to(root)) or word.endswith(_LOGS):
                    continue
                if os.path.isfile(path):
                    scripts[path] = HookScript(str(path.relative_to(root)), _digest(path), path)
                elif program in ("cd", "pushd") and (path, root) not in starts and os.path.isdir(path):
                    starts.insert(-2, (path, root))
    return tuple(scripts.values())


def _words(command: str, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Each after the program that it is given to."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars="();<>|&\n`")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # a quote that is never closed
        tokens = re.split(r"""[\s"']+""", command)
    program, before = "", ""
    for token in tokens:
        if not token.strip("();<>|&\n`"):
            program = program if token[-1:] in "<>" else ""
        elif not (before.endswith(">") or program in _ONLY_WRITE):
            program = program or token
            yield from ((program, word) for word in dict.fromkeys((token, token.rpartition("=")[2])))
            if depth < 3 and re.search(r"[\s;(]", token):  # such as the text after `bash -c`
                yield from _words(token, depth + 1)
        before = token


def _digest(path: Path) -> str:
    with suppress(OSError):
        status = os.stat(path)
        return _content_digest(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return ""


@lru_cache(maxsize=256)
def _content_digest(path: Path, stamp: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
