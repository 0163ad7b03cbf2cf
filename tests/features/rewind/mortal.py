"""A session in a real process that can be killed at a chosen moment."""

import asyncio
import sys
from contextlib import AsyncExitStack

from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import TextItem
from evener_tui.session.store.journal import journal_path, read_events
from tests.support.agent import Agent
from tests.support.files import write
from tests.support.program import speaking

# The real program, which sends itself SIGKILL at the Nth rename or removal in the project once a file says N.
MORTAL = """
import os, sys
from evener_tui.cli.main import main

def count(event, arguments):
    in_project = event in ("os.rename", "os.remove", "os.rmdir") and isinstance(arguments[0], bytes)
    in_project = in_project and "/.local/state/" not in os.path.realpath(f"/proc/self/fd/{arguments[-1]}")
    if in_project and arguments[0::2] != (b".evener-restoring",) and os.path.exists(fuse):
        left = os.path.getsize(fuse)
        os.truncate(fuse, left - 1) if left else (os.unlink(fuse), os.kill(os.getpid(), 9))

fuse = os.path.expanduser("~/fuse")
sys.addaudithook(count)
main(sys.argv[1:])
"""


class Mortal:
    """A session in a process that can be killed."""

    def __init__(self, project, stub, home, first=""):
        """`first` is Python that the process runs before the program."""
        self._program = (sys.executable, "-c", f"{first}\n{MORTAL}")
        self.script, self.ref, self._fuse = Agent(project, stub), "", home / "fuse"
        self._process = AsyncExitStack()

    async def start(self):
        await self._process.aclose()
        self.process, self.client = await self._process.enter_async_context(speaking("serve", program=self._program))
        method, params = wire.THREAD_START, wire.Start(str(self.script.project), self.script.options)
        if self.ref:
            method, params = wire.THREAD_RESUME, wire.Resume(options=self.script.options, ref=self.ref)
        self.ref = (await self.client.call(method, params)).thread.ref

    async def stop(self):
        await self._process.aclose()

    async def turn(self, *replies):
        self.script.replies(*replies, "done")
        await self.client.call(wire.TURN_START, wire.Input(self.ref, input=(TextItem("go"),)))
        await self.settle()

    async def settle(self):
        async with asyncio.timeout(60):  # for the turn only: a job may go on
            while (await self.client.call(wire.THREAD_READ, wire.Read(self.ref, limit=0))).thread.evener.status.busy:
                await asyncio.sleep(0.005)
        return (await self.client.call(wire.REWIND_LIST, wire.OnThread(self.ref))).points

    async def rewind(self, killed_at=None, while_dead=lambda: None, **choice):
        if killed_at is not None:
            write(self._fuse, "x" * killed_at)
        try:
            await self.client.call(wire.REWIND_START, wire.StartRewind(self.ref, choice=wire.RewindChoice(**choice)))
        except wire.WireError as error:
            if error.code != wire.UNREACHABLE:
                raise
            while_dead()
            await self.start()
        self._fuse.unlink(missing_ok=True)

    def of(self, kind):
        return [each for each in read_events(journal_path(wire.id_of(self.ref))) if isinstance(each, kind)]
