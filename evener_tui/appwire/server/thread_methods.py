"""What each method does to a session in this process."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from evener_tui.appwire.server.handlers import Handlers
from evener_tui.appwire.server.hosted import Hosted
from evener_tui.appwire.server.input_limits import is_blank
from evener_tui.config.keys import holds_key
from evener_tui.config.trust import change_users_trust, set_trust
from evener_tui.extensions.environment import review
from evener_tui.extensions.environment.differences import changes
from evener_tui.features.checks.feature import ChecksFeature
from evener_tui.protocol import methods as wire
from evener_tui.protocol.events import AccessRevoked, Lane, ReloadsRequested
from evener_tui.protocol.items import text_of
from evener_tui.protocol.permissions import PermissionsReport
from evener_tui.protocol.reports import CompactionChoice, CompactionPlan, ContextReport, CostReport
from evener_tui.protocol.review import ImportReport, Review
from evener_tui.session import added_folders, inspection, modes, opening, permissions
from evener_tui.session.compaction import compactor
from evener_tui.session.costs import cost_report
from evener_tui.session.instructions import sources
from evener_tui.session.session import Session
from evener_tui.session.web_search import switch_web_search

THREAD_METHODS = Handlers[Hosted]()

M = TypeVar("M", bound=wire.Mutation)


def _mutation(method: wire.Method[M, wire.Applied]) -> Callable[[Callable[[Session, M], Awaitable[None]]], None]:
    """Registers a change that is applied once for each `clientMutationId`, however often it is sent."""

    def register(apply: Callable[[Session, M], Awaitable[None]]) -> None:
        @THREAD_METHODS.answers(method)
        async def once(hosted: Hosted, params: M) -> wire.Applied:
            if not hosted.session.applied(params.client_mutation_id):
                await apply(hosted.session, params)
            return wire.Applied(hosted.ref, params.client_mutation_id)

    return register


def _submit(session: Session, params: wire.Input, lane: Lane, promoted: Sequence[str] = ()) -> None:
    items = () if is_blank(params.input) else params.input
    if not items and not promoted:
        raise wire.WireError(wire.INVALID_PARAMS, "The input is empty.")
    if params.refuse_keys and holds_key(text_of(items)):
        raise wire.WireError(wire.HOLDS_KEY, "The message holds one of your API keys, so it was not sent.")
    session.submit(params.client_mutation_id, lane, items, promoted)


@THREAD_METHODS.does(wire.THREAD_DETACH)
async def _detach(hosted: Hosted, _: wire.OnThread) -> None:
    hosted.keeps_asking = True


@_mutation(wire.TURN_START)
async def _start(session: Session, params: wire.Input) -> None:
    _submit(session, params, "start")


@_mutation(wire.TURN_QUEUE)
async def _queue(session: Session, params: wire.Input) -> None:
    _submit(session, params, "queue")


@_mutation(wire.TURN_STEER)
async def _steer(session: Session, params: wire.Input) -> None:
    _submit(session, params, "steer")


@_mutation(wire.TURN_DRAIN)
async def _drain(session: Session, params: wire.Input) -> None:
    _submit(session, params, "steer", [each.id for each in session.queue() if each.lane == "queue"])


@_mutation(wire.TURN_PROMOTE)
async def _promote(session: Session, params: wire.OnQueued) -> None:
    session.submit(params.client_mutation_id, "steer", (), [params.input_id])


@_mutation(wire.TURN_CANCEL)
async def _cancel(session: Session, params: wire.OnQueued) -> None:
    session.cancel_queued(params.client_mutation_id, params.input_id)


@_mutation(wire.TURN_CONTINUE)
async def _continue(session: Session, params: wire.Mutation) -> None:
    session.carry_on(params.client_mutation_id)


@_mutation(wire.TURN_WITHDRAW)
async def _withdraw(session: Session, params: wire.Mutation) -> None:
    session.withdraw(params.client_mutation_id)


@_mutation(wire.TURN_INTERRUPT)
async def _interrupt(session: Session, params: wire.Mutation) -> None:
    await session.interrupt(params.client_mutation_id)


@_mutation(wire.COMPACT_START)
async def _compact(session: Session, params: wire.Compact) -> None:
    choice = CompactionChoice(params.reload_skills, params.note, params.pinned, params.carry)
    session.compact(params.client_mutation_id, params.instructions, choice)


@THREAD_METHODS.answers(wire.THREAD_READ)
async def _read(hosted: Hosted, params: wire.Read) -> wire.Page:
    return hosted.read(params)


@THREAD_METHODS.does(wire.THREAD_ANSWER)
async def _answer(hosted: Hosted, params: wire.Reply) -> None:
    hosted.session.answer(params.question_id, params.answer)


@THREAD_METHODS.answers(wire.THREAD_RELOAD)
async def _reload(hosted: Hosted, _: wire.OnThread) -> wire.Lines:
    runtime = hosted.runtime
    before = runtime.config.environment
    await opening.rediscover(runtime)
    after = runtime.config.environment
    edited, said = await asyncio.to_thread(sources.edited_skills, sources.skills_in_use(runtime.state), after.catalog)
    if edited:
        runtime.commit(ReloadsRequested(edited))
    return wire.Lines((*said, *changes(before, after)))


@THREAD_METHODS.answers(wire.CARRY_USE)
async def _use_carried(hosted: Hosted, params: wire.UseCarried) -> wire.Lines:
    from evener_tui.appwire.server.carry_methods import use_carried

    return await use_carried(hosted, params)


@THREAD_METHODS.does(wire.WEB_SEARCH_SET)
async def _set_web_search(hosted: Hosted, params: wire.SetWebSearch) -> None:
    await switch_web_search(hosted.runtime, params.on)


@THREAD_METHODS.answers(wire.COST_READ)
async def _read_cost(hosted: Hosted, _: wire.OnThread) -> CostReport:
    return cost_report(hosted.runtime.store.events, hosted.runtime.config.model.info)


@THREAD_METHODS.answers(wire.CONTEXT_READ)
async def _read_context(hosted: Hosted, params: wire.ReadContext) -> ContextReport:
    return inspection.context_report(hosted.runtime.state, hosted.runtime.config, with_request=params.with_request)


@THREAD_METHODS.answers(wire.COMPACT_PLAN)
async def _plan_compaction(hosted: Hosted, _: wire.OnThread) -> CompactionPlan:
    return compactor.plan(hosted.runtime.state, hosted.runtime.config.budget)


@THREAD_METHODS.does(wire.MODEL_SET)
async def _set_model(hosted: Hosted, params: wire.Named) -> None:
    await opening.switch_model(hosted.session, params.name)


@THREAD_METHODS.does(wire.EFFORT_SET)
async def _set_effort(hosted: Hosted, params: wire.SetEffort) -> None:
    opening.set_effort(hosted.runtime, params.effort)


@THREAD_METHODS.answers(wire.FOLDER_ADD)
async def _add_folder(hosted: Hosted, params: wire.Named) -> wire.Lines:
    config = hosted.runtime.config
    added = await asyncio.to_thread(added_folders.checked, config.environment.cwd, [params.name])
    await opening.set_added_folders(hosted.runtime, (*config.options.added_dirs, *added))
    return wire.Lines(added)


@THREAD_METHODS.does(wire.FOLDER_REMOVE)
async def _remove_folder(hosted: Hosted, params: wire.Named) -> None:
    folders = hosted.runtime.config.options.added_dirs
    if params.name not in folders:
        raise wire.WireError(wire.INVALID_PARAMS, f"{params.name} is not an added folder.")
    await opening.set_added_folders(hosted.runtime, tuple(each for each in folders if each != params.name))


@THREAD_METHODS.does(wire.MODE_SET)
async def _set_mode(hosted: Hosted, params: wire.SetMode) -> None:
    modes.choose(hosted.runtime, params.mode)


@THREAD_METHODS.answers(wire.SKILL_LIST)
async def _list_skills(hosted: Hosted, _: wire.OnThread) -> wire.Skills:
    return wire.Skills(inspection.all_skills(hosted.runtime.state, hosted.runtime.config.environment.catalog))


@THREAD_METHODS.does(wire.SKILL_LOOK)
async def _look_for_skills(hosted: Hosted, _: wire.OnThread) -> None:
    hosted.skill_watch.look()


@THREAD_METHODS.does(wire.CHECKS_SET)
async def _set_checks(hosted: Hosted, params: wire.SetChecks) -> None:
    checks = hosted.runtime.features.get(ChecksFeature)
    checks.is_last_turn, checks.are_required = params.is_last_turn, params.required


@THREAD_METHODS.answers(wire.SKILL_READ)
async def _read_skill(hosted: Hosted, params: wire.Named) -> wire.Lines:
    text = inspection.skill_text(hosted.runtime.state, hosted.runtime.config.environment.catalog, params.name)
    return wire.Lines(tuple(text.split("\n")))


@THREAD_METHODS.does(wire.SKILL_PIN)
async def _pin(hosted: Hosted, params: wire.Pin) -> None:
    hosted.session.pin(params.name, params.pinned)


@THREAD_METHODS.answers(wire.PERMISSIONS_READ)
async def _read_permissions(hosted: Hosted, _: wire.OnThread) -> PermissionsReport:
    config, grants = hosted.runtime.config, frozenset(hosted.runtime.state.grants)
    return await asyncio.to_thread(permissions.report, config.workspace, config.environment.settings, grants)


@THREAD_METHODS.does(wire.PERMISSIONS_REMOVE)
async def _remove_permission(hosted: Hosted, params: wire.Named) -> None:
    workspace, grants = hosted.runtime.config.workspace, frozenset(hosted.runtime.state.grants)
    if grant := await asyncio.to_thread(permissions.remove, workspace, grants, params.name):
        hosted.runtime.commit(AccessRevoked(grant))


@THREAD_METHODS.answers(wire.PERMISSIONS_EXPLAIN)
async def _explain_command(hosted: Hosted, params: wire.Named) -> wire.Lines:
    workspace, grants = hosted.runtime.config.workspace, frozenset(hosted.runtime.state.grants)
    return wire.Lines(await asyncio.to_thread(permissions.explain_command, workspace, grants, params.name))


@THREAD_METHODS.answers(wire.REVIEW_READ)
async def _read_review(hosted: Hosted, params: wire.ReadReview) -> Review:
    config = hosted.runtime.config
    if params.scope == "user":
        return await asyncio.to_thread(review.users_review, config.environment.cwd, config.options)
    return await asyncio.to_thread(review.project_review, config.environment.cwd)


@THREAD_METHODS.does(wire.TRUST_SET)
async def _set_trust(hosted: Hosted, params: wire.SetTrust) -> None:
    cwd, options = hosted.runtime.config.environment.cwd, hosted.runtime.config.options
    match params.scope, params.trusted:
        case "user", True:
            await asyncio.to_thread(review.confirm_users_review, cwd, options, params.review_digest)
        case "user", False:
            change_users_trust(confirmed=())
        case "project", True:
            await asyncio.to_thread(review.trust_project, cwd, review_digest=params.review_digest)
        case _:
            set_trust(cwd, None)
    await opening.rediscover(hosted.runtime, trust_flag=params.scope == "user")


@THREAD_METHODS.answers(wire.IMPORT_READ)
async def _read_import(hosted: Hosted, _: wire.OnThread) -> ImportReport:
    from evener_tui.extensions.claude.adoption import Proposal

    config = hosted.runtime.config
    return await asyncio.to_thread(lambda: Proposal(config.environment.cwd, config.options).report())


@THREAD_METHODS.does(wire.IMPORT_SET)
async def _set_import(hosted: Hosted, params: wire.SetImport) -> None:
    from evener_tui.extensions.claude.adoption import Proposal, undo

    cwd, options = hosted.runtime.config.environment.cwd, hosted.runtime.config.options
    await asyncio.to_thread(lambda: Proposal(cwd, options).accept(params.digest) if params.adopted else undo(cwd))
    await opening.rediscover(hosted.runtime)


@THREAD_METHODS.answers(wire.HOOK_LIST)
async def _list_hooks(hosted: Hosted, _: wire.OnThread) -> wire.Hooks:
    from evener_tui.features.hooks.firing import listing
    from evener_tui.features.hooks.state import HookRuns

    return wire.Hooks(await asyncio.to_thread(listing, hosted.runtime, hosted.runtime.store.slice(HookRuns)))
