"""Which of a command's words may be paths, for a program that is not in the read-only set."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from os.path import basename

from evener_tui.rules.shell.grammar import names_in
from evener_tui.rules.shell.programs import WITH_TASKS, possible_commands
from evener_tui.rules.shell.searches import PRINTERS

_PLAIN_WORD = re.compile(r"[\w:=-]+")
_MESSAGE_FLAG = re.compile(r"-[a-z]*m|--(message|title|body)")
_TAKE_FOLDERS = PRINTERS | names_in("cd pushd ls tree du find fd cp mv ln rm rsync scp tar zip 7z")


def without_messages(words: Sequence[str]) -> list[str]:
    """The text of a commit or a pull request is prose, whatever files it speaks of."""
    if not words or basename(words[0]) not in ("git", "gh"):
        return list(words)
    return [word for before, word in pairwise(("", *words)) if not _MESSAGE_FLAG.fullmatch(before)]


def path_words(words: Sequence[str], names_file: Callable[[str], bool]) -> list[str]:
    """A plain word, such as `build`, is as likely a task or a branch.

    So it counts only if a file has that name, or if the program is one that takes folders.
    """
    commands = list(possible_commands(words))
    programs = {basename(each[0]) for each in commands}
    takes_folders = bool(programs & _TAKE_FOLDERS) or any(tuple(each[:2]) == ("git", "add") for each in commands)
    # A program's name is a path only if it has a slash.
    found = [word for word in words[:1] if "/" in word or "=" in word]
    for before, word in pairwise(without_messages(words)):
        names_task = basename(before) in WITH_TASKS or (before == "run" and programs & {"npm", "pnpm", "yarn", "bun"})
        is_task = names_task and not word.startswith("-")
        if not _PLAIN_WORD.fullmatch(word) or (not is_task and (takes_folders or names_file(word))):
            found.append(word)
    return found
