"""The `delegate` tool: the same loop over a journal of its own, with a frozen role."""

from __future__ import annotations

import re
import time
from functools import partial
from typing import Annotated

from msgspec import Meta

from evener_tui.config.options import Options
from evener_tui.extensions.roles import Role
from evener_tui.extensions.skill_file import SkillError, load_skill
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.items import TextItem
from evener_tui.protocol.results import Result
from evener_tui.providers.tokens import estimate
from evener_tui.session.delegates.trace import Trace
from evener_tui.session.instructions import activation
from evener_tui.session.model import open_model
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.journal import Journal, SaveFailed
from evener_tui.session.store.store import Store, new_session_id
from evener_tui.session.turn.calls import Consequences, SessionResult
from evener_tui.session.turn.loop import run_until_idle
from evener_tui.text import one_line
from evener_tui.tools.tool import Arguments, Call, Tool, ToolError

DEPTH_LIMIT = 2
_GENERAL = Role("general", "", "")
_ROLES_LISTED = 40


class Delegate(Arguments):
    task: Annotated[str, Meta(min_length=1, description="The whole task: the delegate sees nothing else.")]
    agent_type: str | None = None


def delegate_tool(runtime: Runtime) -> Tool[Delegate]:
    roles = list(runtime.environment.catalog.roles.values())
    lines = [f"- {role.name}: {one_line(role.description, 160)}" for role in roles[:_ROLES_LISTED]]
    if len(roles) > _ROLES_LISTED:
        lines.append(f"({len(roles) - _ROLES_LISTED} more are not listed.)")
    description = (
        "Give a self-contained task to an agent with a fresh context, and get its answer. Optional agent_type:"
    )
    return Tool("delegate", "\n".join([description, *lines]), Delegate, partial(_delegate, runtime))


async def _delegate(parent: Runtime, arguments: Delegate, call: Call) -> Result:
    trace = Trace(call)
    try:
        store = _resumed(parent.state.delegate) if parent.state.delegate else _started(parent, arguments, call)
    except _PreloadFailed as error:
        return SessionResult(error.offer.text, True, "not started", consequences=Consequences((error.offer.outcome,)))
    child = Runtime(store, trace, parent.toolbox, parent)
    model = parent.model
    try:
        if (wanted := store.state.options.model) and wanted != model.info.id:
            model = await open_model(wanted, parent.options.switched_to(wanted).base_url, None)
        child.equip(parent.environment, model, parent.options)
        trace.committed(store.events)
        await run_until_idle(child)
    finally:
        child.close()
        if model is not parent.model and model.provider:
            await model.provider.close()
    return trace.result(store)


def _resumed(started: ev.DelegateStarted) -> Store:
    journal = Journal(started.session_id)
    try:
        return Store(journal, journal.open())
    except Problem as error:
        raise ToolError(f"The delegate was interrupted, outcome unknown, and cannot go on: {error}") from None


def _started(parent: Runtime, arguments: Delegate, call: Call) -> Store:
    role = _role(parent, arguments.agent_type)
    preloads = {each.skill.source.name: each for each in (_preload(parent, role, name) for name in role.skills)}
    session_id = new_session_id()
    header = ev.SessionStarted(
        ev.FORMAT_VERSION, session_id, parent.store.header.cwd, time.time(), parent=parent.store.header.session_id
    )
    store = Store(Journal(session_id), [header])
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
        frozen = ev.RoleFrozen(role.name, role.prompt, role.tools, tuple(preloads.values()))
        store.commit(
            [
                ev.OptionsChosen(Options(model)),
                frozen,
                *obligations,
                ev.InputAccepted("task", "start", (task,)),
            ]
        )
        parent.commit(ev.DelegateStarted(call.id, session_id))
    except SaveFailed as error:
        store.journal.close()
        raise ToolError(f"save_failed: the delegate did not start. {error}") from None
    return store


def _role(parent: Runtime, name: str | None) -> Role:
    roles = parent.environment.catalog.roles
    if not name:
        return _GENERAL
    found = (
        [roles[name]] if name in roles else [role for role in roles.values() if role.name == f"{role.plugin}:{name}"]
    )
    if len(found) != 1:
        raise ToolError(f"`{name}` is not one agent_type. Leave it out, or use one of: {', '.join(roles)}.")
    return found[0]


class _PreloadFailed(Exception):
    def __init__(self, offer: activation.Offer) -> None:
        self.offer = offer


def _preload(parent: Runtime, role: Role, name: str) -> ev.Preload:
    """A role's own plugin is asked first. Neither invocation control applies."""
    catalog = parent.environment.catalog
    own = catalog.skills.get(f"{role.plugin}:{name}") if role.plugin else None
    found = [own] if own else catalog.skills_called(name)
    try:
        if len(found) != 1:
            raise SkillError("source_missing", f"The role {role.name} preloads it, but no one skill has that name.")
        if found[0].root.scope == "project" and not parent.environment.trusted:
            raise SkillError("policy_denied", "A role cannot preload the skill of a project that is not trusted.")
        loaded = load_skill(activation.source_of(found[0]))
    except SkillError as error:
        raise _PreloadFailed(activation.refusal(parent.fresh_id("call"), name, "role_preload", error)) from None
    return ev.Preload(loaded.version, loaded.document)
