"""The rule to offer for a command. It has a wildcard only after words that say what kind of work is done."""

from __future__ import annotations

import re
from collections.abc import Sequence
from os.path import basename

from evener_tui.config.rules.command_patterns import escaped_word
from evener_tui.permissions.commands.grammar import names_in
from evener_tui.permissions.commands.programs import INTERPRETER, RUNNERS

_CHECKERS = names_in(
    "pytest unittest mypy pyright flake8 pylint black isort tsc eslint prettier jest vitest mocha rspec rubocop "
    "phpunit ctest shellcheck gofmt rustfmt"
)
_WITH_TASKS = names_in("git cargo go npm pnpm yarn bun deno make just ruff mvn gradle gradlew dotnet mix swift")
_TASKS = names_in(
    "test tests check lint build fmt format vet clippy typecheck bench status diff log show blame add commit"
)


def suggested_rule(words: Sequence[str], start: int) -> str:
    """`words` before `start` are variables that the rule must name."""
    kept = _telling_words(words[start:])
    pattern = [*map(escaped_word, words[: start + kept]), "*"] if kept else map(escaped_word, words)
    return f"Bash({' '.join(pattern)})"


def _telling_words(words: Sequence[str]) -> int:
    """How many words to keep before a wildcard, or 0 if only the exact command is narrow enough."""
    name, second = basename(words[0]), words[1] if len(words) > 1 else "-"
    if name in _CHECKERS:
        return 1
    if name in _WITH_TASKS and second in _TASKS:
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
