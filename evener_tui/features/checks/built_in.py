"""What `Tests` and `CodeEdit` mean, unless the settings say otherwise."""

from __future__ import annotations

import re
from collections.abc import Sequence
from os.path import basename

_ARGUMENTS = r"(?: \S+)*?"
_RUNS_TESTS = re.compile(
    r"(?:py\.?test|unittest|nose2|tox|nox|behave|jest|vitest|mocha|ava|jasmine|rspec|phpunit|pest|ctest|bats|prove"
    rf"|(?:npm|pnpm|yarn|bun|deno|composer){_ARGUMENTS}(?<! install)(?<! add)(?<! i) (?:t|test[\w:-]*)"
    r"|(?:cargo(?: \+\S+)?|go|dotnet|mix|swift|flutter|dart|zig(?: build)?|stack|cabal|bazel|meson|hatch"
    r"|rails|rake|sbt|lein|playwright|ng|manage\.py|artisan) test\S*"
    rf"|cargo nextest run|cypress run|rake spec|(?:node|tsx){_ARGUMENTS} --test"
    rf"|(?:make|just|task|mvnw?|gradlew?){_ARGUMENTS}(?<! -C)(?<! -x) (?:\S*:)?(?:test[\w:-]*|check|verify)"
    r"|test_\w+\.py|\w+_test\.py|[\w.-]+\.test\.[cm]?[jt]s|(?:run[-_]?)?tests?\.(?:sh|py|[cm]?js))(?: |$)"
)
_RUNS_NONE = re.compile(
    r"--(version|help|co|collect-only|fixtures|markers|list\w*|list-tests|no-run|dry-run|just-print|showConfig|init)"
    r"|-[hV]|-list|-DskipTests.*"
)
_FORMATS = re.compile(
    r"(?:black|isort|yapf|autopep8|prettier|gofmt|gofumpt|goimports|rustfmt|clang-format|shfmt|stylua"
    r"|(?:ruff|biome|dart|mix|dotnet|cargo|go|deno|zig|terraform|dprint|make|just|(?:npm|pnpm|yarn|bun)(?: run)?)"
    r" (?:format|fmt))(?: |$)"
)
_CHANGES_NO_CODE = re.compile(
    r"(?!.* --(?:fix|write))(?:cd|export|set|source|\.|ruff check|mypy|pyright|flake8|tsc|\w*lint|go vet|cargo clippy"
    r"|(?:make|(?:npm|pnpm|yarn|bun)(?: run)?) (?:lint|typecheck)|git (?:add|commit|push|branch|tag))(?: |$)"
)
_NOT_CODE = re.compile(
    r"(.*/)?(tests?|__tests__|__snapshots__|specs?|testdata|fixtures|e2e|docs?)/.*"
    r"|(.*/)?(test_[^/]*|conftest\.py|tests?\.\w+|[^/]*[._](test|spec)\.\w+|[^/]*Tests?\.\w+|LICENSE[^/]*|README[^/]*)"
    r"|(?!(.*/)?(requirements[^/]*|CMakeLists)\.txt).*\.(md|mdx|rst|txt|adoc|log|out)"
    r"|(repro|reproduce|scratch)([_-][^/]*)?\.\w+"
)


def runs_tests(words: Sequence[str]) -> bool:
    """`words` start with the program."""
    text = " ".join([basename(words[0]), *(word.replace(" ", "_") for word in words[1:])])
    only_prints = words[0] == "make" and "-n" in words
    return bool(_RUNS_TESTS.match(text)) and not only_prints and not any(map(_RUNS_NONE.fullmatch, words))


def formats(words: Sequence[str]) -> bool:
    return bool(_FORMATS.match(" ".join(words)))


def changes_no_code(words: Sequence[str]) -> bool:
    """Beyond the read-only set: what often shares a line with an edit, and must not be taken for its maker."""
    return bool(_CHANGES_NO_CODE.match(" ".join(words)))


def is_code(name: str) -> bool:
    """`name` is relative to the project's root."""
    return not _NOT_CODE.fullmatch(name)
