"""The `delegate` tool: the same loop over a journal of its own, with a frozen role."""

from __future__ import annotations

import asyncio
import re
from fnmatch import fnmatchcase
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from evener_tui.config.error_log import explain
from evener_tui.config.options import Options
from evener_tui.config.secrets import hide
from evener_tui.extensions.catalog import Catalog
from evener_tui.extensions.environment.loading import Environment
from evener_tui.extensions.roles import Role
from evener_tui.extensions.skills.skill_file import SkillError, load_skill
from evener_tui.problem import Problem, SaveFailed
from evener_tui.protocol import events as ev
from evener_tui.protocol.items import TextItem
from evener_tui.protocol.results import Result
from evener_tui.providers.tokens import estimate
from evener_tui.rules.effects import Uses
from evener_tui.rules.language.tool_names import names_of_role
from evener_tui.session.configuration import Configuration, Toolbox
from evener_tui.session.delegates.trace import Trace
from evener_tui.session.instructions import activation
from evener_tui.session.model import open_model
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.store import Store
from evener_tui.session.turn.loop import run_until_idle
from evener_tui.session.turn.session_tool import Consequences, SessionCall, SessionResult, session_tool
from evener_tui.text import one_line
from evener_tui.tools.tool import Arguments, Tool, ToolError

DEPTH_LIMIT = 2
_GENERAL = Role("general", "", "")
_ROLES_LISTED = 40
# A role's `tools` limits what a delegate can do to the project; these act only on its own context.
_ALWAYS_IN_A_ROLE = ("use_skill", "compact_context")


class Delegate(Arguments):
    task: Annotated[
        str, Meta(min_length=1, description="All that it sees: the goal, the paths, the limits, and what to report.")
    ]
    agent_type: str | None = None


def delegate_tool(catalog: Catalog) -> Tool[Delegate, SessionCall]:
    roles = [role for role in catalog.roles.values() if not role.problem]
    lines = [f"- {role.name}: {one_line(role.description, 160)}" for role in roles[:_ROLES_LISTED]]
    if len(roles) > _ROLES_LISTED:
        lines.append(f"({len(roles) - _ROLES_LISTED} more are not listed.)")
    description = (
        "Give a task to an agent with a fresh context, and get its answer. Worth it for a wide search, a review or "
        "independent parts, which run side by side if called together; not for one read or edit. Optional agent_type:"
    )
    return replace(
        session_tool("delegate", "\n".join([description, *lines]), Delegate, _delegate, _uses), side_by_side=True
    )


def _uses(arguments: Delegate, call: SessionCall) -> tuple[Uses, ...]:
    if call.runtime.state.open_calls[call.id].delegate:  # it has started, and its role is frozen
        return ()
    return (Uses("agent", _role(call.runtime.config.environment.catalog, arguments.agent_type).name),)


async def _delegate(arguments: Delegate, call: SessionCall) -> Result:
    parent = call.runtime
    open_call, config = parent.state.open_calls[call.id], parent.config
    try:
        store = _resumed(open_call.delegate) if open_call.delegate else _started(parent, arguments, call.id)
    except _PreloadFailed as error:
        return SessionResult(error.offer.text, True, "not started", consequences=Consequences((error.offer.outcome,)))
    trace = Trace(call, parent.commit, open_call.usages)
    model = config.model
    try:
        if (wanted := store.state.options.model) and wanted != model.info.id:
            base_url = config.options.switched_to(wanted).base_url
            model = await open_model(wanted, base_url, None, config.environment.settings.gateway)
        elif parent.state.learned_window and not store.state.learned_window:
            store.commit([parent.state.learned_window])
        tools = _tools_for(store.state.role, config.tools, parent.depth + 1)
        own = Configuration(store.state, config.environment, config.workspace, tools, model, config.options)
        trace.committed(store.events)
        await run_until_idle(Runtime(store, trace, own, parent))
    except asyncio.CancelledError:
        call.progress(trace.so_far("The delegate was stopped."))  # an interrupted call keeps its latest
        raise
    except SaveFailed:
        raise
    except Exception as error:
        return trace.result(store, explain(error, "this delegate"))
    finally:
        store.journal.close()
        if model is not config.model and model.provider:
            await model.provider.close()
    return trace.result(store)


def _tools_for(role: ev.RoleFrozen | None, parents: Toolbox, depth: int) -> Toolbox:
    """A delegate never has a tool that its parent lacks."""

    def has(name: str) -> bool:
        name = "shell" if name == "job" else name  # whoever can start a job can read and stop it
        name = "edit_file" if name == "apply_patch" else name
        in_role = role is None or (
            (role.tools is None or _among(name, (*role.tools, *_ALWAYS_IN_A_ROLE)))
            and not _among(name, role.disallowed_tools)
        )
        return in_role and name != "present_plan" and (name != "delegate" or depth < DEPTH_LIMIT)

    offered = {name: tool for name, tool in parents.offered.items() if has(name)}
    added = {feature: tools.only(has) for feature, tools in parents.added.items()}
    return Toolbox(offered, {}, added, parents.web_search and has("web_search"))


def _among(tool: str, names: tuple[str, ...]) -> bool:
    """As in a rule, a name also stands for all that are below it, as a server's does for its tools."""
    return any(fnmatchcase(tool, name) or fnmatchcase(tool, f"{name}__*") for name in names)


def _resumed(session_id: str) -> Store:
    try:
        return Store.open(session_id)
    except Problem as error:
        raise ToolError(f"The delegate was interrupted, outcome unknown, and cannot go on: {error}") from None


def _started(parent: Runtime, arguments: Delegate, call_id: str) -> Store:
    environment = parent.config.environment
    role = _role(environment.catalog, arguments.agent_type)
    loaded = (_preload(environment, role, name, f"{parent.fresh_id('call')}/{call_id}") for name in role.skills)
    preloads = {each.skill.source.name: each for each in loaded}
    store = Store.new(parent.store.header.cwd, parent.store.header.session_id, kept=parent.store.kept)
    obligations = [
        ev.SkillOutcome(
            f"preload/{name}",
            name,
            "role_preload",
            "pending",
            None,
            skill=each.skill,
            tokens=estimate(each.document),
        )
        for name, each in preloads.items()
    ]
    # Other agents' short names, such as `sonnet` and `inherit`, name no provider.
    model = role.model if "/" in role.model else None
    # A leading space keeps a task that starts with `/name` from passing for a user's invocation.
    task = TextItem(re.sub("^/", " /", arguments.task))
    try:
        title = one_line(hide(arguments.task), 40)
        frozen = ev.RoleFrozen(
            role.name, role.prompt, role.tools, tuple(preloads.values()), role.disallowed_tools, role.max_steps, title
        )
        store.commit(
            [
                ev.OptionsChosen(Options(model)),
                frozen,
                *obligations,
                ev.InputAccepted("task", "start", (task,)),
            ]
        )
        parent.commit(ev.DelegateStarted(call_id, store.header.session_id))
    except SaveFailed as error:
        store.journal.close()
        raise ToolError(f"save_failed: the delegate did not start. {error}") from None
    return store


def _role(catalog: Catalog, name: str | None) -> Role:
    roles = catalog.roles
    if not name:
        return _GENERAL
    found = (
        [roles[name]] if name in roles else [role for role in roles.values() if role.name == f"{role.plugin}:{name}"]
    ) or [role for role in (roles | {_GENERAL.name: _GENERAL}).values() if name in names_of_role(role.name)]
    if len(found) != 1:
        raise ToolError(f"`{name}` is not one agent_type. Leave it out, or use one of: {', '.join(roles)}.")
    if found[0].problem:
        raise ToolError(f"The role {found[0].name} is broken. {found[0].problem}")
    return found[0]


class _PreloadFailed(Exception):
    def __init__(self, offer: activation.OfferedSkill) -> None:
        self.offer = offer


def _preload(environment: Environment, role: Role, name: str, invocation: str) -> ev.Preload:
    """A role's own plugin is asked first. Neither invocation control applies."""
    catalog = environment.catalog
    own = catalog.skills.get(f"{role.plugin}:{name}") if role.plugin else None
    found = [own] if own else catalog.skills_called(name)
    try:
        if len(found) != 1:
            raise SkillError("source_missing", f"The role {role.name} preloads it, but no one skill has that name.")
        if found[0].root.scope == "project" and not environment.trusted:
            raise SkillError("policy_denied", "A role cannot preload the skill of a project that is not trusted.")
        loaded = load_skill(activation.source_of(found[0]))
    except SkillError as error:
        raise _PreloadFailed(activation.refusal(invocation, name, "role_preload", error)) from None
    return ev.Preload(loaded.version, loaded.document)
