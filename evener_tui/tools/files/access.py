"""Where the file tools may go: what the sandbox refuses whatever the user answers, and the places that rules name."""

from __future__ import annotations

import os
from collections.abc import Set
from pathlib import Path

from evener_tui.config.folders import config_folder, state_folder
from evener_tui.config.options import Action
from evener_tui.problem import Problem
from evener_tui.rules.allowances import allowance
from evener_tui.rules.effects import Reads
from evener_tui.rules.language.rule import Rule, parse_rule
from evener_tui.rules.path_rules import PathRules, spellings
from evener_tui.rules.rule_lists import PROTECTED_NAMES, RULE_GRANT, CredentialFiles, Rules, rule_list
from evener_tui.rules.saved_rules import saved_rules
from evener_tui.sandbox.policy import policy_of, standing_roots
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.credentials import credential_places
from evener_tui.system.paths import real, real_names
from evener_tui.tools.files.places import Place
from evener_tui.tools.tool import ToolError

THIS_SESSION = "this session"


def rules_of(workspace: Workspace, grants: Set[str]) -> Rules:
    """Follows links and reads saved rules as they are now, so it is called afresh for each call."""
    project, cwd = real(workspace.project), workspace.cwd
    every = (*workspace.rules, *_usable_saved_rules(project), *session_rules(grants))
    protected = (f"{level}/{name}" for level in {project, cwd, *workspace.added_folders} for name in PROTECTED_NAMES)
    return Rules(
        project,
        readable=(*map(Path, real_names(standing_roots(workspace))), *workspace.temp_folder.if_made),
        protected=tuple(map(Path, real_names((*protected, config_folder(), state_folder(), *workspace.guard_files)))),
        credentials=credentials(),
        temp=workspace.temp if workspace.is_confined else None,
        grants=grants,
        deny=rule_list("deny", every, cwd, workspace.project),
        ask=rule_list("ask", every, cwd, workspace.project),
        allow=rule_list("allow", (rule for rule in every if not rule.is_outside), cwd, workspace.project),
        outside=rule_list("allow", (rule for rule in every if rule.is_outside), cwd, workspace.project),
        added=tuple(workspace.open_folders),
    )


def credentials() -> CredentialFiles:
    written = [str(place) for place in credential_places()]
    return CredentialFiles(tuple(dict.fromkeys((*written, *real_names(written)))))


def _usable_saved_rules(project: Path) -> tuple[Rule, ...]:
    """They only allow, so a damaged file means more questions and no more. `/permissions` reports the damage."""
    try:
        return saved_rules(project)
    except Problem:
        return ()


def session_rules(grants: Set[str]) -> list[Rule]:
    texts = sorted(grant.removeprefix(RULE_GRANT) for grant in grants if grant.startswith(RULE_GRANT))
    return [parse_rule("allow", text, THIS_SESSION, from_approval=True) for text in texts]


def read_rules(workspace: Workspace, action: Action) -> PathRules:
    rules = (rule for rule in workspace.rules if rule.action == action and rule.kind == "read")
    return PathRules(rules, workspace.cwd, workspace.project)


def unreadable_because(workspace: Workspace, path: Path | str, *, is_at_hand: bool = False) -> str:
    """Why a file that the user chose may not go to the model, or nothing. It completes "... is closed by".

    If its text `is_at_hand`, as from an editor, nothing is read, and only a deny rule holds it back.
    """
    absolute = os.path.join(workspace.cwd, path)
    reads = Reads(real(absolute), os.path.isdir(absolute), aliases=spellings(absolute))
    if rule := read_rules(workspace, "deny").first(reads.names, is_folder=reads.is_folder):
        return str(rule)
    if is_at_hand:
        return ""
    if policy_of(workspace).access(reads.path) == "none":
        return f"the {workspace.sandbox} sandbox"
    if credentials().holding(reads.names) and not allowance(reads, rules_of(workspace, set()), workspace.permissions):
        return "the guard on credentials (have the model read it, which asks you, or name it in an allow rule)"
    return ""


def may_read(workspace: Workspace, path: Path) -> bool:
    return not unreadable_because(workspace, path)


def reading(workspace: Workspace, place: Place) -> Reads:
    """The effect of reading `place`. Raises `ToolError` if the sandbox hides it."""
    if place.policy.access(place.path) == "none":
        raise ToolError(
            f"The {workspace.sandbox} sandbox does not allow reading {place.name}. "
            "Only the user can change that, with readable_roots or another sandbox mode."
        )
    return Reads(place.path, os.path.isdir(place.path), aliases=place.aliases)


def require_writable(workspace: Workspace, place: Place) -> None:
    if place.policy.access(place.path) != "write":
        open_to = "/tmp"
        if workspace.sandbox != "read-only":
            open_to += " and the project, except git's hooks and configuration, .evener/, .claude/, .mcp.json and hooks"
        raise ToolError(f"The {workspace.sandbox} sandbox does not allow writing {place.name}. It allows {open_to}.")
