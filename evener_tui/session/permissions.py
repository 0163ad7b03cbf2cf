"""What is behind `/permissions`: the list of rules and grants, removing one, and how a command would be decided.

These look at the disk: call them in a thread, with a copy of the grants.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Set
from pathlib import Path
from typing import get_args
from urllib.parse import unquote

from evener_tui.config.keys import hide_keys
from evener_tui.config.options import Action
from evener_tui.extensions.environment.settings import Settings
from evener_tui.problem import Problem
from evener_tui.protocol.permissions import PermissionEntry, PermissionsReport
from evener_tui.rules.allowances import OUTSIDE_GRANT, only_reads, part_allowance, rule_for
from evener_tui.rules.decide import decide
from evener_tui.rules.rule_lists import RULE_GRANT
from evener_tui.rules.saved_rules import change_saved_rules, saved_rules
from evener_tui.sandbox.workspace import Workspace
from evener_tui.text import one_line
from evener_tui.tools.files.access import THIS_SESSION, rules_of

_SAVED = "saved for this project"
_GRANTS = {
    "read": "reading in",
    "write": "edits to",
    "shell": "the exact command",
    "fetch": "fetching from",
    "tool": "the tool",
    "effect": "exactly",
}


def report(workspace: Workspace, settings: Settings, grants: Set[str]) -> PermissionsReport:
    waiting = [
        rule for rule in (*settings.project_allow_rules, *settings.adopted_allow_rules) if rule not in workspace.rules
    ]
    entries = [
        *(PermissionEntry(rule.action, hide_keys(rule.text), rule.source) for rule in workspace.rules),
        *(PermissionEntry("allow", hide_keys(rule.text), rule.source, in_force=False) for rule in waiting),
        *(
            PermissionEntry("allow", hide_keys(rule.text), _SAVED, _id(_SAVED, rule.text))
            for rule in saved_rules(workspace.project)
        ),
        *(
            PermissionEntry("allow", hide_keys(_in_words(each)), THIS_SESSION, _id(THIS_SESSION, each))
            for each in sorted(grants)
        ),
    ]
    entries.sort(key=lambda entry: get_args(Action).index(entry.action))
    return PermissionsReport(workspace.permissions, tuple(entries))


def remove(workspace: Workspace, grants: Set[str], entry_id: str) -> str:
    """Removes a saved rule. For a session's grant it returns the grant, whose end the caller must journal."""
    for grant in grants:
        if _id(THIS_SESSION, grant) == entry_id:
            return grant
    texts = [rule.text for rule in saved_rules(workspace.project) if _id(_SAVED, rule.text) == entry_id]
    if not texts:
        raise Problem("That is no saved rule or session grant. It may have been removed already.")
    change_saved_rules(workspace.project, remove=texts)
    return ""


def _id(source: str, text: str) -> str:
    return hashlib.sha256(ascii((source, text)).encode()).hexdigest()[:16]


def _in_words(grant: str) -> str:
    if grant.startswith(OUTSIDE_GRANT):
        return f"{_in_words(grant.removeprefix(OUTSIDE_GRANT))}, outside the sandbox"
    kind, _, subject = grant.partition(":")
    if kind in ("read", "write"):
        subject = unquote(subject.removeprefix("file://"))
    if kind in _GRANTS:
        return f"{_GRANTS[kind]} {subject}"
    return "edits in the project" if grant == "edit" else grant.removeprefix(RULE_GRANT)


def explain_command(workspace: Workspace, grants: Set[str], command: str) -> tuple[str, ...]:
    """The first line starts with Runs, Asks or Refused. Nothing is run."""
    if not command.strip():
        raise Problem("Give a command to explain.")
    return tuple(map(hide_keys, _explanation(workspace, grants, command)))


def _explanation(workspace: Workspace, grants: Set[str], command: str) -> Iterator[str]:
    from evener_tui.tools.commands.effect import running

    rules, mode, runs = rules_of(workspace, grants), workspace.permissions, running(workspace, command)
    verdict = decide([runs], rules, mode, "shell")
    if verdict.refusal:
        yield f"Refused: {verdict.refusal.brief.removeprefix('refused ')}."
        return
    if verdict.allowed and mode == "auto" and not runs.writes_git:
        yield "Runs without asking, in the sandbox: the mode is auto."
        return
    if verdict.allowed and not verdict.rules:
        why = "the mode is allow-all" if mode == "allow-all" else "you allowed this exact command for the session"
        yield f"Runs without asking: {why}."
        return
    yield f"Asks. {verdict.approvals[0].reason}".strip() if verdict.approvals else "Runs without asking."
    for part in () if runs.doubt else runs.parts:
        if allowed := part_allowance(part, rules, mode):
            why = f"allowed by {allowed.rules[0]}" if allowed.rules else "it only reads, or changes folder"
        elif part.variable:
            why = f"{part.variable} can change what runs, and no rule spells it out"
        elif rule_for(part, rules):
            why = "a rule allows it, but it is not in the read-only set"
        else:
            why = "no rule allows it" + ("; the read-only set would" if only_reads(part, rules) else "")
        yield f"  {one_line(' '.join(part.words), 200)}: {why}"
    if verdict.approvals and verdict.approvals[0].rules:
        yield f"The approval would offer: {', '.join(verdict.approvals[0].rules)}"


def span_refusal(workspace: Workspace, command: str, plugin_root: Path) -> str:
    """Why a plugin's shell span may not run, or nothing. A review stands in for its approval, never for a deny rule."""
    if (plugin_root, command) in workspace.held_spans:
        control = "/trust user" if plugin_root.parent == Path.home() else "/trust"
        return f"not run: it is new or changed, so review it with {control}"
    if not any(rule.action == "deny" for rule in workspace.rules):
        return ""
    from evener_tui.tools.commands.effect import running

    refusal = decide([running(workspace, command)], rules_of(workspace, frozenset()), "allow-all", "shell").refusal
    return f"not run: {refusal.brief}" if refusal else ""
