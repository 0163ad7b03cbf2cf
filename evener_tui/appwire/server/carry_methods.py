"""The methods by which a laptop brings its parcels to this host."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from evener_tui.appwire.server.carry_store import CarryStore, locked_store
from evener_tui.appwire.server.handlers import Handlers
from evener_tui.appwire.server.hosted import Hosted
from evener_tui.extensions.carried import all_carried, carried_by
from evener_tui.protocol import methods as wire
from evener_tui.protocol.carry import digest_of_all
from evener_tui.session import opening
from evener_tui.session.instructions.resolution import InputRefused, resolve

CARRY_METHODS = Handlers[asyncio.Lock]()  # so that a call which the client gave up cannot overtake a later one
T = TypeVar("T")


async def _in_store(in_order: asyncio.Lock, laptop: str, work: Callable[[CarryStore], T]) -> T:
    def locked() -> T:
        with locked_store(laptop) as store:
            return work(store)

    async with in_order:
        return await asyncio.to_thread(locked)


@CARRY_METHODS.answers(wire.CARRY_COMPARE)
async def _compare(in_order: asyncio.Lock, params: wire.CompareParcels) -> wire.HeldParcels:
    def compare(store: CarryStore) -> wire.HeldParcels:
        if digest_of_all(digests := store.digests()) != params.digest:
            return wire.HeldParcels(digests)
        store.drop_incoming()
        return wire.HeldParcels(None)

    return await _in_store(in_order, params.laptop, compare)


@CARRY_METHODS.answers(wire.CARRY_UPDATE)
async def _update(in_order: asyncio.Lock, params: wire.UpdateParcels) -> wire.MissingFiles:
    missing = await _in_store(in_order, params.laptop, lambda store: store.update(params.parcels, params.removed))
    return wire.MissingFiles(missing)


@CARRY_METHODS.does(wire.CARRY_SEND)
async def _receive(in_order: asyncio.Lock, params: wire.SendPieces) -> None:
    await _in_store(in_order, params.laptop, lambda store: store.receive(params.pieces))


@CARRY_METHODS.does(wire.CARRY_DELETE)
async def _delete(in_order: asyncio.Lock, params: wire.FromLaptop) -> None:
    await _in_store(in_order, params.laptop, CarryStore.delete)


async def use_carried(hosted: Hosted, params: wire.UseCarried) -> wire.Lines:
    """The laptop that spoke last ranks highest, and no other loses its place."""
    runtime, folder = hosted.runtime, (await asyncio.to_thread(carried_by, params.laptop)).folder
    laptops = tuple(each for each in runtime.config.options.carried if each != params.laptop)
    laptops = (*laptops, params.laptop) if params.used else laptops
    if await asyncio.to_thread(all_carried, laptops) != runtime.config.environment.catalog.carried:
        await opening.set_carried(runtime, laptops)
    others = []
    for name, items in params.selections.items():
        with suppress(InputRefused):  # the input will be refused too, with the reason
            wanted = resolve(items, runtime.config.environment.catalog)
            paths = [Path(skill.source.path) for skill, _ in wanted.skills.values() if skill]
            paths += [use.command.path for use in wanted.commands.values()]
            if not all(path.is_relative_to(folder) for path in paths):
                others.append(name)
    return wire.Lines(tuple(others))
