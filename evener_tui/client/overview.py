"""The tasks of every host, as one list that keeps itself up to date."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from evener_tui import __version__
from evener_tui.client.links import Links
from evener_tui.config.folders import config_folder
from evener_tui.config.launch_file import read_launch_file
from evener_tui.protocol import methods as wire
from evener_tui.protocol.tasks import TaskList, TaskRow

ANSWER_SECONDS = 20.0
_RETRY_SECONDS = (0.5, 2.0, 4.0, 8.0, 15.0, 30.0)
# ssh may put a name into a ProxyCommand, which a shell runs.
_SSH_TARGET = re.compile(r"\w[\w.@:/+-]{0,254}", re.ASCII)
_RANKS = {"waiting": 0, "working": 1}


class PlacedTask(NamedTuple):
    host: str  # empty for this machine
    task: TaskRow


class HostTrouble(NamedTuple):
    host: str
    state: str  # `connecting` or `down`
    reason: str = ""  # with what to do


def configured_hosts() -> tuple[str, ...]:
    """From the user's own settings only: a project must not make us connect anywhere. It blocks."""
    return read_launch_file(config_folder() / "launch.toml")[0].hosts


class Overview:
    def __init__(self, links: Links, changed: Callable[[], object]) -> None:
        self._links, self._changed = links, changed
        self._hosts: dict[str, _HostTasks] = {}

    def ask(self, host: str, *, watch: bool) -> asyncio.Event:
        """Asks that host now, in the background. The event is set once it has answered or failed."""
        if host not in self._hosts:
            self._hosts[host] = _HostTasks(self._links, host, watch, self._changed)
        return self._hosts[host].ask()

    def tasks(self) -> list[PlacedTask]:
        """Those that wait, those that work, then the rest by recency. Rows that are busy do not change places."""

        def order(placed: PlacedTask) -> tuple[int, float]:
            task = placed.task
            return (_RANKS[task.state], task.created) if task.state in _RANKS else (len(_RANKS), -task.updated)

        everywhere = (PlacedTask(host, task) for host, each in self._hosts.items() for task in each.rows.values())
        return sorted(everywhere, key=order)

    def troubles(self) -> list[HostTrouble]:
        return [each.trouble for each in self._hosts.values() if each.trouble]

    def has_list_of(self, host: str) -> bool:
        return host in self._hosts and self._hosts[host].trouble is None

    def waiting(self, but: tuple[str, str]) -> int:
        """How many live tasks wait, apart from the one with that host and id."""
        return sum(
            task.live and task.state == "waiting" and (host, task.id) != but
            for host, each in self._hosts.items()
            for task in each.rows.values()
        )

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._hosts.values()))


class _HostTasks:
    def __init__(self, links: Links, host: str, watch: bool, changed: Callable[[], object]) -> None:
        self.rows: dict[str, TaskRow] = {}
        self.trouble: HostTrouble | None = HostTrouble(host, "connecting")
        self._links, self._host, self._watch, self._changed = links, host, watch, changed
        self._updates: asyncio.Queue[TaskList | None] = asyncio.Queue()  # none: the link has dropped
        self._asked, self._answered = asyncio.Event(), asyncio.Event()
        self._following = asyncio.create_task(self._follow())
        links.followers.append((host, self._hear))

    def ask(self) -> asyncio.Event:
        if self.trouble and self._answered.is_set():
            self.trouble = HostTrouble(self._host, "connecting")
            self._answered.clear()
            self._asked.set()
        return self._answered

    async def close(self) -> None:
        self._following.cancel()
        await asyncio.wait([self._following])

    def _hear(self, update: wire.Update | None) -> None:
        if update is None:
            self._updates.put_nowait(None)
        elif update.tasks:
            self._updates.put_nowait(update.tasks)

    async def _follow(self) -> None:
        """Only a host that has answered is redialled unasked: failed logins can get an address banned."""
        pauses: list[float] = []
        while True:
            try:
                self._take(await self._list())
                while changes := await self._updates.get():
                    self._take(changes)
                reason, pauses = "The link dropped. Its tasks go on.", list(_RETRY_SECONDS)
            except wire.WireError as error:
                reason = str(error)
                if error.code != wire.UNREACHABLE or "Permission denied" in reason:
                    pauses = []
            self.rows, self.trouble = {}, HostTrouble(self._host, "down", reason)
            self._asked.clear()
            self._answered.set()
            self._changed()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._asked.wait(), pauses[0] if pauses else None)
            pauses = pauses[1:] or pauses

    async def _list(self) -> TaskList:
        host = self._host
        if host and not _SSH_TARGET.fullmatch(host):
            advice = "In `hosts`, write a name, user@name, or an alias from ~/.ssh/config."
            raise wire.WireError(wire.FAILED, f"This is not an ssh target. {advice}")
        self._updates = asyncio.Queue()  # what comes from here on may overtake the answer, and is applied after it
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                return await self._links.to(host).call(wire.TASK_LIST, wire.ListTasks(self._watch))
        except TimeoutError:
            advice = f" Check that `ssh {host} evener-tui tasks` works." if host else ""
            raise wire.WireError(wire.UNREACHABLE, f"It did not answer in time.{advice}") from None
        except wire.WireError as error:
            if error.code != wire.METHOD_NOT_FOUND:
                raise
            message = f"The evener-tui on {host} is too old to list its tasks. Upgrade it to {__version__}."
            raise wire.WireError(wire.FAILED, message) from None

    def _take(self, changes: TaskList) -> None:
        self.rows.update((each.id, each) for each in changes.tasks)
        for task_id in changes.gone:
            self.rows.pop(task_id, None)
        self.trouble = None
        self._answered.set()
        self._changed()
