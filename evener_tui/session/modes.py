"""Switching the permission mode, and plan mode: what the model is told, and the question that ends it."""

from __future__ import annotations

from typing import Annotated
from uuid import uuid4

from msgspec import Meta

from evener_tui.config.options import Permissions, is_looser
from evener_tui.config.secrets import hide
from evener_tui.extensions.environment.loading import Environment
from evener_tui.extensions.environment.settings import Settings
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.document import render_document
from evener_tui.protocol.instructions import Instruction, digest_of
from evener_tui.protocol.reports import PlanAnswer, PlanQuestion
from evener_tui.protocol.results import Result
from evener_tui.providers.tokens import estimate
from evener_tui.rules.modes import modes_within_reach, next_mode
from evener_tui.session.instructions import ledger
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.state import State
from evener_tui.session.turn.session_tool import Consequences, SessionCall, SessionResult, session_tool
from evener_tui.tools.tool import Arguments, ToolError

_BEGUN = "[Plan mode is on: read and search, but change nothing. Edits are refused.{ending}]"
_HOW_IT_ENDS = " When you know what to do, call present_plan with the whole plan."
_ENDED = "[Plan mode is off: you may make changes.]"
_ACCEPTED = "[The user accepted this plan. Follow it until it is done, or they change course.]\n"


def within_reach(settings: Settings) -> tuple[Permissions, ...]:
    return modes_within_reach(settings.permissions, settings.loosest_mode, can_be_auto=settings.can_be_auto)


def choose(runtime: Runtime, mode: Permissions | None) -> None:
    """With no `mode`, the next in the cycle. It holds from the next call on, for delegates too."""
    settings, workspace = runtime.config.environment.settings, runtime.config.workspace
    mode = mode or next_mode(workspace.permissions, within_reach(settings))
    if mode not in within_reach(settings):
        raise Problem(f"This session cannot switch to {mode}. Start it with --permissions {mode}.")
    if mode != workspace.permissions:
        runtime.commit(ev.ModeChosen(mode))


def on_resuming(state: State, environment: Environment) -> Permissions:
    """Without a flag, a mode that was chosen earlier still holds if it is no looser than a new session's would be."""
    settings = environment.settings
    chosen = state.mode or settings.permissions
    usual = "auto" if settings.can_be_auto and not settings.is_mode_set else settings.permissions
    if not is_looser(chosen, usual):
        return chosen
    can_switch = settings.auto_offer != "none" and chosen in within_reach(settings)
    way_back = "Shift+Tab gets it back" if can_switch else f"Resume it with --permissions {chosen} to keep that"
    said = f"This session was in {chosen}, and is now in {settings.permissions}. {way_back}."
    environment.notices.append(ev.Notice("mode_dropped", said, "info"))
    return settings.permissions


def briefing(state: State, mode: Permissions, cause: str, *, can_present: bool) -> list[ev.Event]:
    """What the model has yet to be told. It goes in a message, so that the prompt's prefix stays as it is."""
    events: list[ev.Event] = []
    if (planning := mode == "plan") != state.told_planning:
        text = _BEGUN.format(ending=_HOW_IT_ENDS if can_present else "") if planning else _ENDED
        events.append(ev.ContextAdded("notice", text, planning=planning))
    if plan := state.plan_to_deliver:
        instruction = Instruction("plan", "the plan", "pinned", "", digest_of(plan), estimate(plan))
        events += ledger.added(cause, instruction, _ACCEPTED + render_document("command", {"name": "plan"}, plan))
    return events


class PresentPlan(Arguments):
    plan: Annotated[str, Meta(min_length=1)]


async def _present_plan(arguments: PresentPlan, call: SessionCall) -> Result:
    runtime, settings = call.runtime, call.runtime.config.environment.settings
    if call.workspace.permissions != "plan":
        raise ToolError("Plan mode is off, so no plan needs accepting. Go on with the work.")
    plan = hide(arguments.plan)
    modes = tuple(each for each in within_reach(settings) if each != "plan")
    answer = await runtime.questions.ask(PlanQuestion(uuid4().hex, plan, modes))
    assert isinstance(answer, PlanAnswer)
    if answer.mode is None:
        return Result(
            f"The plan is not accepted, and plan mode stays on. {answer.message}".strip(),
            brief="not accepted",
            verbatim=True,
        )
    text = f"The user accepted the plan. Carry it out. {answer.message}".strip()
    events = (ev.PlanAccepted(plan), ev.ModeChosen(answer.mode))
    return SessionResult(text, brief=f"accepted, {answer.mode}", verbatim=True, consequences=Consequences(events))


PRESENT_PLAN = session_tool(
    "present_plan", "In plan mode only: ask the user to accept your plan.", PresentPlan, _present_plan
)
