"""The life of every instruction, whatever its kind: owed, audited against each request, then delivered or failed.

Only a skill can be had again once it has left the context, so only skills have a repair: see `activation`.
"""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from evener_tui.extensions.skills.shelves import locked_shelf
from evener_tui.protocol import events as ev
from evener_tui.protocol.instructions import Instruction
from evener_tui.protocol.messages import Image
from evener_tui.session.instructions import activation
from evener_tui.session.store.context import Delivery
from evener_tui.session.store.state import State


def owed(held: Delivery) -> ev.InstructionOutcome:
    return ev.InstructionOutcome(held.invocation, held.instruction, "pending", None)


def added(
    invocation: str,
    instruction: Instruction,
    text: str,
    input_id: str | None = None,
    jobs: tuple[str, ...] = (),
    images: tuple[Image, ...] = (),
) -> list[ev.Event]:
    """Puts an instruction in the context as a message of its own."""
    return [
        ev.ContextAdded("notice", text, None, input_id, jobs=jobs, images=images),
        owed(Delivery(invocation, instruction)),
    ]


def given_anew(state: State, standing: Iterable[Instruction]) -> list[ev.Event]:
    """Makes those owed that came as an option and have had no receipt. The files that are found get none."""
    return [
        owed(Delivery(f"standing/{each.name}", each))
        for each in standing
        if not each.source and state.instructions.get((each.kind, each.name)) != each
    ]


def failed(outcome: ev.Outcome, code: str, message: str) -> ev.Outcome:
    if isinstance(outcome, ev.SkillOutcome):
        return ev.SkillOutcome(outcome.invocation, outcome.name, outcome.route, "failed", code, message)
    return replace(outcome, status="failed", error_code=code, message=message)


def owed_to(state: State, input_ids: Iterable[str]) -> list[ev.Outcome]:
    """The obligations that came with these inputs."""
    prefixes = tuple(activation.invocation_of(input_id, "") for input_id in input_ids)
    return [each for each in state.obligations.values() if each.invocation.startswith(prefixes)]


def audit(state: State) -> Iterator[list[ev.Event]]:
    """Holds the next request against what is owed. Commit each transaction before taking the next.

    Afterwards every instruction that is owed is whole in the request, and each that is not has failed.
    """
    for outcome in list(state.obligations.values()):
        if isinstance(outcome, ev.SkillOutcome):
            if offer := activation.repair(state, outcome):
                yield offer.events()
        elif outcome.invocation not in state.context.positions and outcome.instruction.lifetime != "permanent":
            yield [failed(outcome, "context_budget", "It left the context before any model had read it.")]


async def held_to_locks(state: State) -> list[ev.Event]:
    """Adds to each owed skill that differs from its lock how it does, so that its receipt says so."""
    events = []
    for outcome in state.owed_skills:
        if outcome.skill and locked_shelf(path := outcome.skill.source.path):
            from evener_tui.extensions.skills.lock import unlike_lock

            unlike = await asyncio.to_thread(unlike_lock, path)
            if unlike != outcome.unlike_lock:
                events.append(replace(outcome, unlike_lock=unlike))
    return [event for event in events if event.invocation in state.obligations]  # one may have been withdrawn


def receipts(state: State, doubt: str = "") -> list[ev.Event]:
    """Closes every obligation, given that a server has just answered the audited request."""
    events: list[ev.Event] = []
    for outcome in state.obligations.values():
        if isinstance(outcome, ev.SkillOutcome):
            events += activation.receipt(state, replace(outcome, message=doubt))
        else:
            events.append(replace(outcome, status="delivered", message=doubt))
    return events
