"""JSON-RPC 2.0 with the editor, one message a line, with requests in both directions."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from typing import Any, Literal

import msgspec

from evener_tui.appwire.transport.stream_server import read_line
from evener_tui.config.error_log import explain
from evener_tui.protocol import methods as wire
from evener_tui.text import printable

Json = dict[str, Any]
Handler = Callable[[str, Any], Awaitable[Json]]  # from a method and its params to its result

NOT_FOUND = -32002
_LAST_SECONDS = 20


class Rejected(Exception):
    """An error for the editor. AppWire's own codes are never passed on: in ACP, -32000 asks for a login."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class _Envelope(msgspec.Struct):
    jsonrpc: Literal["2.0"]
    id: int | str | msgspec.UnsetType | None = msgspec.UNSET
    method: str | None = None  # none in an answer
    params: Any = None
    result: Any = msgspec.UNSET
    error: Any = msgspec.UNSET


class EditorLink:
    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._ids = count(1)
        self._waiting: dict[object, asyncio.Future[Any]] = {}
        self._answering: set[asyncio.Task[None]] = set()

    async def serve(self, reader: asyncio.StreamReader, handler: Handler) -> None:
        """Until the input ends, which no message brings about. Requests begin in order, and run side by side."""
        with suppress(OSError):
            while (line := await read_line(reader)) != b"":
                if line is None or line.strip():
                    self._take(line, handler)
        if brief := [task for task in self._answering if task.get_name() != "session/prompt"]:
            await asyncio.wait(brief, timeout=_LAST_SECONDS)

    def notify(self, method: str, params: Json) -> None:
        self._send(method=method, params=params)

    async def request(self, method: str, params: Json) -> Any:
        """The result, or None for an error. Cancelling it withdraws the request."""
        request_id = next(self._ids)
        self._waiting[request_id] = asyncio.get_running_loop().create_future()
        self._send(id=request_id, method=method, params=params)
        try:
            return await self._waiting[request_id]
        except asyncio.CancelledError:
            self.notify("$/cancel_request", {"requestId": request_id})
            raise
        finally:
            del self._waiting[request_id]

    def _take(self, line: bytes | None, handler: Handler) -> None:
        if line is None:
            self._fail(None, wire.INVALID_REQUEST, f"The message is over the limit of {wire.MESSAGE_LIMIT >> 20} MiB.")
            return
        try:
            # Not msgspec's parser, which refuses half a surrogate pair: the error could then not name its request.
            message = msgspec.convert(json.loads(line), _Envelope)
        except msgspec.ValidationError as error:
            self._fail(None, wire.INVALID_REQUEST, f"Not a request: {error}.")
            return
        except (ValueError, RecursionError) as error:
            self._fail(None, wire.PARSE_ERROR, f"Not JSON: {error}.")
            return
        if message.method is not None:
            task = asyncio.create_task(self._answer(message.method, message, handler), name=message.method)
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)
        elif message.result is msgspec.UNSET and message.error is msgspec.UNSET:
            self._fail(message.id or None, wire.INVALID_REQUEST, "A request needs a `method`.")
        elif (waiting := self._waiting.get(message.id)) and not waiting.done():
            waiting.set_result(message.result or None)

    async def _answer(self, method: str, request: _Envelope, handler: Handler) -> None:
        try:
            result = await handler(method, {} if request.params is None else request.params)
        except Rejected as error:
            self._fail(request.id, error.code, str(error))
        except Exception as error:
            is_invalid = isinstance(error, wire.WireError) and error.code == wire.INVALID_PARAMS
            self._fail(request.id, wire.INVALID_PARAMS if is_invalid else wire.INTERNAL_ERROR, explain(error, method))
        else:
            self._send(id=request.id, result=result)

    def _fail(self, request_id: object, code: int, message: str) -> None:
        said = printable(message)  # some editors show only the details
        self._send(id=request_id, error={"code": code, "message": said, "data": {"details": said}})

    def _send(self, **message: object) -> None:
        answers_a_notification = message.get("id") is msgspec.UNSET
        if not (answers_a_notification or self._writer.is_closing()):
            self._writer.write(json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")).encode() + b"\n")
