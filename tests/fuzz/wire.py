"""No lines end a connection or cause an internal error, and the session still answers after them."""

import asyncio
import json
import shutil
import socket
from pathlib import Path

from evener_tui.appwire.server.connection import Connection, new_host
from evener_tui.appwire.transport import stream_server
from evener_tui.config.options import Options
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.session.store.journal import sessions_folder


def request(method, **params):
    return json.dumps({"id": 1, "method": method, "params": {"ref": "REF", **params}}).encode() + b"\n"


TEXT = {"type": "text", "text": "/root-cause a", "mentions": [{"kind": "skill", "name": "root-cause", "offset": 0}]}
SEEDS = [
    request("turn/start", clientMutationId="a", input=[TEXT, {"type": "skill", "name": "root-cause"}])
    + request(
        "turn/queue", clientMutationId="b", input=[{"type": "image", "mediaType": "image/gif", "data": "R0lGODlh"}]
    )
    + request("turn/promoteQueued", inputId="b")
    + request("thread/compact/start", reloadSkills=["root-cause"], note="n", pinned=["x"])
    + request("turn/interrupt"),
    request("turn/drainAsSteer", input=[{"type": "command", "name": "c"}]) + request("thread/read", cursor=1, limit=2),
    request("thread/answer", questionId="q", answer={"type": "approval", "decision": "once"})
    + request("thread/skill/read", name="root-cause")
    + request("thread/context/read", withRequest=True),
    b'[]\n{"id": null}\n{"method": "x"}\n\xff\n{"id": 1e999, "method": "initialize"}',
]


class Confined(Connection):
    """Fuzzed text must never name a server or a file, so only the methods on one `preview` session go through."""

    async def call(self, method, params):
        if method is wire.INITIALIZE or (isinstance(params, wire.OnThread) and method is not wire.MODEL_SET):
            return await super().call(method, params)
        raise wire.WireError(wire.FAILED, "Not fuzzed.")


async def converse(data):
    host, updates = new_host(), []
    start = wire.Start(str(Path.home()), Options("preview"))
    ref = (await Connection(host, updates.append).call(wire.THREAD_START, start)).thread.ref
    ours, theirs = socket.socketpair()
    streams = await asyncio.open_unix_connection(sock=theirs, limit=wire.MESSAGE_LIMIT)
    serving = asyncio.create_task(stream_server.serve(*streams, lambda listener: Confined(host, listener)))
    reader, writer = await asyncio.open_unix_connection(sock=ours)
    lines = request("initialize") + data + b"\n" + request("thread/read", limit=0)
    writer.write(lines.replace(b"REF", ref.encode()))
    writer.write_eof()
    answers = [message for message in map(json.loads, (await reader.read()).splitlines()) if "id" in message]
    writer.close()
    await serving
    await host.close()
    assert answers[-1]["result"]["thread"]["live"]
    assert not [answer for answer in answers if answer.get("error", {}).get("code") == wire.INTERNAL_ERROR]
    assert not [live for update in updates for live in update.live if isinstance(live, ev.Notice)]


def check(data):
    asyncio.run(converse(data))
    shutil.rmtree(sessions_folder(), ignore_errors=True)
