"""Keeping a host's copies, and one session's use of them, up to date. Any client can use it."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from evener_tui import __version__
from evener_tui.client.carry.answers import load_answers, name_laptop, remember_answer
from evener_tui.client.carry.packing import Belonging, find_belongings, pack, summary
from evener_tui.client.carry.transfer import SMALL, Transfer
from evener_tui.config.error_log import explain
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.carry import digest_of_all
from evener_tui.protocol.catalog import CommandInfo, SkillInfo
from evener_tui.protocol.events import Notice
from evener_tui.protocol.items import CommandItem, Items, SkillItem, TextItem, text_of
from evener_tui.text import listed


class Courier:
    """Until the user has agreed, it makes no call at all.

    A client with no screen sets `ref`, awaits `bring()` once and `bring(items)` before each input, and shows `notices`.
    `changed` is called when `notices`, `waiting_for` or the result of `with_mine` may have changed.
    """

    def __init__(
        self, client: wire.Client, host: str, changed: Callable[[], None] = lambda: None, *, for_this_run: bool = False
    ) -> None:
        self.ref = ""  # the session, once there is one
        self.laptop = ""  # empty if this machine has never carried anything
        self.is_on = False
        self.waiting_for = ""  # what `bring` is sending
        self._client, self._host, self._changed, self._for_this_run = client, host, changed, for_this_run
        self._mine: list[Belonging] = []
        self._were_packed: set[str] = set()  # the names that a menu may have offered as this machine's
        self._notices: dict[str, Notice] = {}
        self._settled: object = None  # the session and the digest for which nothing is left to do
        self._task: asyncio.Task[None] | None = None
        self._awaited = asyncio.Lock()

    @property
    def notices(self) -> list[Notice]:
        return [*self._notices.values(), *_left_behind(self._mine)]

    def with_mine(self, setup: wire.Setup) -> wire.Setup:
        """With the notices, and with the skills and commands that are still on their way."""
        inventory, machine, notices = setup.diagnostics, self.laptop.partition("-")[2], self.notices
        there: set[tuple[type, str]] = {(SkillInfo, each.name) for each in inventory.skills}
        there.update((CommandInfo, each.name) for each in inventory.commands)
        infos = [each.info for each in self._mine if each.info and not each.stays_because]
        coming = [replace(each, machine=machine) for each in infos if (type(each), each.name) not in there]
        skills = (*inventory.skills, *(each for each in coming if isinstance(each, SkillInfo)))
        commands = (*inventory.commands, *(each for each in coming if isinstance(each, CommandInfo)))
        if not self.is_on and self.laptop in setup.options.carried:
            said = f"This session has copies from {machine} that are no longer kept up to date. /carry changes that."
            notices.append(Notice("carry_off", said))
        inventory = replace(inventory, skills=skills, commands=commands)
        return replace(setup, diagnostics=inventory, notices=(*setup.notices, *notices))

    def start(self, ref: str) -> None:
        """Brings everything, while nothing waits for it."""
        self.ref = ref
        if not self._awaited.locked():
            self.stop()
            self._task = asyncio.create_task(self._in_background())

    def stop(self) -> None:
        if self._task:
            self._task.cancel()

    async def bring(self, items: Items | None = None, *, to_session: bool = True) -> None:
        """Returns once the host has all that this input needs or, with none, everything. The rest follows by itself.

        Raises `Problem` if something of the user's that it selects cannot be had as it is here, or after `stop`.
        """
        async with self._awaited:
            self.stop()
            task = self._task = asyncio.create_task(self._bring(items, self.ref if to_session else "", is_awaited=True))
            try:
                await asyncio.wait([task])
            finally:
                task.cancel()
                self.waiting_for = ""
                self._changed()
        if self.is_on and not self._settled and to_session:
            self.start(self.ref)
        if task.cancelled():
            raise Problem("You stopped waiting, so the message was not sent.")
        task.result()

    async def answer(self, *, carries: bool, deletes: bool = False) -> None:
        """Remembers it for this host. `deletes` also removes the copies there, for every session."""
        self.stop()
        self._for_this_run, self._settled, self._notices = False, None, {}
        await asyncio.to_thread(remember_answer, self._host, carries=carries)
        try:
            if deletes:
                await self._client.call(wire.CARRY_DELETE, wire.FromLaptop(self.laptop))
                if self.ref:
                    await self._client.call(wire.CARRY_USE, wire.UseCarried(self.ref, self.laptop, used=False))
        finally:
            self.start(self.ref)

    async def _in_background(self) -> None:
        with suppress(Problem):  # the link is down, and its return starts this again
            await self._bring(None, self.ref, is_awaited=False)

    async def _bring(self, items: Items | None, ref: str, *, is_awaited: bool) -> None:
        selections = _selections(items or ())
        others: tuple[str, ...] = ()
        try:
            if await self._look():
                others = await self._update(ref, None if items is None else selections, is_awaited)
            self._notices.pop("failure", None)
        except Exception as error:
            code = error.code if isinstance(error, wire.WireError) else None
            if code == wire.UNREACHABLE:
                raise
            why = explain(error, "carrying")
            if code == wire.METHOD_NOT_FOUND:
                why = f"Its evener-tui, or this session's, is too old for that. Upgrade it to {__version__}."
            said = f"Your skills and instructions were not carried to {self._host}. {why}"
            if not selections.keys().isdisjoint({*self._were_packed, *(each.name for each in self._mine)}):
                raise Problem(f"{said} The message was not sent.") from None
            self._notices["failure"] = Notice("carry_failed", said)
        finally:
            self._changed()
        for name in selections:
            self._require_as_here(name, is_others=name in others)

    async def _look(self) -> bool:
        """Whether to carry. The answer is read each time, since another terminal may have withdrawn it."""
        answers = await asyncio.to_thread(load_answers)
        self.laptop, self.is_on = answers.laptop, self._for_this_run or answers.hosts.get(self._host, False)
        if self.is_on:
            self.laptop = self.laptop or await asyncio.to_thread(name_laptop)
            self._mine = await asyncio.to_thread(pack)
            self._were_packed.update(each.name for each in self._mine if each.info and not each.stays_because)
            self._changed()
            return True
        self._mine, self._were_packed = [], set()
        if self._host not in answers.hosts and "offer" not in self._notices:
            found = [each for each in await asyncio.to_thread(find_belongings) if not each.stays_because]
            if found:
                said = f"/carry brings your own to {self._host}: {summary(found)}."
                self._notices["offer"] = Notice("carry_offer", said, "info")
        return False

    async def _update(self, ref: str, selections: dict[str, Items] | None, is_awaited: bool) -> tuple[str, ...]:
        """Gives the selected names that mean something else than this machine's in that session."""
        packed = {each.place: each for each in self._mine if not each.stays_because}
        digests = {place: each.parcel.digest for place, each in packed.items()}
        goal = (ref, digest_of_all(digests))
        if selections == {} and goal == self._settled:
            return ()
        self._settled = None
        held = (await self._client.call(wire.CARRY_COMPARE, wire.CompareParcels(self.laptop, goal[1]))).digests
        held = digests if held is None else held
        if removed := tuple(held.keys() - packed.keys()):
            await self._client.call(wire.CARRY_UPDATE, wire.UpdateParcels(self.laptop, removed=removed))
        now = stale = [each for place, each in packed.items() if held.get(place) != digests[place]]
        if selections is not None and sum(each.parcel.size for each in stale) > SMALL:
            now = [each for each in stale if each.info is None or each.name in selections]
        if now and is_awaited:
            selected = [each.label for each in now if each.name in (selections or ())]
            self.waiting_for = listed(selected, 2) or "your files"
            self._changed()
        await Transfer(self._client, self.laptop).send(now)
        others: tuple[str, ...] = ()
        if ref:
            using = wire.UseCarried(ref, self.laptop, selections or {})
            others = (await self._client.call(wire.CARRY_USE, using)).lines
        self._settled = goal if len(now) == len(stale) else None
        return others

    def _require_as_here(self, name: str, *, is_others: bool) -> None:
        """A name never comes to mean another skill or command without the user being told."""
        mine = [each for each in self._mine if each.info and each.name == name]
        is_there = any(not each.stays_because for each in mine)
        if not is_there and (name in self._were_packed or (mine and not is_others)):
            self._were_packed.discard(name)
            why = mine[0].stays_because if mine else "It is no longer on this machine."
            instead = f" Sending it again takes the /{name} that {self._host} has." if is_others else ""
            raise Problem(f"Your /{name} is not on {self._host}, so the message was not sent. {why}{instead}")
        if mine and is_others:
            said = f"/{name} is the one that {self._host} has, and not yours from this machine. Rename one to use both."
            self._notices[f"/{name}"] = Notice("carry_hidden", said)
            self._changed()


def _selections(items: Items) -> dict[str, Items]:
    """By name, the items that ask for it. A typed `/name` loses its arguments."""
    found: dict[str, Items] = {}
    for item in items:
        if isinstance(item, SkillItem | CommandItem):
            found[item.name] = (*found.get(item.name, ()), item)
    if typed := re.match(r"/(\S{1,200})(?!\S)", text_of(items)):
        found.setdefault(typed[1], (TextItem(typed[0]),))
    return found


def _left_behind(mine: list[Belonging]) -> list[Notice]:
    names = [each.label for each in mine if each.stays_because and not each.is_off]
    names += [f"{name} of {each.label}" for each in mine if not each.stays_because for name in each.left_out]
    return [Notice("not_carried", f"Not carried: {listed(names, 3)}. /carry says why.")] if names else []
