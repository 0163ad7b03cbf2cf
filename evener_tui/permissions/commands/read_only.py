"""The read-only set: commands that change nothing and run nothing else, with the flags that each may have.

A flag that is not listed takes the command out of the set. So none is listed that writes a file, runs a program,
follows links, reads a list of paths, or never ends.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.permissions.commands.grammar import names_in


class Reading(Struct, frozen=True):
    paths: tuple[str, ...] = ()
    recursive: bool = False  # it shows the content of whatever is in a folder
    compares: bool = False  # given a folder, it shows files in it and follows their links
    git_folder: str = ""  # where git starts to look for a repository, if the command is git


class _Usage(Struct, frozen=True, dict=True):
    """In `flags`, `-abc` is three flags, `-n:` and `--name:` take a value, and `--name=` may have one attached."""

    flags: str = ""
    operands: Literal["paths", "text", "pattern and paths", "none"] = "paths"
    most: int | None = None  # operands; the next would be an output file

    @cached_property
    def values(self) -> dict[str, str]:
        known = {}
        for entry in self.flags.split():
            if entry.startswith("--"):
                known[entry.rstrip(":=")] = entry[-1] if entry[-1] in ":=" else ""
            else:
                known.update((f"-{letter}", mark) for letter, mark in re.findall(r"([\w#])([:=]?)", entry))
        return known


_NUMBER = "-0123456789"
_GIT_DIFF = (
    "-pusbwzRa -U=M=C=S:G: --stat= --shortstat --numstat --summary --name-only --name-status --patch --no-patch --raw "
    "--cached --staged --check --quiet --exit-code --color= --no-color --word-diff= --color-words= --unified= "
    "--diff-filter: --find-renames= --no-renames --ignore-all-space --ignore-space-change --merge-base --no-ext-diff"
)
_GIT_LOG = (
    f"{_GIT_DIFF} {_NUMBER} -n:i --oneline --graph --decorate= --no-decorate --all --branches= --tags= --remotes= "
    "--format= --pretty= --abbrev-commit --date: --since: --until: --after: --before: --author: --grep: --max-count: "
    "--skip: --reverse --follow --merges --no-merges --first-parent --left-right"
)
_SEARCH = (
    "-FHhiIlnoqsvwxcP -e:m:A:B:C: --regexp: --max-count: --context: --after-context: --before-context: --count "
    "--ignore-case --line-number --files-with-matches --files-without-match --fixed-strings --word-regexp "
    "--invert-match --only-matching --quiet --no-filename --with-filename"
)
_ENDS = _Usage(f"{_NUMBER} -qv -n:c: --lines: --bytes:")
_USAGES = {
    "cat": _Usage("-AbEensTtv --number"),
    "head": _ENDS,
    "tail": _ENDS,
    "nl": _Usage("-b:w:"),
    "wc": _Usage("-clmwL --lines --words --bytes --chars"),
    "ls": _Usage("-1AaCdFGghiklnopRrSstU --all --almost-all --human-readable --color= --group-directories-first"),
    "stat": _Usage("-t -c: --format:"),
    "file": _Usage("-bi --mime --mime-type --brief"),
    "du": _Usage("-achkms -d: --max-depth:"),
    "cmp": _Usage("-ls"),
    "diff": _Usage("-bBiqsuwy -U: --brief --unified= --color="),
    "sort": _Usage("-bdfghnrsuV -k:t: --reverse --unique --numeric-sort"),
    "uniq": _Usage("-cdiu --count", most=1),
    "cut": _Usage("-s -b:c:d:f:"),
    "sha256sum": _Usage(),
    "md5sum": _Usage(),
    "realpath": _Usage(),
    "readlink": _Usage("-f"),
    "grep": _Usage(
        f"{_SEARCH} {_NUMBER} -aELr --color= --extended-regexp --recursive --include: --exclude: --exclude-dir:",
        "pattern and paths",
    ),
    "rg": _Usage(
        f"{_SEARCH} -NSUu -g:t:T: --color: --glob: --type: --hidden --no-ignore --no-heading --smart-case "
        "--multiline --files",
        "pattern and paths",
    ),
    "tr": _Usage("-cds", "text"),
    "echo": _Usage("-neE", "text"),
    "basename": _Usage("", "text"),
    "dirname": _Usage("", "text"),
    "which": _Usage("-a", "text"),
    "pwd": _Usage("-LP", "none"),
    "true": _Usage("", "none"),
    "whoami": _Usage("", "none"),
    "uname": _Usage("-amnrsv", "none"),
    "git status": _Usage("-sbvz -u= --short --branch --long --porcelain= --untracked-files= --ignored="),
    "git diff": _Usage(_GIT_DIFF),
    "git log": _Usage(_GIT_LOG),
    "git show": _Usage(_GIT_LOG),
    "git blame": _Usage("-eslw -L: --porcelain --line-porcelain --date:"),
    "git grep": _Usage(f"{_SEARCH} -E --color= --cached", "pattern and paths"),
    "git ls-files": _Usage("-cdmosz --cached --deleted --modified --others --stage --exclude-standard"),
    "git rev-parse": _Usage("-q --abbrev-ref= --short= --verify --show-toplevel --git-dir --is-inside-work-tree"),
    "git rev-list": _Usage("-n: --count --all --left-right --max-count: --no-merges --first-parent"),
    "git ls-tree": _Usage("-dlrtz --name-only --long"),
    "git merge-base": _Usage("--is-ancestor"),
    "git describe": _Usage("--tags --always --long --abbrev="),
    "git branch": _Usage("-arv --all --remotes --list --show-current --merged= --no-merged= --no-color", "none"),
    "git tag": _Usage("-l --list --sort:", "none"),
    "git remote": _Usage("-v --verbose", "none"),
    "git stash list": _Usage("", "none"),
    "git worktree list": _Usage("-v --porcelain", "none"),
}
_FIND_TESTS = names_in("-name -iname -path -ipath -regex -type -maxdepth -mindepth -size -mtime -mmin -perm -user")
_FIND_WORDS = names_in("( ) ! -not -o -or -a -and -print -print0 -prune -empty -ls")
_LINES = r"[0-9]+(,([0-9]+|\$))?p"  # for sed


def reading_of(words: Sequence[str]) -> Reading | None:
    """What the command reads, or None if it is not in the set."""
    match words:
        case ["find", *arguments]:
            return _find(arguments)
        case ["sed", "-n", lines, *paths] if re.fullmatch(f"{_LINES}(; ?{_LINES})*", lines):
            return None if any(path.startswith("-") for path in paths) else Reading(tuple(paths))
        case ["git", "-C", folder, *arguments] if folder:
            return _git(folder, arguments)
        case ["git", *arguments]:
            return _git(".", arguments)
    return _listed(words)


def _git(folder: str, arguments: list[str]) -> Reading | None:
    if any("%G" in each for each in arguments):  # that format runs gpg
        return None
    reading = _listed(["git", *(arguments[1:] if arguments[:1] == ["--no-pager"] else arguments)])
    if reading is None:
        return None
    paths = reading.paths if folder == "." else tuple(os.path.join(folder, each) for each in ("", *reading.paths))
    return replace(reading, paths=paths, git_folder=folder)


def _listed(words: Sequence[str]) -> Reading | None:
    for size in (1, 2, 3):
        name = " ".join(words[:size])
        if name in _USAGES and name.count(" ") == len(words[:size]) - 1:
            return _reading(name, words[size:])
    return None


def _reading(name: str, arguments: Sequence[str]) -> Reading | None:
    usage = _USAGES[name]
    if (split := _split(usage, arguments)) is None:
        return None
    flags, operands = split
    if len(operands) > (0 if usage.operands == "none" else usage.most or len(operands)):
        return None
    if usage.operands in ("text", "none"):
        return Reading()
    if usage.operands == "pattern and paths" and not flags & {"-e", "--regexp", "--files"}:
        operands = operands[1:]
    recursive = name == "rg" or (name == "grep" and bool(flags & {"-r", "--recursive"}))
    compares = name in ("diff", "git diff") and len(operands) > 1
    return Reading(tuple(operands or ["."]) if recursive else tuple(operands), recursive, compares)


def _split(usage: _Usage, arguments: Sequence[str]) -> tuple[set[str], list[str]] | None:
    """The flags and the operands, or None if a flag is not listed."""
    flags: set[str] = set()
    operands: list[str] = []
    ahead = iter(arguments)
    for argument in ahead:
        if argument == "--":
            operands += ahead
        elif argument == "-" or not argument.startswith("-") or (usage.operands == "text" and "---" in argument):
            operands.append(argument)
        elif argument.startswith("--"):
            flag, attached, _ = argument.partition("=")
            if (mark := usage.values.get(flag)) is None or (attached and not mark):
                return None
            flags.add(flag)
            if mark == ":" and not attached and next(ahead, "").startswith("--"):
                return None  # programs differ on whether that is a value or a flag
        else:
            for at, letter in enumerate(argument[1:], 2):
                if (mark := usage.values.get(f"-{letter}")) is None:
                    return None
                flags.add(f"-{letter}")
                if mark == ":" and at == len(argument) and next(ahead, "").startswith("--"):
                    return None
                if mark:
                    break
    return flags, operands


def _find(arguments: Sequence[str]) -> Reading | None:
    count = next((at for at, each in enumerate(arguments) if each.startswith("-") or each in "(!"), len(arguments))
    ahead = iter(arguments[count:])
    for word in ahead:
        if word in _FIND_TESTS:
            next(ahead, None)
        elif word not in _FIND_WORDS:
            return None
    return Reading(tuple(arguments[:count]))
