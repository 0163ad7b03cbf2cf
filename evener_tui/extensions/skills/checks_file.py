"""Finding and reading a skill's `checks.toml`."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

from evener_tui.config.folders import config_folder, project_levels
from evener_tui.config.worktrees import checkout_of
from evener_tui.extensions.carried import Carried
from evener_tui.extensions.diagnostics import Findings
from evener_tui.problem import Problem, Unreadable
from evener_tui.protocol.catalog import SkillSource
from evener_tui.protocol.checks import Check
from evener_tui.rules.language.rule import Rule, parse_rule
from evener_tui.system.files import read_optional_text, read_toml
from evener_tui.text import did_you_mean, near_misses, one_line

CHECKS_FILE = "checks.toml"
CHECK_LIMIT = 100  # in one file
TESTS, CODE_EDIT, SKILL_DIR = "Tests", "CodeEdit", "${SKILL_DIR}"
_RULE_KEYS = ("did", "never", "after", "before")
_HEADER = re.compile(r"^[ \t]*\[\[[ \t]*check[ \t]*\]\]", re.MULTILINE)


class BadCheck(Exception):
    def __init__(self, key: str, message: str, fix: str) -> None:
        super().__init__(message)
        self.key, self.fix = key, fix


def users_checks_path(skill_name: str) -> Path:
    return config_folder() / "checks" / _file_name(skill_name)


def _file_name(skill_name: str) -> str:
    return skill_name.replace("%", "%25").replace("/", "%2F") + ".toml"


def checks_path(skill: SkillSource, trusted_cwd: Path | None, carried: Sequence[Carried] = ()) -> Path | None:
    """A trusted project's, else the user's, else one that was carried here, else the skill's own."""
    levels = project_levels(checkout_of(trusted_cwd)) if trusted_cwd else []
    places = [level / ".evener" / "checks" / _file_name(skill.name) for level in reversed(levels)]
    laptops = (each.folder / "checks" / _file_name(skill.name) for each in reversed(carried))
    places += [users_checks_path(skill.name), *laptops, Path(skill.path).with_name(CHECKS_FILE)]
    return next(filter(os.path.lexists, places), None)


def read_checks(path: Path, body: str, findings: Findings) -> list[Check]:
    """Those that are valid. `findings` gets the rest, each with its line."""
    try:
        text, table = read_optional_text(path), read_toml(path)
        if text is None:
            raise Unreadable("is a broken link")
    except Problem as error:
        place = re.search(r"at line (\d+)", str(error))
        message = f"The file {str(error).removeprefix(str(path)).strip().removesuffix(' Correct it and try again.')}"
        findings.add("invalid_checks", message, "Correct it.", line=int(place[1]) if place else None)
        return []
    entries = table.pop("check", [])
    if table or not isinstance(entries, list) or len(entries) > CHECK_LIMIT:
        key = one_line(next(iter(table), "check"), 60)
        fix = f"Write up to {CHECK_LIMIT} checks, each under the heading [[check]]."
        findings.add("invalid_checks", f"`{key}` is not a list of checks.", fix, line=_line_of(key, text, 0))
        return []
    checks, starts = [], [found.start() for found in _HEADER.finditer(text)]
    for at, entry in enumerate(entries):
        start = starts[at] if at < len(starts) else 0
        try:
            checks.append(check_from(entry, body))
        except BadCheck as error:
            findings.add("invalid_checks", str(error), error.fix, line=_line_of(error.key, text, start))
            continue
        if checks[-1].remind and not checks[-1].after:
            message, line = "`remind` does nothing without `after`.", _line_of("remind", text, start)
            findings.add("invalid_checks", message, "Add `after`, or remove it.", line=line, advisory=True)
    return checks


def _line_of(key: str, text: str, start: int) -> int:
    found = re.compile(rf"^[ \t\[\"']*{re.escape(key)}\b", re.MULTILINE).search(text, start) if key else None
    return text.count("\n", 0, found.start() if found else start) + 1


def check_from(entry: Any, body: str) -> Check:
    """Raises `BadCheck`."""
    if not isinstance(entry, dict):
        raise BadCheck("check", "A check is not a table.", "Start each with the heading [[check]].")
    for key in entry.keys() - set(Check.__struct_fields__):
        near = near_misses(key, Check.__struct_fields__)
        fix = f"Did you mean `{near[0]}`?" if near else f"The keys are {', '.join(Check.__struct_fields__)}."
        raise BadCheck(key, f"`{one_line(key, 60)}` is not a key of a check.", fix)
    quote, result, remind = entry.get("quote"), entry.get("result", "passed"), entry.get("remind", False)
    if not isinstance(quote, str) or not (quote := " ".join(quote.split())):
        raise BadCheck("", "A check has no `quote`.", "Copy the skill's sentence that it is about.")
    if "".join(normalize("NFC", quote).split()) not in "".join(normalize("NFC", body).split()):
        raise BadCheck("quote", f"The skill does not say “{one_line(quote, 80)}”.", "Copy its words exactly.")
    if result not in ("passed", "failed", "any"):
        raise BadCheck("result", "`result` is not passed, failed or any.", "Write one of those, in quotes.")
    if not isinstance(remind, bool):
        raise BadCheck("remind", "`remind` is neither true nor false.", "Write one, without quotes.")
    did, never, after, before = (_rules(key, entry.get(key, [])) for key in _RULE_KEYS)
    if not (did or never):
        raise BadCheck("", "A check has neither `did` nor `never`.", 'Add one, such as did = "Tests".')
    if never and (extra := sorted(entry.keys() - {"quote", "never"})):
        raise BadCheck(extra[0], f"`never` does not go with `{extra[0]}`.", "Remove one of them.")
    return Check(quote, did, never, after, before, result, remind)


def _rules(key: str, written: Any) -> tuple[str, ...]:
    texts = written if isinstance(written, list) else [written]
    if not all(isinstance(each, str) for each in texts):
        raise BadCheck(key, f"`{key}` is not a rule or a list of rules.", f'Write it as in {key} = "Bash(make lint)".')
    for text in (each for each in texts if each.strip() not in (TESTS, CODE_EDIT)):
        try:
            rule_of(text.replace(SKILL_DIR, "//skill"))
        except Problem as error:
            cause = str(error).partition("cannot be understood: ")[2]
            near = did_you_mean(text, (TESTS, CODE_EDIT), mark="")
            raise BadCheck(key, f"The rule `{one_line(text, 80)}` is wrong: {cause}", f"Correct it.{near}") from None
    return tuple(each.strip() for each in texts)


def rule_of(text: str) -> Rule:
    """Raises `Problem`."""
    return parse_rule("ask", text, "[checks]", is_condition=True)


def resolved(check: Check, folder: str, names: Mapping[str, tuple[str, ...]]) -> Check:
    """With the skill's folder, and the names that the settings redefine, filled in."""

    def filled(rules: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(_with_folder(each, folder) for rule in rules for each in names.get(rule, (rule,)))

    did, never, after, before = (filled(getattr(check, key)) for key in _RULE_KEYS)
    return Check(check.quote, did, never, after, before, check.result, check.remind)


def _with_folder(rule: str, folder: str) -> str:
    if rule.startswith(("Bash(", "shell(")):
        return rule.replace(SKILL_DIR, re.sub(r"([\s*\"'\\|&;<>])", r"\\\1", folder))
    return rule.replace(SKILL_DIR, "/" + re.sub(r"([*?\[\\])", r"\\\1", folder))


def tables_in(text: str) -> Iterator[dict[str, Any] | None]:
    """Each `[[check]]` of a model's answer by itself, so that one mistake costs one check. None if it is not TOML."""
    for part in _HEADER.split(text)[1:]:
        lines = part.partition("```")[0].split("\n")
        try:
            yield tomllib.loads("\n".join(line for line in lines if re.match(r"\s*(\w+\s*=|[\"'\]])", line)))
        except (tomllib.TOMLDecodeError, RecursionError):
            yield None
