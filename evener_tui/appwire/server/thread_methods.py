"""What each method does to a session in this process."""

from __future__ import annotations

import asyncio
from typing import Any

from evener_tui.appwire.server.hosted import Hosted
from evener_tui.appwire.server.input_limits import is_blank
from evener_tui.config.settings import load_settings
from evener_tui.config.trust import Trust, set_trust
from evener_tui.protocol import methods as wire
from evener_tui.protocol.events import Lane
from evener_tui.protocol.reports import CompactionChoice
from evener_tui.session import inspection, opening
from evener_tui.session.compaction import compactor
from evener_tui.session.environment import project_plugins
from evener_tui.session.session import Session

_LANES: dict[object, Lane] = {wire.TURN_START: "start", wire.TURN_QUEUE: "queue"}


async def handle(hosted: Hosted, method: wire.Method[Any, Any], params: Any) -> object:
    session, runtime = hosted.session, hosted.session.runtime
    if isinstance(params, wire.Mutation):
        if not session.applied(params.client_mutation_id):
            await _mutate(session, method, params)
        return wire.Applied(hosted.ref, params.client_mutation_id)
    match method:
        case wire.THREAD_READ:
            return hosted.read(params)
        case wire.CONTEXT_READ:
            return inspection.context_report(runtime, with_request=params.with_request)
        case wire.COMPACT_PLAN:
            return compactor.plan(runtime)
        case wire.SKILL_LIST:
            return wire.Skills(inspection.all_skills(runtime))
        case wire.SKILL_READ:
            return wire.Lines(tuple(inspection.skill_text(runtime, params.name).split("\n")))
        case wire.TRUST_READ:
            settings = load_settings(runtime.environment.cwd, runtime.options, trusted=True)
            return await asyncio.to_thread(project_plugins, settings)
        case wire.THREAD_RELOAD:
            before = runtime.environment
            await opening.rediscover(runtime)
            return wire.Lines(tuple(inspection.changes(before, runtime.environment)))
        case wire.THREAD_ANSWER:
            session.answer(params.question_id, params.answer)
        case wire.SKILL_PIN:
            session.pin(params.name, params.pinned)
        case wire.MODEL_SET:
            await opening.switch_model(session, params.name)
        case wire.TRUST_SET:
            set_trust(runtime.environment.cwd, Trust(params.plugins_digest) if params.trusted else None)
            await opening.rediscover(runtime, trust_flag=False)
    return wire.Nothing()


async def _mutate(session: Session, method: wire.Method[Any, Any], params: wire.Mutation) -> None:
    mutation_id = params.client_mutation_id
    match params:
        case wire.Input():
            queued = [each.id for each in session.queue() if each.lane == "queue"] if method is wire.TURN_DRAIN else []
            items = () if is_blank(params.input) else params.input
            if not items and not queued:
                raise wire.WireError(wire.INVALID_PARAMS, "The input is empty.")
            session.submit(mutation_id, _LANES.get(method, "steer"), items, queued)
        case wire.OnQueued() if method is wire.TURN_PROMOTE:
            session.submit(mutation_id, "steer", (), [params.input_id])
        case wire.OnQueued():
            session.cancel_queued(mutation_id, params.input_id)
        case wire.Compact():
            choice = CompactionChoice(params.reload_skills, params.note, params.pinned)
            session.compact(mutation_id, params.instructions, choice)
        case _ if method is wire.TURN_CONTINUE:
            session.carry_on(mutation_id)
        case _:
            await session.interrupt(mutation_id)
