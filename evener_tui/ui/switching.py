"""Going to another session: the launcher and its choices, and the picker of stored ones."""

from __future__ import annotations

import posixpath
import time
from typing import TYPE_CHECKING

from msgspec.structs import replace

from evener_tui.client.draft import Draft
from evener_tui.config.options import Options
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.ui.conversation import Conversation
from evener_tui.widgets.picker import Action, Pick, Picker

if TYPE_CHECKING:
    from evener_tui.ui.app import EvenerApp


async def _go(app: EvenerApp, host: str, target: wire.Target) -> None:
    """Nothing changes unless the target can be opened or, for the launcher, read."""
    conversation = Conversation(app.links, host, target, app.conversation.reading.level, app.redraw)
    try:
        await (conversation.open() if isinstance(target, wire.Resume) else conversation.preview())
        await app.switch_to(conversation)
    finally:
        if app.conversation is not conversation:
            app.attempt(conversation.close())


async def new_session(app: EvenerApp, _: Draft) -> None:
    conversation = app.conversation
    options = conversation.setup.options if conversation.follower else conversation.target.options
    await _go(app, conversation.host, wire.Target(conversation.cwd, options))


async def relaunch(app: EvenerApp, options: Options) -> None:
    await _go(app, app.conversation.host, wire.Target(app.conversation.cwd, options))


async def choose_directory(app: EvenerApp, typed: Draft) -> None:
    conversation = app.conversation

    async def choose(name: str) -> None:
        folder = name if name.startswith("~") else posixpath.join(conversation.cwd, name)
        # `--trust` was given for one project.
        await _go(app, conversation.host, wire.Target(folder, replace(conversation.target.options, trust=False)))

    if not typed.is_blank():
        await choose(typed.expanded().strip().removeprefix("@"))
        return
    threads = (await conversation.call(wire.THREAD_LIST, wire.Nothing())).threads
    folders = dict.fromkeys([conversation.cwd, *(thread.cwd for thread in threads if thread.cwd)])
    actions = {"enter": Action("choose", lambda name: app.first(choose(name)))}
    picks = [Pick(folder, ((folder, ""),)) for folder in folders]
    app.dialogs.append(Picker("Directory", picks, actions, remark="Or type a path.", takes_typed=True))


async def choose_host(app: EvenerApp, typed: Draft) -> None:
    """With no target, this machine. Folders and trust mean nothing on another, so they are left behind."""
    host, options = typed.expanded().strip(), app.conversation.target.options
    app.say(f"Connecting to {host}…" if host else "")
    await _go(app, host, wire.Target(".", Options(permissions=options.permissions, sandbox=options.sandbox)))


async def choose_plugins(app: EvenerApp, _: Draft) -> None:
    def picks() -> list[Pick]:
        return [
            Pick(each.name, ((f"[{'x' if each.enabled else ' '}] {each.name}", ""), (f"  {each.description}", "muted")))
            for each in app.conversation.setup.plugins
        ]

    async def toggle(name: str) -> None:
        options = app.conversation.target.options
        await relaunch(app, replace(options, disabled_plugins=tuple(sorted({*options.disabled_plugins} ^ {name}))))
        picker.offer(picks())

    if not picks():
        raise Problem("No plugin is installed or configured. See `evener-tui plugin --help`.")
    picker = Picker(
        "Plugins", picks(), {"enter": Action("on or off", lambda name: app.first(toggle(name)), stays=True)}
    )
    app.dialogs.append(picker)


async def resume(app: EvenerApp, typed: Draft) -> None:
    conversation = app.conversation
    current = app.behind or conversation

    async def choose(ref: str) -> None:
        if current.saved_id and current.saved_id.startswith(wire.id_of(ref)):
            await app.switch_to(current)
        else:
            # A stored session has its own model, folders and sandbox.
            options = Options(permissions=conversation.target.options.permissions)
            await _go(app, conversation.host, wire.Resume(conversation.cwd, options, ref))

    if not typed.is_blank():
        await choose(typed.expanded().strip())
        return
    threads = (await conversation.call(wire.THREAD_LIST, wire.Nothing())).threads
    if not threads:
        raise Problem("There are no stored sessions yet.")
    picks = [
        Pick(
            each.ref,
            (
                (time.strftime("%b %d %H:%M  ", time.localtime(each.updated)), "muted"),
                ("this one  " if each.id == current.saved_id else "live  " * each.live, "good"),
                (f"{posixpath.basename(each.cwd)}: " * (each.cwd != conversation.cwd), "accent"),
                (each.title or each.problem, "error" if each.problem else ""),
            ),
            f"{each.title} {each.cwd} {each.id}",
            ((f"{each.id} in {each.cwd}\n", "muted"), (each.problem or each.title, "")),
        )
        for each in sorted(threads, key=lambda thread: thread.cwd != conversation.cwd)
    ]
    app.dialogs.append(Picker("Resume", picks, {"enter": Action("resume", lambda ref: app.first(choose(ref)))}))
