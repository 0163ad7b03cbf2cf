"""Serving AppWire as JSON-RPC 2.0, one message a line."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from evener_tui.protocol import methods as wire
from evener_tui.protocol.events import ModeChosen
from evener_tui.protocol.reports import PlanQuestion, Status
from evener_tui.text import printable

_CANNOT_SHOW_AUTO = "This session uses the auto mode, which this client is too old to show. Upgrade the client."
# A client this far behind is dropped. It can resume and read on; the turn never waits for it.
_BACKLOG_LIMIT = 4 * wire.MESSAGE_LIMIT
_GOODBYE_SECONDS = 2

Id = int | str | None


class _RpcRequest(msgspec.Struct):
    method: Any = None
    id: Id | msgspec.UnsetType = msgspec.UNSET
    params: Any = None
    jsonrpc: Any = "2.0"


async def serve(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, connect: Callable[[wire.Listener], wire.Client]
) -> None:
    """Answers requests in order until the input ends. No message, however bad, ends it sooner."""
    peer = _Peer(writer, connect)
    try:
        with suppress(OSError):
            while (line := await read_line(reader)) != b"":
                await peer.take(line)
        await asyncio.gather(*peer.slow_calls)
    finally:
        for call in peer.slow_calls:
            call.cancel()
        await peer.client.close()
        writer.close()
        with suppress(OSError):
            await asyncio.wait_for(writer.wait_closed(), _GOODBYE_SECONDS)


async def read_line(reader: asyncio.StreamReader) -> bytes | None:
    """The next line; `None` for one that was too long, which is skipped in bounded memory."""
    too_long = False
    while True:
        try:
            line = await reader.readuntil()
        except asyncio.IncompleteReadError as end:
            line = end.partial
        except asyncio.LimitOverrunError as overrun:
            too_long = True
            await reader.readexactly(overrun.consumed)
            continue
        return None if too_long else line


def _mentions_auto(message: object) -> bool:
    status = message.thread.evener.status if isinstance(message, wire.Opened) else getattr(message, "status", None)
    modes = [each.mode for each in getattr(message, "events", ()) if isinstance(each, ModeChosen)]
    if isinstance(status, Status):
        modes += [status.permissions, *(status.question.modes if isinstance(status.question, PlanQuestion) else ())]
    return "auto" in modes


class _Peer:
    def __init__(self, writer: asyncio.StreamWriter, connect: Callable[[wire.Listener], wire.Client]) -> None:
        self._writer = writer
        self._greeted = self._knows_auto = False
        self.client = connect(self._update)
        self.slow_calls: set[asyncio.Task[None]] = set()

    async def take(self, line: bytes | None) -> None:
        if line is not None and not line.strip():
            return
        request = _RpcRequest(id=None)
        try:
            request = _decoded(line)
            if request.id is msgspec.UNSET and isinstance(request.method, str):
                return  # a notification: there are none to act on, and JSON-RPC forbids an answer
            method, params = self._checked(request)
        except wire.WireError as error:
            self._fail(request, error)
            return
        if method.slow:
            task = asyncio.create_task(self._answer(request, method, params))
            self.slow_calls.add(task)
            task.add_done_callback(self.slow_calls.discard)
        else:
            await self._answer(request, method, params)

    def _checked(self, request: _RpcRequest) -> tuple[wire.Method[Any, Any], Any]:
        if request.jsonrpc != "2.0" or not isinstance(request.method, str):
            raise wire.WireError(wire.INVALID_REQUEST, 'A request needs "jsonrpc": "2.0" and a `method`.')
        method = wire.METHODS.get(request.method)
        if method is None:
            raise wire.WireError(wire.METHOD_NOT_FOUND, f"There is no method {request.method[:100]}.")
        if not self._greeted and method is not wire.INITIALIZE:
            raise wire.WireError(wire.INVALID_REQUEST, "Send `initialize` first.")
        try:
            params = msgspec.convert({} if request.params is None else request.params, method.params)
        except msgspec.ValidationError as error:
            raise wire.WireError(wire.INVALID_PARAMS, f"Invalid params: {error}.") from None
        if isinstance(params, wire.Greeting):
            if params.protocol_version < wire.PROTOCOL_VERSION:
                message = f"Protocol {params.protocol_version} is no longer served. Upgrade the client to speak "
                raise wire.WireError(wire.INVALID_PARAMS, f"{message}protocol {wire.PROTOCOL_VERSION}.")
            self._greeted, self._knows_auto = True, params.knows_auto
        elif isinstance(params, wire.Target) and params.options.permissions == "auto":
            self._knows_auto = True
        elif isinstance(params, wire.Start | wire.Resume):
            self._knows_auto |= params.prefers_auto
        return method, params

    async def _answer(self, request: _RpcRequest, method: wire.Method[Any, Any], params: Any) -> None:
        try:
            result = await self.client.call(method, params)
            if not self._knows_auto and _mentions_auto(result):
                raise wire.WireError(wire.FAILED, _CANNOT_SHOW_AUTO)
            self._send(id=request.id, result=result)
        except wire.WireError as error:
            self._fail(request, error)
        except UnicodeEncodeError as error:
            self._fail(request, wire.WireError(wire.FAILED, f"A name is not UTF-8: {error.object[:200]}. Rename it."))

    def _update(self, update: wire.Update) -> None:
        if not self._knows_auto and _mentions_auto(update):
            update = wire.Update(update.ref, update.serial, lost=True)  # it resumes, and is told why it cannot
        self._send(method=wire.UPDATE, params=update)

    def _fail(self, request: _RpcRequest, error: wire.WireError) -> None:
        data = {"data": {"retryable": True}} if error.code == wire.NOT_SAVED else {}
        request_id = None if request.id is msgspec.UNSET else request.id
        self._send(id=request_id, error={"code": error.code, "message": printable(str(error)), **data})

    def _send(self, **message: object) -> None:
        transport = self._writer.transport
        if transport.get_write_buffer_size() > _BACKLOG_LIMIT:
            transport.abort()
        elif not transport.is_closing():
            self._writer.write(msgspec.json.encode({"jsonrpc": "2.0", **message}) + b"\n")


def _decoded(line: bytes | None) -> _RpcRequest:
    if line is None:
        raise wire.WireError(wire.INVALID_REQUEST, f"The message is over the limit of {wire.MESSAGE_LIMIT >> 20} MiB.")
    try:
        return msgspec.json.decode(line, type=_RpcRequest)
    except msgspec.ValidationError as error:
        raise wire.WireError(wire.INVALID_REQUEST, f"Not a request: {error}.") from None
    except (ValueError, RecursionError) as error:
        raise wire.WireError(wire.PARSE_ERROR, f"Not JSON: {error}.") from None
