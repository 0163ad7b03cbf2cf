"""What lets an effect happen without a question, once no deny or ask rule is in its way."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.config.options import Permissions
from evener_tui.rules.effects import Calls, Effect, Fetches, Invokes, Part, Reads, Runs, Writes
from evener_tui.rules.language.rule import Rule
from evener_tui.rules.path_rules import PathRules
from evener_tui.rules.rule_lists import PROTECTED_NAMES, Rules

OUTSIDE_GRANT = "outside:"  # before a command's grant: it may leave the sandbox of `auto`


class Allowance(Struct, frozen=True):
    rules: tuple[Rule, ...] = ()  # none if the mode or a grant is enough


def allowance(effect: Effect, rules: Rules, mode: Permissions) -> Allowance | None:
    match effect:
        case Invokes():
            return Allowance()
        case Reads() | Writes() | Runs() | Fetches() | Calls() if mode == "allow-all":
            return Allowance()
        case Reads():
            return _to_read(effect, rules)
        case Writes():
            return _to_write(effect, rules, mode)
        case Runs() if mode == "auto":
            return _to_run_in_auto(effect, rules)
        case Runs():
            return _to_run(effect, rules, mode)
        case Fetches() if rule := rules.allow.on_host(effect):
            return _by(rule)
        case Calls() if mode == "plan":
            return None
        case Calls(tool) if rule := rules.allow.on_tool(tool):
            return _by(rule)
    return Allowance() if grant_for(effect, rules) in rules.grants else None


def grant_for(effect: Effect, rules: Rules) -> str:
    """What "for this session" remembers. Journals hold these, so their forms never change."""
    match effect:
        case Reads(path):
            only_itself = effect.is_folder or rules.credentials.holding(effect.names)
            return f"read:{(path if only_itself else path.parent).as_uri()}"
        case Writes(path):
            return f"write:{path.as_uri()}" if caution(path, rules) else "edit"
        case Runs(command):
            return f"shell:{command}"
        case Fetches(host=host):
            return f"fetch:{host}"
        case Calls(tool):
            return f"tool:{tool}"
    return f"effect:{effect}"


def caution(path: Path, rules: Rules) -> str:
    """Why writing `path` is no ordinary edit, or nothing."""
    if rules.in_temp(path):
        return ""
    if not any(map(path.is_relative_to, (rules.project, *rules.added))):
        return "outside the project"
    return "a protected path" if is_protected(path, rules) else ""


def is_protected(path: Path, rules: Rules) -> bool:
    inside = path.relative_to(rules.project) if path.is_relative_to(rules.project) else path
    named = any(part.casefold() in PROTECTED_NAMES for part in inside.parts)
    makes_repository = path.name.casefold() == "head"  # git then obeys the `config` beside it, which can name programs
    is_credential = rules.credentials.holding([str(path)]) is not None
    # A task's worktree lies in the state folder, of which all the rest stays protected.
    places = (each for each in rules.protected if inside.is_absolute() or each not in rules.project.parents)
    return named or makes_repository or is_credential or any(map(path.is_relative_to, places))


def _by(*rules: Rule | None) -> Allowance | None:
    return next((Allowance((rule,)) for rule in rules if rule), None)


def _covering(effect: Reads | Writes, paths: PathRules) -> list[Rule]:
    """The rules for its real path, provided that every link on the way is allowed too."""
    found = [list(paths.covering(name, is_folder=effect.is_folder)) for name in (*effect.aliases, str(effect.path))]
    return found[-1] if all(found) else []


def _to_read(effect: Reads, rules: Rules) -> Allowance | None:
    path = effect.path
    if place := rules.credentials.holding(effect.names):
        return _to_read_credential(effect, place, rules)
    if rules.in_temp(path) or any(map(path.is_relative_to, (rules.project, *rules.readable))):
        return Allowance()
    if rules.grants and any(f"read:{folder.as_uri()}" in rules.grants for folder in (path, *path.parents)):
        return Allowance()
    return _by(*_covering(effect, rules.allow.reads), rules.allow.on_tool("read_file"))


def _to_read_credential(effect: Reads, place: Path, rules: Rules) -> Allowance | None:
    """What allows a folder above `place` does not reach into it: a grant, a root or a rule has to name it."""
    inside = [effect.path, *(folder for folder in effect.path.parents if folder.is_relative_to(place))]
    if any(each in rules.readable or f"read:{each.as_uri()}" in rules.grants for each in inside):
        return Allowance()
    covering = (rule for name in effect.names for rule in rules.allow.reads.covering(name, is_folder=effect.is_folder))
    return _by(*(rule for rule in covering if rule.path and place.name in rule.path.plain))


def credential_shown(runs: Runs, rules: Rules) -> Reads | None:
    """One that the command may print, and that nothing allows it to read."""
    return next(
        (each for each in runs.shown if rules.credentials.holding(each.names) and not _to_read(each, rules)), None
    )


def _to_write(effect: Writes, rules: Rules, mode: Permissions) -> Allowance | None:
    path = effect.path
    ordinary = not caution(path, rules)
    is_free = mode == "accept-edits" or (mode == "auto" and not effect.has_hard_links)
    if (ordinary and is_free) or grant_for(effect, rules) in rules.grants:
        return Allowance()
    covering = _covering(effect, rules.allow.writes)
    if ordinary:
        return _by(*covering, rules.allow.on_all("write"))
    if is_protected(path, rules):  # a wildcard never reaches one: the rule has to name it
        places = (*rules.protected, *map(Path, rules.credentials.places))
        names = {*PROTECTED_NAMES, *(each.name for each in places)}.intersection(path.parts)
        covering = [rule for rule in covering if rule.path and names.intersection(rule.path.plain)]
    return _by(*covering)


def only_reads(part: Part, rules: Rules) -> bool:
    """Whether it is in the read-only set, and may read all that it would."""
    return part.reads is not None and all(_to_read(each, rules) for each in part.reads)


def other_work(part: Part, rules: Rules) -> str:
    """The argument that takes it beyond the kind of work that its first words name, or nothing."""
    from evener_tui.rules.shell.suggestions import kind_of_work, word_for_other_work

    if not kind_of_work(part.plainly):
        return ""
    outside = (str(each.path) for each in part.reads or part.far_paths if not _to_read(each, rules))
    return word_for_other_work(part.plainly) or next(outside, "")


def _reaches(rule: Rule, part: Part, rules: Rules) -> bool:
    """Whether a rule that matches the words also allows what they do."""
    from evener_tui.rules.shell.suggestions import GIT_QUERIES, kind_of_work

    if rule.command is None:
        return True
    if not rule.command.has_wildcard:
        return not part.has_document  # the user never saw this one
    kind = kind_of_work(part.plainly)
    names_only_kind = bool(kind) and rule.command.is_prefix and rule.command.plain[-len(kind) :] == kind
    # Any other rule that the user wrote means all that it says, as in Claude Code.
    is_narrow = rule.from_approval or (kind[:1] == ("git",) and kind[1] in GIT_QUERIES)
    return not (names_only_kind and is_narrow and other_work(part, rules))


def rule_for(part: Part, rules: Rules) -> Rule | None:
    return next((rule for rule in rules.allow.allowing(part) if _reaches(rule, part, rules)), None)


def part_allowance(part: Part, rules: Rules, mode: Permissions) -> Allowance | None:
    rule = rule_for(part, rules)
    if rule and mode != "plan":
        return _by(rule)
    if not only_reads(part, rules):
        return None
    return Allowance() if part.only_changes_folder or mode == "auto" else _by(rule, rules.allow.on_all("read-only"))


def may_be_allowed(runs: Runs, rules: Rules, mode: Permissions) -> bool:
    """Whether the mode leaves room for a rule or a grant to allow it."""
    if mode != "plan":
        return True
    redirects = (allowance(each, rules, mode) for each in runs.redirects)
    return not runs.doubt and all(only_reads(part, rules) for part in runs.parts) and all(redirects)


def _to_run(runs: Runs, rules: Rules, mode: Permissions) -> Allowance | None:
    if grant_for(runs, rules) in rules.grants and may_be_allowed(runs, rules, mode):
        return Allowance()
    if credential_shown(runs, rules):
        return None
    if mode != "plan" and (every := rules.allow.on_all("command")):
        written = (each for each in runs.redirects if isinstance(each, Writes) and is_protected(each.path, rules))
        return _by(every) if all(allowance(each, rules, mode) for each in written) else None
    if runs.doubt or not all(allowance(each, rules, mode) for each in runs.redirects):
        return None
    together = _together(part_allowance(part, rules, mode) for part in runs.parts)
    return together if together and together.rules else None


def leaves_sandbox(effect: Effect, mode: Permissions) -> bool:
    return mode == "auto" and isinstance(effect, Runs) and not effect.in_auto_sandbox


def for_leaving(rules: Rules) -> Rules:
    """With the outside rules and grants in place of the ordinary ones."""
    left = {each.removeprefix(OUTSIDE_GRANT) for each in rules.grants if not each.startswith("shell:")}
    return replace(rules, allow=rules.outside, grants=left)


def _to_run_in_auto(runs: Runs, rules: Rules) -> Allowance | None:
    if not runs.in_auto_sandbox:
        return _to_run(runs, for_leaving(rules), "auto")
    # The sandbox cannot keep a command from a credential in git's history.
    if runs.writes_git or credential_shown(runs, rules):
        return _to_run(runs, rules, "auto")
    return Allowance()


def _together(allowances: Iterable[Allowance | None]) -> Allowance | None:
    used: list[Rule] = []
    for each in allowances:
        if each is None:
            return None
        used += each.rules
    return Allowance(tuple(dict.fromkeys(used)))
