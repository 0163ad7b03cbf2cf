"""A client of each kind of link, behind one face, so that a test cannot tell them apart."""

import asyncio
import json
from contextlib import AsyncExitStack, contextmanager, suppress

import psutil
import pytest

from evener_tui.appwire.server.connection import Connection, new_host
from evener_tui.appwire.transport import sockets
from evener_tui.appwire.transport.in_process import InProcess
from evener_tui.appwire.transport.stream_client import StreamClient
from evener_tui.client.follower import Follower
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import TextItem
from evener_tui.protocol.messages import TextDelta
from tests.support.program import speaking, started, until


@contextmanager
def refused(code, match=None):
    with pytest.raises(wire.WireError, match=match) as caught:
        yield
    assert caught.value.code == code, caught.value


class Client:
    """Follows one thread, as the TUI does."""

    def __init__(self):
        self.link = self.follower = None
        self.updates = []

    def hear(self, update):
        if self.follower:
            self.follower.take(update)

    async def call(self, method, params):
        return await asyncio.wait_for(self.link.call(method, params), 30)

    async def follow(self, method, params):
        thread = (await self.call(method, params)).thread
        self.ref, self.id = thread.ref, thread.id
        self.follower = Follower(self.link, thread, self.updates.append)
        await self.follower.catch_up()
        return self

    async def send(self, mutation_id, *items, method=wire.TURN_START):
        items = tuple(TextItem(item) if isinstance(item, str) else item for item in items)
        return await self.call(method, wire.Input(self.ref, mutation_id, items))

    def events(self, kind):
        return [event for event in self.follower.events if isinstance(event, kind)]

    def streamed(self):
        return "".join(live.text for update in self.updates for live in update.live if isinstance(live, TextDelta))

    async def finished(self, turns=1):
        await until(lambda: len(self.events(ev.TurnFinished)) >= turns and not self.follower.status.busy)

    async def question(self):
        return await until(lambda: self.follower.status.question)


class Raw:
    """Writes what no well-made client would."""

    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    async def exchange(self, line):
        self.writer.write(line + b"\n")
        while "method" in (answer := json.loads(await asyncio.wait_for(self.reader.readline(), 30))):
            pass
        return answer

    async def call(self, method, **params):
        return await self.exchange(json.dumps({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}).encode())


class Links(AsyncExitStack):
    def __init__(self, kind, project, options):
        super().__init__()
        self.kind, self.project, self.options = kind, project, options
        self._door = None

    async def connect(self):
        client = Client()
        if self.kind == "in_process":
            client.link = InProcess(client.hear)
            self.push_async_callback(asyncio.to_thread, client.link.finish, wait=False)
            self.push_async_callback(client.link.close)
        elif self.kind == "socket":
            client.link = StreamClient(*await self._socket(), client.hear, lambda: None)
            self.push_async_callback(client.link.close)
            await client.call(wire.INITIALIZE, wire.GREETING)
        else:
            client.hub, client.link = await self.enter_async_context(speaking("hub", client.hear))
            self.callback(kill_sessions, client.hub)
        return client

    async def start(self, options=None):
        return await (await self.connect()).follow(
            wire.THREAD_START, wire.Start(str(self.project), options or self.options)
        )

    async def attach(self, ref):
        return await (await self.connect()).follow(wire.THREAD_RESUME, wire.Resume(ref=ref))

    async def raw(self):
        if self.kind == "socket":
            raw = Raw(*await self._socket())
            self.callback(raw.writer.close)
            return raw
        hub = await self.enter_async_context(started("hub", "--stdio"))
        self.callback(kill_sessions, hub)
        return Raw(hub.stdout, hub.stdin)

    async def _socket(self):
        """That of an idle session, which keeps its process listening."""
        if self._door is None:
            self.host = new_host()
            self.push_async_callback(self.host.close)
            keeper = Connection(self.host, lambda update: None)
            self._door = (await keeper.call(wire.THREAD_START, wire.Start(str(self.project)))).thread.id
        return await sockets.connect(self._door)


def sessions_of(hub):
    return psutil.Process(hub.pid).children()


def kill_sessions(hub):
    with suppress(psutil.NoSuchProcess):
        for process in sessions_of(hub):
            process.kill()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
