"""Consuming one input: all of it is admitted in one transaction, or none of it."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from evener_tui.config.keys import holds_key
from evener_tui.config.secrets import find_secrets
from evener_tui.extensions.skills.skill_file import LoadedSkill, SkillError
from evener_tui.protocol import events as ev
from evener_tui.protocol.catalog import Expansion
from evener_tui.protocol.items import FileItem, ImageItem, Items, text_of
from evener_tui.protocol.messages import Image, Message, ModelInfo, UserMessage
from evener_tui.providers.model_facts import image_problem
from evener_tui.sandbox.workspace import Workspace
from evener_tui.session.compaction.budget import Budget
from evener_tui.session.feature import Attachment
from evener_tui.session.instructions import activation, ledger
from evener_tui.session.instructions.attachments import attach
from evener_tui.session.instructions.command_effects import expanded
from evener_tui.session.instructions.resolution import CommandUse, InputRefused, Wanted, resolve, sent_as_text
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.items import input_items
from evener_tui.session.store.state import PendingInput, State
from evener_tui.text import short_number
from evener_tui.tools.files.access import unreadable_because

_SENT_ANYWAY = "The prompt was sent with its output."
_KEY_SENT = (
    "Your message holds one of your API keys. It is saved in this session and goes to the model: replace the key."
)
UNCERTAIN = (
    "The shell commands of /{name} were interrupted, so whether they took effect is uncertain. "
    "They were not run again. Check, then send it again if you still want it."
)


class _SkillsRefused(InputRefused):
    def __init__(self, code: str, message: str, outcomes: Sequence[ev.Outcome]) -> None:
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
    # Every name resolves, and every skill and file is read, before any shell runs.
    config = runtime.config
    await asyncio.to_thread(find_secrets, config.workspace.project, config.workspace.added_folders)
    catalog = config.environment.catalog
    for feature in runtime.features:
        catalog = await feature.catalog_for(pending.items, catalog)
    wanted = resolve(pending.items, catalog)
    skills = _load_skills(runtime.state, pending.id, wanted)
    _check_images(pending.items, config.model.info, config.workspace)
    attached = {(item.name, item.content): item for item in pending.items if isinstance(item, FileItem)}
    files = [await _attached(runtime, item) for item in attached.values()]
    from_features = [event for feature in runtime.features for event in await feature.input(runtime, pending)]
    expansions = tuple([await _expanded(runtime, pending, use) for use in wanted.commands.values()])

    admitted = ev.InputAdmitted(pending.id, pending.items, expansions, steering)
    await _check_size(runtime.state, config.budget, admitted, wanted, skills, files)
    events: list[ev.Event] = [admitted]
    events += [ledger.owed(held) for item in input_items(admitted, 0) if item.kind == "command" for held in item.holds]
    for at, (instruction, document, images) in enumerate(files):
        events += ledger.added(f"{pending.id}/file/{at}", instruction, document, pending.id, images=images)
    events += from_features
    for name, loaded in skills.items():
        invocation = activation.invocation_of(pending.id, name)
        events += activation.offer(runtime.state, invocation, wanted.skills[name][1], loaded).events(pending.id)
    events += [notice for expansion in expansions for notice in _warnings(expansion)]
    if not runtime.depth:  # a delegate's task is the model's, and can select nothing
        events += sent_as_text(pending.items, catalog, wanted)
    if holds_key(text_of(pending.items)):
        events.append(ev.Notice("key_in_input", _KEY_SENT))
    return events


async def _attached(runtime: Runtime, item: FileItem) -> Attachment:
    for feature in runtime.features:
        if attachment := await feature.attachment(runtime, item):
            return attachment
    return Attachment(*await asyncio.to_thread(attach, item, runtime.config.workspace))


def _check_images(items: Items, model: ModelInfo, workspace: Workspace) -> None:
    for item in (each for each in items if isinstance(each, ImageItem)):
        # An image's name is the path that it was read from. The sandbox alone never kept the user from showing one.
        if (
            item.name
            and "\0" not in item.name
            and (why := unreadable_because(replace(workspace, sandbox="off"), os.path.expanduser(item.name)))
        ):
            raise InputRefused("policy_denied", f"{item.name} cannot be attached: it is closed by {why}.")
        if problem := image_problem(model, Image(item.media_type, item.data, item.name)):
            raise InputRefused("image_too_large", problem)


def _warnings(expansion: Expansion) -> Iterator[ev.Notice]:
    for run in expansion.ran:
        if run.cut or not run.ok:
            yield ev.Notice("command_span", f"/{expansion.name}: `{run.command}`: {run.outcome}. {_SENT_ANYWAY}")
    yield from (ev.Notice("file_not_inlined", f"/{expansion.name}: {why}.") for why in expansion.withheld)
    for file in expansion.instructions[1:]:
        if file.cut:
            yield ev.Notice("inlined_file_cut", f"/{expansion.name} inlines {file.name}, but {file.cut}.")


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
    for feature in runtime.features:
        if fetched := await feature.expansion(runtime, use):
            return fetched
    has_effects = use.command.plugin is not None
    if has_effects:
        runtime.doing(f"expanding /{name}")
        runtime.commit(ev.ExpansionStarted(pending.id, name))
    expansion = replace(await expanded(use.command, use.arguments, runtime.config), typed=use.typed)
    if has_effects:
        runtime.commit(ev.ExpansionFinished(pending.id, expansion))
    return expansion


async def _check_size(
    state: State,
    budget: Budget,
    admitted: ev.InputAdmitted,
    wanted: Wanted,
    skills: dict[str, LoadedSkill],
    files: list[Attachment],
) -> None:
    documents = {f"/{name}": loaded.document for name, loaded in skills.items()}
    messages: list[Message] = [entry.message for entry in input_items(admitted, 0)]
    messages += map(UserMessage, documents.values())
    messages += (UserMessage(document, images) for _, document, images in files)
    if await budget.could_ever_fit(messages):
        return
    documents |= {instruction.name: document for instruction, document, _ in files}
    sizes = "".join(f", of which {name} is {short_number(budget.tokens(text))}" for name, text in documents.items())
    message = (
        f"This input does not fit the context budget, and nothing is ever cut to fit. It needs about "
        f"{short_number(budget.measure(messages))} tokens{sizes}. {budget.explain(permanent_only=True)} "
        "Shorten the largest part, or choose a larger model."
    )
    error = SkillError("context_budget", "The input that selected it does not fit the window.")
    outcomes: list[ev.Outcome] = [
        activation.refusal(
            activation.invocation_of(admitted.input_id, name), name, wanted.skills[name][1], error
        ).outcome
        for name in skills
    ]
    outcomes += [
        ledger.failed(owed, error.code, str(error)) for owed in state.owed_skills if owed.route == "role_preload"
    ]
    raise _SkillsRefused(error.code, message, outcomes)
