"""The `delegate` tool: giving a task to a new delegate with a frozen role, or to an earlier one."""

from __future__ import annotations

import asyncio
import re
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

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
from evener_tui.rules.effects import Invokes
from evener_tui.rules.language.tool_names import names_of_role
from evener_tui.session.delegates.assignments import Assignment, Assignments, names_of_delegates
from evener_tui.session.delegates.models import chosen_model, model_of_role
from evener_tui.session.delegates.trace import Trace
from evener_tui.session.delegates.work import BackgroundDelegate, reopened, work
from evener_tui.session.instructions import activation
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.store import Store
from evener_tui.session.turn.pipeline import abandoned
from evener_tui.session.turn.session_tool import Consequences, SessionCall, SessionResult, session_tool
from evener_tui.text import one_line
from evener_tui.tools.tool import Arguments, Tool, ToolError

_GENERAL = Role("general", "", "")
_ROLES_LISTED = 40


class Delegate(Arguments):
    task: Annotated[
        str, Meta(min_length=1, description="All that it sees: the goal, the paths, the limits, and what to report.")
    ]
    agent_type: str | None = None
    background: Annotated[bool, Meta(description="Return at once, as a job. You get its report when it ends.")] = False
    resume: Annotated[str | None, Meta(description="An earlier delegate's id: it keeps its context.")] = None
    model: Annotated[str | None, Meta(description="Only if the user asks for one.")] = None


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


def _uses(arguments: Delegate, call: SessionCall) -> tuple[Invokes, ...]:
    if call.runtime.state.open_calls[call.id].delegate:  # it has started, and its role is frozen
        return ()
    if arguments.resume:
        role = Store.read(_earlier(call.runtime, arguments.resume)).state.role
        return (Invokes("agent", role.name),) if role else ()
    return (Invokes("agent", _role(call.runtime.config.environment.catalog, arguments.agent_type).name),)


def _earlier(parent: Runtime, name: str) -> str:
    known = names_of_delegates(parent.events) if parent.store.kept else {}
    if name not in known:
        others = f"The latest are: {', '.join(list(known)[-10:])}." if known else "Leave it out."
        raise ToolError(f"`{name}` is no delegate that you can resume. {others}")
    return known[name]


async def _delegate(arguments: Delegate, call: SessionCall) -> Result:
    parent = call.runtime
    assignments, begun = parent.store.slice(Assignments).latest, parent.state.open_calls[call.id].delegate
    if begun and assignments[begun].job_id:  # a crash came before this result, and the job goes on by itself
        return _in_background(assignments[begun])
    if arguments.background and parent.depth:
        raise ToolError("A delegate cannot start one in the background. Leave `background` out.")
    try:
        store = _opened(parent, begun) if begun else _assigned(parent, arguments, call.id)
    except _PreloadFailed as error:
        return SessionResult(error.offer.text, True, "not started", consequences=Consequences((error.offer.outcome,)))
    assignment = assignments[store.header.session_id]
    if assignment.job_id:
        BackgroundDelegate(parent, assignment, store)
        return _in_background(assignment)
    trace = Trace(parent, assignment, call.progress)
    try:
        return await work(parent, store, assignment, trace)
    except asyncio.CancelledError:
        call.progress(trace.so_far("The delegate was stopped."))  # an interrupted call keeps its latest
        raise
    finally:
        store.journal.close()


def _in_background(assignment: Assignment) -> Result:
    job_id = assignment.job_id
    text = f"[The delegate is at work as job {job_id}. You get its report when it ends, so go on or end your turn.]"
    details = {"job": job_id, "ended": False, "session_id": assignment.delegate}
    return Result(text, brief=f"job {job_id}, running", details=details)


def _opened(parent: Runtime, delegate: str) -> Store:
    try:
        return reopened(parent, delegate)
    except Problem as error:
        raise ToolError(f"The delegate was interrupted, outcome unknown, and cannot go on: {error}") from None


def _assigned(parent: Runtime, arguments: Delegate, call_id: str) -> Store:
    """The delegate's journal gets the task first. If a crash then keeps it from the parent's, it is never begun."""
    store, events = _another(parent, arguments) if arguments.resume else _new(parent, arguments, call_id)
    # A leading space keeps a task that starts with `/name` from passing for a user's invocation.
    task = TextItem(re.sub("^/", " /", arguments.task))
    position = len(store.events) + len(events) if arguments.resume else 0
    started = ev.DelegateStarted(call_id, store.header.session_id, position)
    try:
        store.commit([*events, ev.InputAccepted(f"task-{position}" if position else "task", "start", (task,))])
        if arguments.background:
            label = f"delegate: {one_line(hide(arguments.task), 200)}"
            parent.jobs.announce(label, started, delegate=started.session_id)
        else:
            parent.commit(started)
    except Problem as error:
        store.journal.close()
        lead = "save_failed: the" if isinstance(error, SaveFailed) else "The"
        raise ToolError(f"{lead} delegate did not start. {error}") from None
    return store


def _another(parent: Runtime, arguments: Delegate) -> tuple[Store, list[ev.Event]]:
    """An earlier delegate, and what ends the task that it may have been stopped in."""
    earlier = parent.store.slice(Assignments).latest[_earlier(parent, arguments.resume or "")]
    if earlier.job_id and not parent.jobs.recorded[earlier.job_id][1]:
        raise ToolError(f"That delegate is still at work, as job {earlier.job_id}. Wait for it, or stop it.")
    model = chosen_model(arguments.model, parent.config) if arguments.model else None
    try:
        store = reopened(parent, earlier.delegate)
    except Problem as error:
        raise ToolError(f"That delegate cannot be resumed. {error}") from None
    state = store.state
    events = abandoned(state, "The delegate was stopped before this call ran.")
    events += map(ev.InputCancelled, state.inputs)
    if state.turn:
        events.append(ev.TurnFinished("interrupted"))
    if model:
        events.append(ev.OptionsChosen(Options(model)))
    return store, events


def _new(parent: Runtime, arguments: Delegate, call_id: str) -> tuple[Store, list[ev.Event]]:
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
    model = chosen_model(arguments.model, parent.config) if arguments.model else model_of_role(role, parent.config)
    title = one_line(hide(arguments.task), 40)
    frozen = ev.RoleFrozen(
        role.name, role.prompt, role.tools, tuple(preloads.values()), role.disallowed_tools, role.max_steps, title
    )
    return store, [ev.OptionsChosen(Options(model)), frozen, *obligations]


def _role(catalog: Catalog, name: str | None) -> Role:
    roles = catalog.roles
    if not name:
        return _GENERAL
    found = [roles[name]] if name in roles else []
    found = found or [role for role in roles.values() if role.name == f"{role.plugin}:{name}"]
    found = found or [role for role in (roles | {_GENERAL.name: _GENERAL}).values() if name in names_of_role(role.name)]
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
