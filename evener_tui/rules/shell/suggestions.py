"""The rule to offer for a command. It has a wildcard only after words that say what kind of work is done."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise
from os.path import basename

from evener_tui.rules.language.command_patterns import escaped_word
from evener_tui.rules.shell.grammar import names_in
from evener_tui.rules.shell.programs import INTERPRETER, RUNNERS, WITH_TASKS

_CHECKERS = names_in(
    "pytest unittest mypy pyright flake8 pylint black isort tsc eslint prettier jest vitest mocha rspec rubocop "
    "phpunit ctest shellcheck gofmt rustfmt"
)
GIT_QUERIES = names_in("status diff log show blame")
_TASKS = GIT_QUERIES | names_in("test tests check lint build fmt format vet clippy typecheck bench add commit")
_LONGEST_REPEATED = 120  # characters of arguments
_WITH_SEVERAL_TASKS = names_in("make just mvn gradle gradlew")
# With one of these, a program writes a file that its work does not, or runs a program of the caller's choice.
_OTHER_WORK = {
    "git": r"--(output|no-index|ext-diff|contents)(=.*)?",
    "go": r"--?(exec|toolexec|vettool)(=.*)?|--?ldflags=.*-extld.*",
    "cargo": r"--config(=.*)?",
    "make": r"-[a-zA-Z]*[fE].*|--(file|makefile|eval)(=.*)?|\w+[:+?!]?=.*",
    "just": r"-[cf]|--(command|justfile|shell|set)(=.*)?",
    **dict.fromkeys(("gradle", "gradlew"), r"-I.*|--init-script(=.*)?"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), r"-g|--(global|script-shell|node-options)(=.*)?"),
}


def suggested_rule(words: Sequence[str], start: int, *, exact: bool) -> str:
    """`words` before `start` are variables that the rule must name."""
    kind = () if exact else kind_of_work(words[start:])
    pattern = [*map(escaped_word, (*words[:start], *kind)), "*"] if kind else map(escaped_word, words)
    return f"Bash({' '.join(pattern)})"


def kind_of_work(words: Sequence[str]) -> tuple[str, ...]:
    """The words to keep before a wildcard, or none if only the exact command is narrow enough."""
    return tuple(words[: _telling_words(words)]) if words else ()


def _telling_words(words: Sequence[str]) -> int:
    name, second = basename(words[0]), words[1] if len(words) > 1 else "-"
    if name in _CHECKERS:
        return 1
    if name in WITH_TASKS and second in _TASKS:
        return 2
    if name in ("npm", "pnpm", "yarn", "bun") and second == "run" and len(words) > 2:
        return 0 if words[2].startswith("-") else 3
    if INTERPRETER.fullmatch(name) and re.fullmatch(r"[^-].*\.(py|[cm]?js|ts|rb|pl|php|sh)", second):
        return 2
    for runner in (*RUNNERS, *([(name, "-m")] if INTERPRETER.fullmatch(name) else [])):
        if (name, *words[1 : len(runner)]) == runner and len(runner) < len(words) < 100:
            inner = _telling_words(words[len(runner) :])
            return inner and len(runner) + inner
    return 0


def word_for_other_work(words: Sequence[str]) -> str:
    """An argument with which the command does more than its `kind_of_work` says, or nothing."""
    kind = kind_of_work(words)
    program = next((name for name in map(basename, kind) if name in WITH_TASKS), "")
    for before, word in pairwise(words[len(kind) - 1 :]) if program else ():
        if program in _OTHER_WORK and re.fullmatch(_OTHER_WORK[program], word, re.DOTALL):
            return word
        is_task = re.fullmatch(r"[A-Za-z:][\w:./-]*", word) and before not in ("--tests", "-pl", "-x", "-C", "-P")
        if program in _WITH_SEVERAL_TASKS and is_task and word not in _TASKS:
            return word
    return ""


def is_one_off(words: Sequence[str]) -> bool:
    """Whether these very words will not come again: they hold a program, a long text, a commit or a process id."""
    name, arguments = basename(words[0]) if words else "", words[1:]
    has_interpreter = any(INTERPRETER.fullmatch(basename(word)) for word in words)
    if has_interpreter and any(re.fullmatch(r"-[a-z]?[ce]|--eval", word) for word in arguments):
        return True
    if name == "kill" or len(" ".join(arguments)) > _LONGEST_REPEATED:
        return True
    return name == "git" and any(re.fullmatch(r"(?=.*\d)[0-9a-f]{7,40}([~^].*)?", word) for word in arguments)


def takes_program_from_input(words: Sequence[str]) -> bool:
    """Then its words say nothing of what it does, so no rule for them is narrow."""
    is_interpreter = any(INTERPRETER.fullmatch(basename(word)) for word in words)
    return is_interpreter and (words[-1] == "-" or bool(INTERPRETER.fullmatch(basename(words[-1]))))
