"""The plugin store, for clients. Each method is one transaction, so no lock is held while a user reads a review."""

from __future__ import annotations

import asyncio
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, TypeVar

from evener_tui.appwire.server.handlers import Handlers
from evener_tui.appwire.server.plugin_pruning import prune
from evener_tui.config.keys import secret_variables
from evener_tui.extensions.plugins import marketplaces, offers, plugins
from evener_tui.extensions.plugins.actions import change_store
from evener_tui.extensions.plugins.git import StoreGit
from evener_tui.extensions.plugins.review import review
from evener_tui.extensions.plugins.transaction import StoreTransaction, transaction
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.plugins import PluginList, PluginReview
from evener_tui.providers.tokens import estimate
from evener_tui.session.session import Conflict

T = TypeVar("T")


class _Operation:
    """Work in a thread. Cancelling it kills its git, which is where it can take long."""

    def __init__(self) -> None:
        self.steps: list[str] = []
        self.counter = ""  # git's latest
        self._group: int | None = None
        self._cancelled = False

    def cancel(self) -> None:
        self._cancelled = True
        if group := self._group:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)

    def run(self, work: Callable[[StoreTransaction, StoreGit], T]) -> T:
        git = StoreGit(secret_variables(), self.steps.append, self._count, watch=self._watch)
        try:
            with transaction(_busy) as current:
                return work(current, git)
        except OSError as error:
            raise Problem(f"The plugin store could not be changed: {error}.") from None

    def _count(self, line: str) -> None:
        self.counter = line

    def _watch(self, group: int | None) -> None:
        self._group = group
        if self._cancelled:
            self.cancel()
            raise Problem("It was cancelled.")


def _busy(_: str) -> NoReturn:
    raise Conflict("Another plugin command is at work, or waits for an answer. Try again when it has ended.")


Operations = dict[str, _Operation]  # one connection's, by the id that its client gave each
PLUGIN_METHODS = Handlers[Operations]()


async def _perform(running: Operations, operation_id: str, work: Callable[[StoreTransaction, StoreGit], T]) -> T:
    operation = running[operation_id] = _Operation()
    try:
        return await asyncio.to_thread(operation.run, work)
    finally:
        operation.cancel()  # if the client has gone
        running.pop(operation_id, None)


@PLUGIN_METHODS.answers(wire.PLUGIN_LIST)
async def _list(_: Operations, __: wire.Nothing) -> PluginList:
    return await asyncio.to_thread(offers.plugin_list)


@PLUGIN_METHODS.answers(wire.PLUGIN_PROGRESS)
async def _progress(running: Operations, params: wire.Progress) -> wire.Lines:
    operation = running.get(params.operation_id) or _Operation()
    if params.cancel:
        operation.cancel()
    return wire.Lines((*operation.steps, *filter(None, [operation.counter])))


@PLUGIN_METHODS.answers(wire.PLUGIN_REVIEW)
async def _review(running: Operations, params: wire.ReviewPlugin) -> PluginReview:
    def staged(current: StoreTransaction, git: StoreGit) -> PluginReview:
        key = offers.offered_key(params.name) if params.of == "offer" else plugins.installed_key(params.name)
        if params.of == "upgrade":
            marketplaces.refresh_marketplace(current, git, key.partition("@")[2])
        return review(plugins.stage(current, git, key), estimate)

    if params.of == "installed":
        return await asyncio.to_thread(
            lambda: review(plugins.as_installed(plugins.installed_key(params.name)), estimate)
        )
    return await _perform(running, params.operation_id, staged)


@PLUGIN_METHODS.answers(wire.PLUGIN_CHANGE)
async def _change(running: Operations, params: wire.ChangePlugins) -> wire.Lines:
    def require_digest(candidate: plugins.Candidate) -> None:
        if candidate.digest != params.digest:
            raise Conflict(f"{candidate.key} has changed since it was shown, so it was not installed. Look again.")

    def change(current: StoreTransaction, git: StoreGit) -> wire.Lines:
        done = change_store(current, git, params, require_digest)
        prune(current)
        return wire.Lines((done.message,))

    return await _perform(running, params.operation_id, change)
