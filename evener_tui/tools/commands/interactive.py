"""Commands that need a person at a terminal. With none, some wait, and some report success having done nothing."""

from __future__ import annotations

import os
import re

from evener_tui.rules.shell.git import GitCommand, git_command
from evener_tui.rules.shell.grammar import parse
from evener_tui.rules.shell.programs import find_program

_EDITORS = ("vi", "vim", "nvim", "nano", "pico", "emacs", "micro", "hx")
_GIT_CHOOSERS = {
    **dict.fromkeys(("add", "commit"), ("-p", "--patch", "--interactive")),
    **dict.fromkeys(("checkout", "reset", "restore"), ("-p", "--patch")),
    "clean": ("-i", "--interactive"),
}
_COMPLAINT = re.compile(
    r"not a (tty|terminal)|(terminal|tty) is required|no tty|requires? a (tty|terminal)|/dev/tty"
    r"|terminal prompts disabled|Inappropriate ioctl|EOF when reading a line",
    re.IGNORECASE,
)


def why_it_needs_a_terminal(line: str) -> str:
    """With the way round. Empty unless that is certain."""
    script = parse(line)
    for command in [] if script.doubt else script.commands:
        words = [word.text for word in command.words[find_program(command.words).start :]]
        is_redirected = any(operator.startswith("<") for operator, _ in command.redirects)
        if not words or command.after in ("|", "|&") or command.inputs or is_redirected:
            continue
        program = os.path.basename(words[0])
        if program in _EDITORS and not any(word.startswith(("-", "+")) for word in words):
            return f"{program} needs a terminal, and there is none. Change files with the file tools."
        git = git_command(words)
        if git and git.name == "config" and not {"-e", "--edit"}.isdisjoint(git.arguments):
            return "There is no editor. Use `git config NAME VALUE`."  # git ignores that the editor failed
        if git and _asks_to_choose(git):
            return (
                "git would ask what to choose, and nobody can answer. Name whole paths, apply a patch with "
                "`git apply --cached`, or pipe the answers in."
            )
    return ""


def _asks_to_choose(git: GitCommand) -> bool:
    name, arguments = git.name, list(git.arguments)
    flags = set(_GIT_CHOOSERS.get(name, ()))
    if name == "add":
        flags.add("-i")
    if name == "stash":  # `stash show -p` and `stash list -p` print a patch
        flags = set() if arguments[:1] in (["show"], ["list"]) else {"-p", "--patch"}
    return not flags.isdisjoint(arguments)


def terminal_notes(output: str) -> list[str]:
    """For a command that failed."""
    if not _COMPLAINT.search(output[-2000:]):
        return []
    return ["There is no terminal. Use a flag that asks nothing, pipe the answers in, or have the user run it."]
