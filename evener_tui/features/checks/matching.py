"""Which rules a call matches, and how it went for each."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from os.path import basename, isabs, join
from pathlib import Path

from evener_tui.extensions.skills.checks_file import CODE_EDIT, TESTS, rule_of
from evener_tui.features.checks.built_in import changes_no_code, formats, is_code, runs_tests
from evener_tui.protocol.checks import CallOutcome, MatchedPart
from evener_tui.protocol.results import CommandPart
from evener_tui.rules.effects import Effect, Reads, Runs, Writes
from evener_tui.rules.language.rule import Rule
from evener_tui.rules.rule_lists import RuleList
from evener_tui.rules.shell.git import git_command
from evener_tui.rules.shell.grammar import SimpleCommand, parse
from evener_tui.rules.shell.programs import INTERPRETER, RUNNERS, find_program, inner_scripts
from evener_tui.rules.shell.read_only import reading_of
from evener_tui.rules.shell.targets import FileUse, file_use

_RUNNERS = (*RUNNERS, ("uvx",), ("bunx",), ("yarn",), ("pnpm",), ("pdm", "run"), ("coverage", "run"), ("xvfb-run",))
_TAKES_A_VALUE = re.compile(r"--(with\S*|python|extra|group|package|project|directory|from|source|env-file)|-[pWX]")
_PRINTERS = ("cat", "head", "tail", "sed", "nl", "less", "bat")
_NOT_STARTED = (126, 127)
_STRENGTH: tuple[CallOutcome, ...] = ("tried", "ran", "failed", "passed")


class Matcher:
    """Making one looks at the links on disk."""

    def __init__(self, rules: Iterable[str], cwd: Path, project: Path) -> None:
        self._prefix, self._texts = join(project, ""), list(rules)
        self._rules = {text: rule_of(text) for text in self._texts if text not in (TESTS, CODE_EDIT)}
        self._lists = {text: RuleList((rule,), cwd, project) for text, rule in self._rules.items()}

    def of_edit(self, path: Path, aliases: Sequence[str] = ()) -> list[str]:
        name = self.name_of(path)
        inside = not isabs(name)
        found = [CODE_EDIT] if CODE_EDIT in self._texts and inside and is_code(name) else []
        for text, rule in self._rules.items():
            if rule.kind == "write" and (
                self._lists[text].writes.first((*aliases, str(path))) if rule.path else inside
            ):
                found.append(text)
        return found

    def name_of(self, path: Path) -> str:
        return str(path).removeprefix(self._prefix)

    def of_call(self, tool: str, effects: Sequence[Effect]) -> list[str]:
        """All but the rules for commands, and for what a command changed."""
        found = [rule for each in effects if isinstance(each, Writes) for rule in self.of_edit(each.path, each.aliases)]
        for text, rule in self._rules.items():
            if rule.kind not in ("command", "write") and self._is_about(rule, self._lists[text], tool, effects):
                found.append(text)
        return found

    def _is_about(self, rule: Rule, rules: RuleList, tool: str, effects: Sequence[Effect]) -> bool:
        if not rule.specifier:
            return rule.is_about(tool) or (rule.is_about("read_file") and any(_printed(effects)))
        if rule.kind != "read":
            return any(rules.restricting(each) for each in effects if not isinstance(each, Runs))
        # A search shows only a few lines of a file, so it does not count as reading it.
        read = [each for each in effects if isinstance(each, Reads) and tool == "read_file"]
        return any(map(rules.restricting, (*read, *_printed(effects))))

    def of_parts(self, parts: Sequence[CommandPart]) -> tuple[MatchedPart, ...]:
        return tuple(_with_changes(each.command, self.of_command("", (each,), "ran")) for each in parts)

    def of_command(self, line: str, parts: Sequence[CommandPart], otherwise: CallOutcome) -> dict[str, CallOutcome]:
        """Each part counts by its own exit code. One that has none has gone `otherwise`."""
        outcomes = dict.fromkeys(self._of_script(line), otherwise)
        by_exit: dict[str, CallOutcome] = {}
        for each in parts:
            outcome = _outcome_of(each)
            for text in self._of_script(each.command, only_sure=True):
                by_exit[text] = max(by_exit.get(text, outcome), outcome, key=_STRENGTH.index)
            outcomes |= dict.fromkeys(self._of_script(each.command), "ran")
        return outcomes | by_exit

    def _of_script(self, script: str, *, only_sure: bool = False) -> Iterator[str]:
        """With `only_sure`, not the parts of an inner script, whose exit code may be another part's."""
        commands = parse(script).commands
        for command in commands[-1:] if only_sure else commands:
            words = [word.text for word in command.words[find_program(command.words).start :]]
            for form in _forms(words):
                if TESTS in self._texts and runs_tests(form):
                    yield TESTS
                for text, rule in self._rules.items():
                    if rule.kind == "command" and (not rule.command or rule.command.matches(" ".join(form))):
                        yield text
            for inner in inner_scripts(command, None):
                if len(inner) < len(script) and not (only_sure and re.search(r"[|;\n]", inner)):
                    yield from self._of_script(inner, only_sure=only_sure)


def has_printed(parts: Sequence[CommandPart]) -> bool:
    return any(basename(each.program) in _PRINTERS and not each.failed for each in parts)


def _printed(effects: Sequence[Effect]) -> Iterator[Reads]:
    for part in (part for each in effects if isinstance(each, Runs) for part in each.parts):
        if part.plainly[:1] and part.plainly[0] in _PRINTERS:
            yield from (each for each in part.reads or () if not each.is_folder)


def _with_changes(text: str, matches: dict[str, CallOutcome]) -> MatchedPart:
    command = next(reversed(parse(text).commands), SimpleCommand())
    words = [word.text for word in command.words[find_program(command.words).start :]]
    is_harmless = not words or reading_of(words) or any(map(changes_no_code, _forms(words)))
    use = FileUse() if is_harmless else file_use(words, lambda path: path.endswith(("/", ".")))
    paths = [word.text for operator, word in command.redirects if ">" in operator]
    paths += (*use.files, *use.trees) if use else ()
    targets = tuple(basename(each.rstrip("/")) for each in paths)
    if any(map(formats, _forms(words))):
        return MatchedPart(matches, (), "layout")
    is_known = use and use.is_complete and not any("$" in each for each in targets)
    return MatchedPart(matches, targets, "targets" if is_known else "anything")


def _outcome_of(part: CommandPart) -> CallOutcome:
    if part.exit_code in _NOT_STARTED:
        return "tried"
    return "passed" if part.exit_code == 0 else "failed" if part.failed else "ran"


def _forms(words: Sequence[str]) -> Iterator[Sequence[str]]:
    """As it is written, without its program's folder or git's own options, and likewise for what a runner runs."""
    if not words:
        return
    git, program = git_command(words), basename(words[0])
    yield words
    yield ("git", git.name, *git.arguments) if git else (program, *words[1:])
    runner = next((each for each in _RUNNERS if (program, *words[1 : len(each)]) == each), None)
    if runner or INTERPRETER.fullmatch(program):
        at = len(runner) if runner else 1
        while at < len(words) and words[at].startswith("-"):
            if not runner and words[at] in ("-c", "-e", "-n", "--check"):  # what follows is not run as a program
                return
            at += 2 if _TAKES_A_VALUE.fullmatch(words[at]) else 1
        yield from _forms(words[at:])
