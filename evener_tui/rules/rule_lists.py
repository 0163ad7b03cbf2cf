"""All that a decision depends on, besides the call's effects and the mode."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from evener_tui.config.options import Action
from evener_tui.rules.effects import Calls, Effect, Fetches, Invokes, Part, Reads, Runs, Writes
from evener_tui.rules.language.command_patterns import GAP, fits
from evener_tui.rules.language.rule import Kind, Rule
from evener_tui.rules.language.tool_names import names_of_role
from evener_tui.rules.path_rules import PathRules

# What is written under these names later runs, or sets the rules.
PROTECTED_NAMES = (".git", ".evener", ".arcturn", ".claude", ".mcp.json")
RULE_GRANT = "rule:"  # a grant that starts with this is an allow rule for the session


class RuleList:
    """The rules of one action, arranged so that few are tried for any one call."""

    def __init__(self, rules: tuple[Rule, ...], cwd: Path, project: Path) -> None:
        self._by_kind, self._by_program, self._bare = _arranged(rules)
        self.reads = PathRules(self._by_kind.get("read", ()), cwd, project)
        self.writes = PathRules(self._by_kind.get("write", ()), cwd, project)

    def on_tool(self, tool: str) -> Rule | None:
        """A rule about every call of `tool`."""
        return next((rule for rule in self._bare if rule.is_about(tool)), None)

    def on_all(self, kind: Kind) -> Rule | None:
        return next((rule for rule in self._bare if rule.kind == kind), None)

    @property
    def host_rules(self) -> Sequence[Rule]:
        return self._by_kind.get("fetch", ())

    def on_host(self, fetch: Fetches) -> Rule | None:
        rules = (rule for rule in self.host_rules if rule.host and rule.host.covers(fetch.host, fetch.port))
        return next(rules, None) or self.on_all("fetch")

    def _for_program(self, name: str) -> Sequence[Rule]:
        return (*self._by_program.get(name, ()), *self._by_program.get("", ()))

    @property
    def looks_into_commands(self) -> bool:
        return bool(self._by_program or self.reads or self.writes)

    def restricting(self, effect: Effect) -> Rule | None:
        """For deny and ask rules, which hold if any name or part matches."""
        match effect:
            case Reads():
                return self.reads.first(effect.names, is_folder=effect.is_folder)
            case Writes():  # a change shows what the file holds, so what closes reading closes writing
                found = (each.first(effect.names, is_folder=effect.is_folder) for each in (self.writes, self.reads))
                return next(filter(None, found), None)
            case Invokes(kind, name):
                names, rules = names_of_role(name) if kind == "agent" else (name,), self._by_kind.get(kind, ())
                return next((rule for rule in rules for each in names if _names(rule.specifier, each)), None)
            case Fetches():
                return self.on_host(effect)
            case Calls(tool):
                return self.on_tool(tool)
            case Runs():
                return next(filter(None, self._in_command(effect)), None)
        return None

    def _in_command(self, runs: Runs) -> Iterator[Rule | None]:
        for text in runs.possible:
            rules = self._for_program(text.partition(" ")[0])
            yield from (rule for rule in rules if rule.command and rule.command.matches(text))
        for rule in self._by_program.get(GAP, ()):
            forms = rule.command.forms if rule.command else ()
            if any(fits(("", *f" {GAP.join(form)} ".split(GAP), ""), runs.line) for form in forms):
                yield rule
        yield from map(self.restricting, (*runs.redirects, *runs.named))
        if any(isinstance(each, Writes) for each in runs.redirects):
            yield self.on_tool("write_file")

    def on_shown(self, effect: Effect) -> tuple[Rule, Path] | None:
        """For deny and ask rules: one that covers a file which a command shows without naming it, and that file."""
        for each in effect.shown if isinstance(effect, Runs) else ():
            if rule := self.restricting(each):
                return rule, each.path
        return None

    def allowing(self, part: Part) -> Iterator[Rule]:
        """A rule matches from the program on. One that spells out all before the program may match from the start."""
        attempts = (
            [] if part.variable else [(each, 0) for each in dict.fromkeys((part.words[part.start :], part.plainly))]
        )
        if part.start:
            attempts += [(part.words, part.start + 1), ((*part.words[: part.start], *part.plainly), part.start + 1)]
        for words, spelled_out in attempts:
            text = GAP.join(words)
            for rule in self._for_program(text.partition(GAP)[0].partition(" ")[0]):
                if rule.command and len(rule.command.plain) >= spelled_out and rule.command.matches(text):
                    yield rule
        if not part.variable and (every := self.on_all("command")):
            yield every


@lru_cache(maxsize=16)
def _arranged(rules: tuple[Rule, ...]) -> tuple[dict[Kind, list[Rule]], dict[str, list[Rule]], list[Rule]]:
    """By kind; command rules by program ("" for any, `GAP` for several commands); and those with no specifier."""
    by_kind: dict[Kind, list[Rule]] = defaultdict(list)
    by_program: dict[str, list[Rule]] = defaultdict(list)
    for rule in rules:
        if rule.command:
            program = "".join(rule.command.plain[:1]).partition(" ")[0]
            by_program[GAP if rule.command.has_operator else program].append(rule)
        elif rule.specifier:
            by_kind[rule.kind].append(rule)
    return by_kind, by_program, [rule for rule in rules if not rule.specifier]


def _names(specifier: str, name: str) -> bool:
    """With or without its plugin. A final ` *` or `:*` also stands for no more than the name."""
    patterns = {specifier.removeprefix("/"), specifier.removeprefix("/").removesuffix(" *").removesuffix(":*")}
    return any(fits(pattern.split("*"), each) for pattern in patterns for each in (name, name.rpartition(":")[2]))


class CredentialFiles(Struct, frozen=True):
    """Where other programs keep the user's keys and tokens."""

    places: tuple[str, ...]  # as they are written, and where their links lead

    def holding(self, names: Iterable[str]) -> Path | None:
        """The place that one of a path's names is in."""
        for name in names:
            if name.startswith(self.places):
                for place in self.places:
                    if f"{name}/".startswith(f"{place}/"):
                        return Path(place)
        return None

    def below(self, folder: Path) -> list[Path]:
        """The places that reading all of `folder` would read, or the part of one that it is."""
        if self.holding([str(folder)]):
            return [folder]
        return [Path(place) for place in self.places if place.startswith(os.path.join(folder, ""))]


class Rules(Struct, frozen=True):
    """No path here has a link left in it."""

    project: Path
    readable: tuple[Path, ...]  # folders that are free to read, beside the project
    protected: tuple[Path, ...]  # where the project's `PROTECTED_NAMES` lead, and our own folders
    credentials: CredentialFiles  # reading or writing them is never ordinary, even in the project
    temp: Path | None  # the sandbox's /tmp, which is as free as the project
    grants: Set[str]  # each `Approval.grant` that the user allowed for this session
    deny: RuleList
    ask: RuleList
    allow: RuleList
    outside: RuleList  # the commands that may leave the sandbox of `auto`
    added: tuple[Path, ...] = ()  # folders in which an edit is as ordinary as in the project

    def in_temp(self, path: Path) -> bool:
        return self.temp is not None and path.is_relative_to(self.temp)


def rule_list(action: Action, rules: Iterable[Rule], cwd: Path, project: Path) -> RuleList:
    return RuleList(tuple(rule for rule in rules if rule.action == action), cwd, project)
