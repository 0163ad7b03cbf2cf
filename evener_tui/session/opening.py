"""Starting, resuming and re-equipping a session."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator

from msgspec.structs import replace

from evener_tui.config.choices import ModelChoice, remember
from evener_tui.config.options import Options
from evener_tui.config.providers_file import without_credentials
from evener_tui.extensions.advertisement import template_index
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.session.environment import load_environment, project_folder
from evener_tui.session.model import open_model, wanted_model
from evener_tui.session.runtime import Observer, Runtime
from evener_tui.session.session import Conflict, Session
from evener_tui.session.store.journal import Journal
from evener_tui.session.store.store import Store, new_session_id
from evener_tui.session.toolbox import toolbox
from evener_tui.text import counted


async def start(cwd: str, options: Options, observer: Observer) -> Session:
    session_id = new_session_id()
    header = ev.SessionStarted(ev.FORMAT_VERSION, session_id, str(project_folder(cwd)), time.time())
    return await _open(Store(Journal(session_id), [header]), options, observer)


async def resume(session_id: str, options: Options, observer: Observer) -> Session:
    journal = Journal(session_id)
    reading = asyncio.create_task(asyncio.to_thread(lambda: Store(journal, journal.open())))
    try:
        store = await asyncio.shield(reading)
        if store.header.parent:
            raise Problem(f"{session_id} is a delegate of session {store.header.parent}. Resume that one.")
        return await _open(store, _inherited(store.state.options, options), observer)
    except BaseException:
        await asyncio.wait([reading])  # a thread cannot be cancelled, and may yet take the lock
        journal.close()
        raise


def _inherited(earlier: Options, given: Options) -> Options:
    """A resumed session keeps its model, folders and sandbox, unless a flag says otherwise."""
    if given.model not in (None, earlier.model):
        earlier = replace(earlier, base_url=None, context_window=None)
    return given.over(earlier)


async def _open(store: Store, options: Options, observer: Observer) -> Session:
    environment = await asyncio.to_thread(load_environment, project_folder(store.header.cwd), options)
    name, base_url = wanted_model(options, environment.settings)
    model = await open_model(name, base_url, options.context_window)
    # The stand-in is not a choice: once a model is set up, a resumed session should get it.
    options = replace(options, model=options.model or (None if name == "preview" else name), base_url=base_url)
    runtime = Runtime(store, observer, toolbox)
    runtime.equip(environment, model, options)
    if events := _recorded(runtime, options):
        store.commit(events)
    return Session(runtime)


def _recorded(runtime: Runtime, options: Options) -> list[ev.Event]:
    """Trust and permissions are for one run, so they are never inherited. Nor is a key in the address."""
    base_url = options.base_url and without_credentials(options.base_url)
    others = {provider: without_credentials(url) for provider, url in options.other_base_urls.items()}
    lasting = replace(options, trust=False, permissions=None, base_url=base_url, other_base_urls=others)
    return [] if lasting == runtime.state.options or runtime.model.problem else [ev.OptionsChosen(lasting)]


async def rediscover(runtime: Runtime, *, trust_flag: bool = True) -> None:
    """Without `trust_flag`, only remembered trust counts from now on."""
    options = replace(runtime.options, trust=runtime.options.trust and trust_flag)
    environment = await asyncio.to_thread(load_environment, runtime.environment.cwd, options)
    runtime.equip(environment, runtime.model, replace(runtime.options, trust=options.trust))


async def switch_model(session: Session, name: str) -> None:
    runtime, old = session.runtime, session.runtime.model
    options = runtime.options.switched_to(name)
    model = await open_model(name, options.base_url, options.context_window)
    if model.provider is None:
        raise Problem(model.problem)
    if session.busy:
        await model.provider.close()
        raise Conflict("A turn is running. Let it finish, or interrupt it, then choose the model.")
    runtime.equip(runtime.environment, model, options)
    runtime.commit(*_recorded(runtime, options), ev.Notice("model_changed", f"The model is now {name}.", "info"))
    remember(model=ModelChoice(name, model.base_url, runtime.environment.settings.model))
    if old.provider:
        await old.provider.close()


def standing_notices(runtime: Runtime) -> Iterator[ev.Notice]:
    """What is true of this run's set-up. It is found again at each start, so no journal keeps it."""
    if runtime.model.problem:
        yield ev.Notice("model_unavailable", runtime.model.problem)
    yield from runtime.environment.notices
    catalog = runtime.prompt.catalog
    if catalog.shortened or catalog.dropped:
        cuts = [f"{counted(catalog.shortened, 'description')} shortened"] * bool(catalog.shortened)
        cuts += [f"{counted(catalog.dropped, 'skill')} left out"] * bool(catalog.dropped)
        message = f"To fit its budget, the model's catalog has {' and '.join(cuts)}. You can still select every skill."
        yield ev.Notice("catalog_budget", message)
    if "skill" in runtime.tools and (dropped := template_index(runtime.environment.catalog.templates.values()).dropped):
        yield ev.Notice("catalog_budget", f"The `skill` tool's index leaves out {counted(dropped, 'template skill')}.")
