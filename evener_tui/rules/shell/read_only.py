"""The read-only set: commands that change nothing and run nothing else, with the flags that each may have.

A flag that is not listed takes the command out of the set. So none is listed that writes a file, runs a program,
follows links, reads a list of paths, or never ends.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.rules.shell.flags import CommandArguments, Syntax
from evener_tui.rules.shell.git import GitCommand, git_command
from evener_tui.rules.shell.grammar import names_in


class Reading(Struct, frozen=True):
    paths: tuple[str, ...] = ()
    compares: bool = False  # given a folder, it shows files in it and follows their links
    git_folder: str = ""  # where git starts to look for a repository, if the command is git


_NUMBER = "-0123456789"
_GIT_DIFF = (
    "-pusbwzRa -U=M=C=S:G: --stat= --shortstat --numstat --summary --name-only --name-status --patch --no-patch --raw "
    "--cached --staged --check --quiet --exit-code --color= --no-color --word-diff= --color-words= --unified= "
    "--diff-filter: --find-renames= --no-renames --ignore-all-space --ignore-space-change --merge-base --no-ext-diff "
    "-W --function-context --minimal --patience --histogram --ignore-blank-lines --no-prefix --no-textconv"
)
_GIT_LOG = (
    f"{_GIT_DIFF} {_NUMBER} -n:i --oneline --graph --decorate= --no-decorate --all --branches= --tags= --remotes= "
    "--format= --pretty= --abbrev-commit --date: --since: --until: --after: --before: --author: --grep: --max-count: "
    "--skip: --reverse --follow --merges --no-merges --first-parent --left-right --topo-order --date-order"
)
_SEARCH = (
    "-FHhiIlnoqsvwxcP -e:m:A:B:C: --regexp: --max-count: --context: --after-context: --before-context: --count "
    "--ignore-case --line-number --files-with-matches --files-without-match --fixed-strings --word-regexp "
    "--invert-match --only-matching --quiet --no-filename --with-filename"
)
_ENDS = Syntax(f"{_NUMBER} -qv -n:c: --lines: --bytes:")
USAGES = {
    "cat": Syntax("-AbEensTtv --number"),
    "head": _ENDS,
    "tail": _ENDS,
    "nl": Syntax("-b:w:"),
    "wc": Syntax("-clmwL --lines --words --bytes --chars"),
    "ls": Syntax("-1AaCdFGghiklnopRrSstU --all --almost-all --human-readable --color= --group-directories-first"),
    "stat": Syntax("-t -c: --format:"),
    "file": Syntax("-bi --mime --mime-type --brief"),
    "du": Syntax("-achkms -d: --max-depth:"),
    "cmp": Syntax("-ls"),
    "diff": Syntax("-bBiqsuwy -U: --brief --unified= --color="),
    "sort": Syntax("-bdfghnrsuV -k:t: --reverse --unique --numeric-sort"),
    "uniq": Syntax("-cdiu --count", most=1),
    "cut": Syntax("-s -b:c:d:f:"),
    "sha256sum": Syntax(),
    "md5sum": Syntax(),
    "realpath": Syntax(),
    "readlink": Syntax("-f"),
    "grep": Syntax(
        f"{_SEARCH} {_NUMBER} -aELr --color= --extended-regexp --recursive --include: --exclude: --exclude-dir:",
        "pattern and paths",
    ),
    "rg": Syntax(
        f"{_SEARCH} -NSUu -g:t:T: --color: --glob: --type: --hidden --no-ignore --no-heading --smart-case "
        "--multiline --files",
        "pattern and paths",
    ),
    "tr": Syntax("-cds", "text"),
    "echo": Syntax("-neE", "text"),
    "basename": Syntax("", "text"),
    "dirname": Syntax("", "text"),
    "which": Syntax("-a", "text"),
    "pwd": Syntax("-LP", "none"),
    "true": Syntax("", "none"),
    "whoami": Syntax("", "none"),
    "uname": Syntax("-amnrsv", "none"),
    "git status": Syntax("-sbvz -u= --short --branch --long --porcelain= --untracked-files= --ignored="),
    "git diff": Syntax(_GIT_DIFF),
    "git log": Syntax(_GIT_LOG),
    "git show": Syntax(_GIT_LOG),
    "git stash show": Syntax(_GIT_DIFF),
    "git cat-file": Syntax("-epst"),
    "git blame": Syntax("-eslw -L: --porcelain --line-porcelain --date:"),
    "git grep": Syntax(f"{_SEARCH} -E --color= --cached", "pattern and paths"),
    "git ls-files": Syntax("-cdmosz --cached --deleted --modified --others --stage --exclude-standard"),
    "git rev-parse": Syntax("-q --abbrev-ref= --short= --verify --show-toplevel --git-dir --is-inside-work-tree"),
    "git rev-list": Syntax("-n: --count --all --left-right --max-count: --no-merges --first-parent"),
    "git ls-tree": Syntax("-dlrtz --name-only --long"),
    "git merge-base": Syntax("--is-ancestor"),
    "git describe": Syntax("--tags --always --long --abbrev="),
    "git branch": Syntax("-arv --all --remotes --list --show-current --merged= --no-merged= --no-color", "none"),
    "git tag": Syntax("-l --list --sort:", "none"),
    "git remote": Syntax("-v --verbose", "none"),
    "git stash list": Syntax("", "none"),
    "git worktree list": Syntax("-v --porcelain", "none"),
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
        case ["git", *_]:
            git = git_command(words)
            return _git(git) if git and git.is_plain else None
    return _listed(words)


def _git(git: GitCommand) -> Reading | None:
    if any("%G" in each for each in git.arguments):  # that format runs gpg
        return None
    reading = _listed(["git", git.name, *git.arguments])
    if reading is None:
        return None
    paths = reading.paths if git.folder == "." else [os.path.join(git.folder, each) for each in ("", *reading.paths)]
    return replace(reading, paths=tuple(paths), git_folder=git.folder)


def listed_arguments(words: Sequence[str]) -> tuple[str, CommandArguments] | None:
    """The command's name in the set and its arguments, or None if it or one of its flags is not listed."""
    for size in (1, 2, 3):
        name = " ".join(words[:size])
        if name in USAGES and name.count(" ") == len(words[:size]) - 1:
            arguments = CommandArguments(USAGES[name], words[size:])
            return (name, arguments) if arguments.are_listed else None
    return None


def _listed(words: Sequence[str]) -> Reading | None:
    if (listed := listed_arguments(words)) is None:
        return None
    name, arguments = listed
    usage, operands = USAGES[name], arguments.operands
    if len(operands) > (0 if usage.operands == "none" else usage.most or len(operands)):
        return None
    if usage.operands in ("text", "none"):
        return Reading()
    return Reading(tuple(operands), compares=name in ("diff", "git diff") and len(operands) > 1)


def _find(arguments: Sequence[str]) -> Reading | None:
    count = next((at for at, each in enumerate(arguments) if each.startswith("-") or each in "(!"), len(arguments))
    ahead = iter(arguments[count:])
    for word in ahead:
        if word in _FIND_TESTS:
            next(ahead, None)
        elif word not in _FIND_WORDS:
            return None
    return Reading(tuple(arguments[:count]))
