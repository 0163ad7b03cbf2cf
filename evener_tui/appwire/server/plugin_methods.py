"""The plugin store, for clients. Each method is one transaction, so no lock is held while a user reads a review."""

from __future__ import annotations

import asyncio

from evener_tui.appwire.server.handlers import Handlers
from evener_tui.appwire.server.plugin_pruning import prune
from evener_tui.appwire.server.store_operations import Operations, StoreOperation, StoreWork, T, perform
from evener_tui.config.folders import plugin_store
from evener_tui.extensions.plugins import marketplaces, offers, plugins
from evener_tui.extensions.plugins.actions import change_store
from evener_tui.extensions.plugins.git import StoreGit
from evener_tui.extensions.plugins.review import review
from evener_tui.extensions.plugins.transaction import StoreTransaction
from evener_tui.protocol import methods as wire
from evener_tui.protocol.plugins import PluginList, PluginReview
from evener_tui.providers.tokens import estimate
from evener_tui.session.session import Conflict

PLUGIN_METHODS = Handlers[Operations]()


async def _perform(running: Operations, operation_id: str, work: StoreWork[T]) -> T:
    return await perform(running, operation_id, "plugin", plugin_store(), work)


@PLUGIN_METHODS.answers(wire.PLUGIN_LIST)
async def _list(_: Operations, __: wire.Nothing) -> PluginList:
    return await asyncio.to_thread(offers.plugin_list)


@PLUGIN_METHODS.answers(wire.PLUGIN_PROGRESS)
async def _progress(running: Operations, params: wire.Progress) -> wire.Lines:
    operation = running.get(params.operation_id) or StoreOperation()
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
