"""The question for an effect that is not allowed yet, with the ways to not be asked again."""

from __future__ import annotations

import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from evener_tui.config.options import Permissions
from evener_tui.problem import Problem
from evener_tui.protocol.results import Approval
from evener_tui.rules.allowances import (
    OUTSIDE_GRANT,
    allowance,
    caution,
    credential_shown,
    for_leaving,
    grant_for,
    leaves_sandbox,
    may_be_allowed,
    only_reads,
    other_work,
    part_allowance,
)
from evener_tui.rules.effects import Calls, Effect, Fetches, Invokes, Part, Reads, Runs, Writes
from evener_tui.rules.language.path_patterns import escaped_path
from evener_tui.rules.language.rule import READ_ONLY_RULE, as_outside_rule, parse_rule
from evener_tui.rules.rule_lists import Rules
from evener_tui.text import one_line

_MOST_EXACT_RULES = 3  # a command that needs more is a script, which nobody writes twice


def approval_for(effect: Effect, rules: Rules, mode: Permissions) -> Approval:
    grant = grant_for(effect, rules)
    match effect:
        case Reads(path) if rules.credentials.holding(effect.names):
            return Approval("Read credentials?", "path", shown(path), grant, f"reading {shown(path)}")
        case Reads(path):
            folder = path if effect.is_folder else path.parent
            vast = len(folder.parts) <= 3  # such as a home folder
            rule = f"Read({_pattern(path if vast else folder / '_', rules, whole_folder=not vast)})"
            label = f"reading in {shown(folder)}"
            return Approval("Read outside the project?", "path", shown(path), grant, label, _valid([rule]))
        case Writes(path, name):
            why = caution(path, rules)
            verb = "Create" if effect.creates else "Delete" if effect.deletes else "Edit"
            title = f"{verb} {name}{why and ', '}{why}?"
            if mode == "auto" and effect.has_hard_links and not why:
                reason = "It has hard links, which change with it."
                return Approval(title, "diff", effect.diff, grant, "edits in the project", reason=reason)
            if why:
                return Approval(title, "diff", effect.diff, grant, f"edits to {name}")
            rule = f"Edit({_pattern(path, rules, whole_folder=path.parent != rules.project)})"
            offered = () if rules.in_temp(path) else _valid([rule])
            return Approval(title, "diff", effect.diff, grant, "edits in the project", offered)
        case Runs() if leaves_sandbox(effect, mode):
            return _to_leave(effect, rules)
        case Runs():
            return _to_run(effect, rules, mode)
        case Fetches(url, host):
            offered = () if "*" in host else _valid([f"WebFetch(domain:{host})"])
            return Approval(f"Fetch from {host}?", "path", url, grant, f"fetching from {host}", offered)
        case Calls(tool, arguments):
            approval = Approval(f"Call {tool}?", "command", arguments, grant, "this tool", _valid([tool]))
            planning = "In plan mode a server's tool always asks, since it may change things."
            return every_time(effect, approval, planning) if mode == "plan" else approval
        case Invokes(kind, name):
            return Approval(f"Use this {kind}?", "path", name, grant, "exactly this")
    return Approval("Allow this?", "command", str(effect), grant, "exactly this")


def every_time(effect: Effect, approval: Approval, reason: str) -> Approval:
    """`approval` with no way to remember the answer, since nothing that it could remember would count."""
    title = "Read this?" if isinstance(effect, Reads) else approval.title
    return Approval(title, approval.kind, approval.body, "", "only this call", reason=reason)


def _to_leave(runs: Runs, rules: Rules) -> Approval:
    approval = _to_run(runs, for_leaving(rules), "auto")
    offered = (as_outside_rule(text, "") for text in approval.rules if text != READ_ONLY_RULE)
    said = f"The model's reason: {one_line(runs.reason, 300)}" if runs.reason else ""
    return replace(
        approval,
        title=f"Run {'as a background job, ' if runs.background else ''}outside the sandbox?",
        grant=OUTSIDE_GRANT + approval.grant,
        rules=_valid(offered),
        offers_read_only=False,
        reason="\n".join(filter(None, (said, approval.reason))),
    )


def _to_run(runs: Runs, rules: Rules, mode: Permissions) -> Approval:
    title = "Run as a background job?" if runs.background else "Run this command?"
    approval = Approval(title, "command", runs.command, grant_for(runs, rules), "this exact command")
    if not may_be_allowed(runs, rules, mode):
        return every_time(runs, approval, "In plan mode, a command that is not in the read-only set always asks.")
    if runs.doubt:
        return replace(approval, reason=f"No rule can allow it, because it has {runs.doubt}.")
    if credential := credential_shown(runs, rules):
        return replace(approval, reason=f"It may show the credentials in {shown(credential.path)}.")
    if barred := [each for each in runs.redirects if not allowance(each, rules, mode)]:
        verb = "writes" if isinstance(barred[0], Writes) else "reads"
        approval = replace(approval, reason=f"A redirect {verb} {shown(barred[0].path)}.")
    for_files = [approval_for(each, rules, mode).rules for each in barred]
    if not all(for_files) or (barred and leaves_sandbox(runs, mode)):  # no rule would spare the question
        return approval
    missing = [part for part in runs.parts if not part_allowance(part, rules, mode)]
    if word := next(filter(None, (other_work(part, rules) for part in missing)), ""):
        approval = replace(approval, reason=f"With {shown(word)}, it does more than its usual work.")
    if not barred and missing and all(only_reads(part, rules) for part in runs.parts):
        return replace(approval, rules=_valid(_narrow_rule(part, rules) for part in missing), offers_read_only=True)
    # A filter's flags differ each time, so a rule for `tail -5` would not spare the next question.
    offered = _valid(READ_ONLY_RULE if only_reads(part, rules) else _narrow_rule(part, rules) for part in missing)
    exact = [text for text in offered if text != READ_ONLY_RULE and not text.endswith(" *)")]
    if len(exact) > _MOST_EXACT_RULES or (missing and not offered):
        return approval
    return replace(approval, rules=_valid(chain(offered, *for_files)))


def _narrow_rule(part: Part, rules: Rules) -> str:
    """Nothing if the command's words do not say what it does, or if no later command would match."""
    from evener_tui.rules.shell.suggestions import is_one_off, kind_of_work, suggested_rule, takes_program_from_input

    exact = not kind_of_work(part.plainly) or bool(other_work(part, rules))
    if exact and (part.has_document or takes_program_from_input(part.plainly) or is_one_off(part.plainly)):
        return ""
    variables = part.words[: part.start] if part.variable else ()
    words = part.words[part.start :] if exact else part.plainly
    return suggested_rule((*variables, *words), len(variables), exact=exact)


def _pattern(file: Path, rules: Rules, *, whole_folder: bool) -> str:
    path = file.parent if whole_folder else file
    written = shown(path.relative_to(rules.project) if path.is_relative_to(rules.project) else path)
    return f"/{escaped_path(written)}{'/**' if whole_folder else ''}"


def _valid(texts: Iterable[str]) -> tuple[str, ...]:
    """All of them or none: a word with a new line in it, for one, cannot be written in a rule."""
    try:
        return tuple(dict.fromkeys(parse_rule("allow", text, "").text for text in texts))
    except Problem:
        return ()


def shown(path: Path | str) -> str:
    return os.fsencode(path).decode(errors="replace")
