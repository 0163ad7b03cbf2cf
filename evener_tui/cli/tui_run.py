"""Running the TUI: building the App, showing it, and what is said and done after it."""

from __future__ import annotations

import argparse
import asyncio
import shlex
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from evener_tui.cli.output import say
from evener_tui.client.links import Links
from evener_tui.config.choices import load_choices
from evener_tui.config.folders import config_folder
from evener_tui.config.launch_file import read_launch_file
from evener_tui.config.looks import DETAIL_LEVELS, THEMES
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.jobs import UNATTENDED_SECONDS
from evener_tui.terminal.head_start import HeadStart
from evener_tui.text import counted
from evener_tui.ui.app import EvenerApp


def run_tui(arguments: argparse.Namespace, head_start: HeadStart | None) -> int:
    app = build_app(arguments, head_start=head_start)
    with asyncio.Runner() as runner:
        runner.run(_show(app, arguments))
        runner.get_loop().remove_signal_handler(signal.SIGHUP)
        signal.signal(signal.SIGHUP, lambda *_: None)  # the turn goes on; tools do not inherit a handler
    runtime = app.links.local
    if app.ending != "hung_up":
        with suppress(OSError):
            _say_goodbye(app)
    if arguments.shell_job and runtime.has_work and app.ending in ("quit", "detached"):
        arguments.shell_job.let_go()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        runtime.finish(wait=app.ending != "terminated")
    if app.refusal:
        raise app.refusal
    return app.return_code or 0


def build_app(
    arguments: argparse.Namespace, clock: Callable[[], float] = time.monotonic, head_start: HeadStart | None = None
) -> EvenerApp:
    detail, theme, frame_writer = arguments.detail, arguments.theme, True
    with suppress(Problem):  # the session reads the same files, and reports them where there is room to
        frame_writer = read_launch_file(config_folder() / "launch.toml")[0].terminal.frame_writer
    with suppress(Problem):
        choices = load_choices()
        detail, theme = detail or choices.detail, theme or choices.theme
    kind = wire.Fork if arguments.fork else wire.Resume
    stored = kind(arguments.cwd, arguments.options, arguments.ref or "", moved=arguments.moved)
    target = wire.Target(arguments.cwd, arguments.options) if arguments.ref is None else stored
    detail, theme = detail if detail in DETAIL_LEVELS else "tools", theme if theme in THEMES else THEMES[0]
    app = EvenerApp(Links(), arguments.host or "", target, detail, theme, clock, head_start)
    app.uses_frame_writer, app.prompt = frame_writer, arguments.prompt or ""
    if arguments.carry:
        app.links.carries_to.add(arguments.host)
    app.lifetime.undecided = stored if arguments.lists_sessions else None
    return app


async def _show(app: EvenerApp, arguments: argparse.Namespace) -> None:
    if arguments.host:
        from evener_tui.appwire.transport.ssh import Remote

        remote = app.links.to(arguments.host)
        assert isinstance(remote, Remote)
        await remote.connect(may_prompt=True)
    await app.run_async(mouse=not arguments.no_mouse)


def _say_goodbye(app: EvenerApp) -> None:
    conversation = app.current.last_session
    if app.lifetime.unsaved.strip():
        say(f"This draft could not be saved:\n{app.lifetime.unsaved}")
    for command, was_busy in app.switcher.left_busy.items():
        if was_busy and command != conversation.resume_command:
            say(f"A session that you left was still working: {command}")
    survives = app.ending != "terminated" or conversation.host
    if stopped := conversation.jobs_stopped + (0 if survives else len(conversation.jobs)):
        say(f"Stopped {counted(stopped, 'job')}.")
    if conversation.jobs and survives:
        limit = f"Idle and unattended, the session keeps jobs for {UNATTENDED_SECONDS // 60} minutes."
        say(f"{counted(len(conversation.jobs), 'job')} left running. {limit}")
    if conversation.saved_id or conversation.jobs:
        running = (conversation.busy or conversation.jobs) and survives
        lead = "The session goes on. Attach to it with:" if running else "Resume this session with:"
        say(f"{lead} {conversation.resume_command}")
        if conversation.follower and (worktree := conversation.follower.thread.worktree):
            words = ["evener-tui", "worktree", "apply", worktree]
            if conversation.host:
                words += ["--host", conversation.host, "--dir", conversation.checkout]
            say(f"Bring its changes into the checkout with: {shlex.join(words)}")
    print(end="", flush=True)  # before the fork that lets a turn go on
