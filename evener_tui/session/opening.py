"""Starting, resuming and reconfiguring a session."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from evener_tui.config.choices import ModelChoice, remember
from evener_tui.config.folders import project_levels, torn_writes_folder
from evener_tui.config.options import Effort, Options
from evener_tui.config.providers_file import without_credentials
from evener_tui.config.secrets import add_secrets, find_secrets, hide
from evener_tui.config.worktrees import worktree_at
from evener_tui.extensions.claude.gateway import gateway_secrets
from evener_tui.extensions.environment.loading import Environment, load_environment, project_folder
from evener_tui.extensions.environment.settings import AutoOffer
from evener_tui.extensions.environment.trials import fit_environment
from evener_tui.extensions.skills.advertisement import template_index
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.sandbox.bubblewrap import try_out
from evener_tui.sandbox.workspace import TempFolder, Workspace
from evener_tui.session import added_folders, auto, modes
from evener_tui.session.configuration import Configuration, workspace_of
from evener_tui.session.model import open_model, wanted_model
from evener_tui.session.runtime import Runtime
from evener_tui.session.session import Conflict, Session
from evener_tui.session.store.labels import relabel
from evener_tui.session.store.state import State
from evener_tui.session.store.store import Store
from evener_tui.session.toolbox import toolbox_of
from evener_tui.system.in_place import finish_torn_writes
from evener_tui.system.secret_patterns import secrets_in_variable
from evener_tui.text import counted
from evener_tui.tools.files.together import finish_torn_patches

_NO_EFFORT = "{model} is not known to take an effort. If it does, set takes_effort = true for it in providers.toml."


async def start(
    cwd: str, options: Options, *, headless: bool = False, prefers_auto: bool = False, offers_auto: bool = False
) -> tuple[Store, Configuration]:
    store = Store.new(str(project_folder(cwd)), headless=headless, kept=not options.trial)
    offer: AutoOffer = "choice" if offers_auto else "none"
    return await _open(store, _with_real_folders(options, store), "default" if prefers_auto else offer)


def folder_of(header: ev.SessionStarted) -> Path:
    if os.path.isdir(header.cwd):
        return project_folder(header.cwd)
    if place := worktree_at(header.cwd):
        advice = f"To go on in the checkout: evener-tui --resume {header.session_id} --dir {place.checkout}"
        raise Problem(f"The session's worktree {place.name} has been removed or deleted. {advice}")
    advice = f"If it has moved, say where to: evener-tui --resume {header.session_id} --dir FOLDER"
    raise Problem(f"The session's folder {header.cwd} is not a directory any more. {advice}")


async def resume(
    session_id: str, options: Options, moved_to: str = "", *, prefers_auto: bool = False
) -> tuple[Store, Configuration]:
    """`moved_to` counts only if the session's folder is gone."""
    if options.trial:
        raise Problem("A stored session cannot be made a trial. Start a new one.")
    reading = asyncio.create_task(asyncio.to_thread(Store.open, session_id))
    try:
        store = await asyncio.shield(reading)
        if store.header.parent:
            raise Problem(f"{session_id} is a delegate of session {store.header.parent}. Resume that one.")
        if moved_to and not os.path.isdir(store.header.cwd):
            _move(store, project_folder(moved_to))
        folder_of(store.header)
        offer: AutoOffer = "default" if store.state.mode == "auto" else "choice"  # no session falls into it
        options = _inherited(store.state.options, _with_real_folders(options, store))
        return await _open(store, options, offer if prefers_auto else "none")
    except BaseException:
        await asyncio.wait([reading])  # a thread cannot be cancelled, and may yet take the lock
        if reading.exception() is None:
            reading.result().journal.close()
        raise


def _move(store: Store, folder: Path) -> None:
    old = store.header.cwd
    relabel(store.header.session_id, cwd=str(folder))
    store.header = replace(store.header, cwd=str(folder))
    store.commit([ev.Notice("moved", f"The session's folder is now {folder}. It was {old}.", "info")])
    if not store.state.open_calls:  # nothing may come between a call and its result
        store.commit([ev.ContextAdded("notice", f"[The working directory has moved from {old} to {folder}.]")])


def _with_real_folders(given: Options, store: Store) -> Options:
    """One that the session has already need not exist any more."""
    new = (each for each in given.added_dirs if each not in store.state.options.added_dirs)
    return replace(given, added_dirs=added_folders.checked(Path(store.header.cwd), new))


def _inherited(earlier: Options, given: Options) -> Options:
    """A resumed session keeps its model, folders and sandbox, unless a flag says otherwise."""
    if given.model not in (None, earlier.model):
        earlier = replace(earlier, base_url=None, context_window=None)
    return given.over(earlier)


def _look_around(
    cwd: str, options: Options, temp_folder: TempFolder, offer: AutoOffer
) -> tuple[Environment, Workspace]:
    finish_torn_writes(torn_writes_folder())
    finish_torn_patches()
    folder = project_folder(cwd)
    find_secrets(project_levels(folder)[0], quickly=True)  # before the standing files are read
    environment = load_environment(folder, options)
    for variables in (environment.settings.variables, *environment.settings.plugin_options.values()):
        add_secrets(each for name, value in variables.items() for each in secrets_in_variable(name, value))
    add_secrets(gateway_secrets(environment.settings.setups))
    if options.instructions:
        from evener_tui.session.instructions.given import given_files

        environment.instructions += given_files(options)
    if options.trial:
        fit_environment(environment, options.trial, options)
    workspace = workspace_of(environment, options, temp_folder)
    try:
        try_out(workspace.outside_auto())
    except Problem as error:
        if environment.settings.sandbox_source and not options.sandbox:
            raise Problem(f"{environment.settings.sandbox_source} turns the sandbox on. {error}") from None
        raise
    auto.settle(environment, workspace, offer)
    return environment, workspace


async def _open(store: Store, options: Options, offer: AutoOffer) -> tuple[Store, Configuration]:
    environment, workspace = await asyncio.to_thread(_look_around, store.header.cwd, options, TempFolder(), offer)
    if store.journal.exists:  # only now are the secrets known
        store = await asyncio.to_thread(store.with_results_hidden)
    name, base_url = wanted_model(options, environment.settings)
    model = await open_model(name, base_url, options.context_window, environment.settings.gateway)
    # The stand-in is not a choice: once a model is set up, a resumed session should get it.
    options = replace(options, model=options.model or (None if name == "preview" else name), base_url=base_url)
    if options.permissions is None:
        workspace.permissions = modes.on_resuming(store.state, environment)
    config = Configuration(store.state, environment, workspace, toolbox_of(environment, options.trial), model, options)
    events = _options_to_record(store.state, config)
    if workspace.permissions != store.state.mode and (
        store.state.mode or options.permissions == "plan" or workspace.is_auto
    ):
        events.append(ev.ModeChosen(workspace.permissions))
    if events:
        store.commit(events)
        config = config.with_model(model)  # other options may have ended a learned window
    return store, config


def _options_to_record(state: State, config: Configuration) -> list[ev.Event]:
    """Trust and permissions are for one run, so they are never inherited. Nor is a key in the address."""
    options = config.options
    base_url = options.base_url and without_credentials(options.base_url)
    others = {provider: without_credentials(url) for provider, url in options.other_base_urls.items()}
    lasting = replace(options, trust=False, permissions=None, allow=(), base_url=base_url, other_base_urls=others)
    lasting = replace(lasting, instructions={name: hide(text) for name, text in options.instructions.items()})
    return [] if lasting == state.options or config.model.problem else [ev.OptionsChosen(lasting)]


async def rediscover(runtime: Runtime, *, trust_flag: bool = True) -> None:
    """Without `trust_flag`, only remembered trust counts from now on."""
    before = runtime.config
    options = replace(before.options, trust=before.options.trust and trust_flag)
    cwd, offer = runtime.store.header.cwd, before.environment.settings.auto_offer
    found = await asyncio.to_thread(_look_around, cwd, options, before.workspace.temp_folder, offer)
    now = runtime.config  # the model may have been switched meanwhile
    (environment, workspace), mode = found, now.workspace.permissions
    if mode != now.environment.settings.permissions and mode in modes.within_reach(environment.settings):
        workspace.permissions = mode  # the user chose it
    options = replace(now.options, trust=options.trust)
    tools = replace(toolbox_of(environment, options.trial), added=now.tools.added)
    runtime.config = Configuration(runtime.state, environment, workspace, tools, now.model, options)
    if environment.settings.gateway != now.environment.settings.gateway:
        await _reopen_model(runtime)
    await runtime.features.reload(runtime)


def _change_options(runtime: Runtime, **changes: object) -> None:
    config = runtime.config.with_model(runtime.config.model, replace(runtime.config.options, **changes))
    runtime.commit(*_options_to_record(runtime.state, config))
    runtime.config = config


async def set_carried(runtime: Runtime, laptops: tuple[str, ...]) -> None:
    _change_options(runtime, carried=laptops)
    await rediscover(runtime)


async def _reopen_model(runtime: Runtime) -> None:
    """For a gateway that was confirmed or withdrawn. A request that is under way ends where it began."""
    old, options, settings = runtime.config.model, runtime.config.options, runtime.config.environment.settings
    name, base_url = wanted_model(options, settings)
    model = await open_model(name, base_url, options.context_window, settings.gateway)
    runtime.config = runtime.config.with_model(model)
    _change_options(runtime)  # none are recorded while the model has a problem
    if model.account and model.account != old.account:
        said = f"Requests for {name} now go to {model.account.address}. Key: {model.account.key}."
        runtime.commit(ev.Notice("model_changed", said, "info"))
    if old.provider and runtime.state.turn is None:
        await old.provider.close()


async def set_added_folders(runtime: Runtime, folders: tuple[str, ...]) -> None:
    """They hold from the next call on."""
    _change_options(runtime, added_dirs=tuple(dict.fromkeys(folders)))
    await rediscover(runtime)


def set_effort(runtime: Runtime, effort: Effort | None) -> None:
    model = runtime.config.model.info
    if effort and not model.takes_effort:
        raise Problem(_NO_EFFORT.format(model=model.id))
    _change_options(runtime, effort=effort)


async def switch_model(session: Session, name: str) -> None:
    runtime, old = session.runtime, session.runtime.config.model
    options = runtime.config.options.switched_to(name)
    model = await open_model(
        name, options.base_url, options.context_window, runtime.config.environment.settings.gateway
    )
    if model.provider is None:
        raise Problem(model.problem)
    if session.busy:
        await model.provider.close()
        raise Conflict("A turn is running. Let it finish, or interrupt it, then choose the model.")
    events = _options_to_record(runtime.state, runtime.config.with_model(model, options))
    if runtime.state.learned_window:
        events.append(ev.WindowLearned(None))
    runtime.commit(*events, ev.Notice("model_changed", f"The model is now {name}.", "info"))
    config = runtime.config = runtime.config.with_model(model, options)
    remember(model=ModelChoice(name, model.base_url, config.environment.settings.model))
    if old.provider:
        await old.provider.close()


def standing_notices(config: Configuration) -> Iterator[ev.Notice]:
    """What is true of this run's set-up. It is found again at each start, so no journal keeps it."""
    if config.problem:
        yield ev.Notice("model_unavailable", config.problem)
    elif config.options.effort and not config.model.info.takes_effort:
        yield ev.Notice("effort_ignored", _NO_EFFORT.format(model=config.model.info.id))
    yield from config.environment.notices
    catalog = config.prompt.catalog
    if catalog.shortened or catalog.dropped:
        cuts = [f"{counted(catalog.shortened, 'description')} shortened"] if catalog.shortened else []
        if catalog.dropped:
            cuts.append(f"{counted(catalog.dropped, 'skill')} left out")
        message = f"The model's list of skills is over its budget: {' and '.join(cuts)}. You can still select each."
        yield ev.Notice("catalog_budget", message)
    if "skill" in config.tools.offered and (
        dropped := template_index(config.environment.catalog.templates.values()).dropped
    ):
        yield ev.Notice("catalog_budget", f"The `skill` tool's index leaves out {counted(dropped, 'template skill')}.")
