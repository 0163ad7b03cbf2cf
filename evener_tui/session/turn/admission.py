"""Consuming one input: all of it is admitted in one transaction, or none of it."""

from __future__ import annotations

from msgspec.structs import replace

from evener_tui.extensions.expansion import expand
from evener_tui.extensions.skill_file import LoadedSkill, SkillError
from evener_tui.protocol import events as ev
from evener_tui.protocol.catalog import Expansion
from evener_tui.protocol.messages import Message, UserMessage
from evener_tui.session.instructions import activation
from evener_tui.session.instructions.command_effects import CommandEffects
from evener_tui.session.instructions.resolution import CommandUse, InputRefused, Wanted, resolve
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.fold import input_entries
from evener_tui.session.store.state import PendingInput, State
from evener_tui.text import short_number

_SENT_ANYWAY = "The prompt was sent with its output."
UNCERTAIN = (
    "The shell commands of /{name} were interrupted, so whether they took effect is uncertain. "
    "They were not run again. Check, then send it again if you still want it."
)


class _SkillsRefused(InputRefused):
    def __init__(self, code: str, message: str, outcomes: list[ev.SkillOutcome]) -> None:
        super().__init__(code, message)
        self.outcomes = outcomes


def is_steering(state: State, pending: PendingInput) -> bool:
    return state.turn is None or state.turn.input_id != pending.id


async def admit(runtime: Runtime, pending: PendingInput) -> None:
    steering = is_steering(runtime.state, pending)
    try:
        events = await _prepared(runtime, pending, steering)
    except InputRefused as error:
        events = [*error.outcomes] if isinstance(error, _SkillsRefused) else []
        events.append(ev.InputFailed(pending.id, pending.items, str(error), error.code, steering))
        if not steering:
            events.append(ev.TurnFinished("failed", error_code=error.code))
    runtime.commit(*events)


async def _prepared(runtime: Runtime, pending: PendingInput, steering: bool) -> list[ev.Event]:
    for name, expansion in pending.expansions.items():
        if expansion is None:
            raise InputRefused("uncertain_expansion", UNCERTAIN.format(name=name))
    # Every name resolves and every skill loads before any shell runs.
    wanted = resolve(pending.items, runtime.equipment.environment.catalog)
    skills = _load_skills(runtime.state, pending.id, wanted)
    expansions = tuple([await _expanded(runtime, pending, use) for use in wanted.commands.values()])

    admitted = ev.InputAdmitted(pending.id, pending.items, expansions, steering)
    await _check_size(runtime, admitted, wanted, skills)
    events: list[ev.Event] = [admitted]
    for name, loaded in skills.items():
        offer = activation.offer(
            runtime.state, activation.invocation_of(pending.id, name), wanted.skills[name][1], loaded
        )
        events += offer.events(pending.id)
    for expansion in expansions:
        failed = (run for run in expansion.ran if not run.ok)
        events += [
            ev.Notice("command_span", f"/{expansion.name}: `{run.command}`: {run.outcome}. {_SENT_ANYWAY}")
            for run in failed
        ]
    return events


def _load_skills(state: State, input_id: str, wanted: Wanted) -> dict[str, LoadedSkill]:
    skills, failures = {}, []
    for name, (skill, route) in wanted.skills.items():
        try:
            if skill is None:
                raise SkillError(
                    "source_missing",
                    "This session has no skill of exactly that name. /skills and `evener-tui catalog` list them.",
                )
            skills[name] = activation.prepare(state, activation.source_of(skill), route)
        except SkillError as error:
            failures.append(activation.refusal(activation.invocation_of(input_id, name), name, route, error).outcome)
    if failures:
        message = " ".join(f"/{failure.name} cannot be delivered. {failure.message}" for failure in failures)
        raise _SkillsRefused(failures[0].error_code or "", message, failures)
    return skills


async def _expanded(runtime: Runtime, pending: PendingInput, use: CommandUse) -> Expansion:
    name = use.command.info.name
    if completed := pending.expansions.get(name):
        return completed
    has_effects = use.command.plugin is not None
    if has_effects:
        runtime.doing(f"expanding /{name}")
        runtime.commit(ev.ExpansionStarted(pending.id, name))
    expansion = await expand(
        use.command,
        use.arguments,
        runtime.equipment.environment.cwd,
        CommandEffects(runtime.equipment.workspace, runtime.equipment.without_keys),
    )
    expansion = replace(expansion, typed=use.typed)
    if has_effects:
        runtime.commit(ev.ExpansionFinished(pending.id, expansion))
    return expansion


async def _check_size(
    runtime: Runtime, admitted: ev.InputAdmitted, wanted: Wanted, skills: dict[str, LoadedSkill]
) -> None:
    budget = runtime.equipment.budget
    messages: list[Message] = [entry.message for entry in input_entries(admitted, 0)]
    messages += [UserMessage(loaded.document) for loaded in skills.values()]
    if await budget.could_ever_fit(messages):
        return
    sizes = "".join(f", of which /{name} is {short_number(budget.tokens(s.document))}" for name, s in skills.items())
    message = (
        f"This input does not fit the context budget, and nothing is ever cut to fit. It needs about "
        f"{short_number(budget.measure(messages))} tokens{sizes}. {budget.explain(permanent_only=True)} "
        "Shorten the largest part, or choose a larger model."
    )
    error = SkillError("context_budget", "The input that selected it does not fit the window.")
    outcomes = [
        activation.refusal(
            activation.invocation_of(admitted.input_id, name), name, wanted.skills[name][1], error
        ).outcome
        for name in skills
    ]
    outcomes += [
        activation.refusal(owed.invocation, owed.name, owed.route, error).outcome
        for owed in runtime.state.obligations.values()
        if owed.route == "role_preload"
    ]
    raise _SkillsRefused(error.code, message, outcomes)
