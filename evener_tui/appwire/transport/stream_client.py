"""Calling AppWire over a stream: a session's socket, or the pipes of a hub."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from itertools import count

import msgspec

from evener_tui.appwire.transport.versions import decode
from evener_tui.protocol import methods as wire
from evener_tui.protocol.methods import P, R


class _Error(msgspec.Struct):
    code: int
    message: str = ""


class _Incoming(msgspec.Struct):
    id: int | None = None
    method: str = ""
    params: msgspec.Raw = msgspec.Raw(b"null")
    result: msgspec.Raw = msgspec.Raw(b"null")
    error: _Error | None = None


class StreamClient:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        listener: wire.Listener,
        lost: Callable[[], None],
    ) -> None:
        self._writer = writer
        self._listener = listener
        self._lost = lost
        self._ids = count(1)
        self._waiting: dict[int | None, asyncio.Future[_Incoming | None]] = {}
        self._reading = asyncio.create_task(self._read(reader))

    @property
    def connected(self) -> bool:
        return not self._reading.done()

    async def call(self, method: wire.Method[P, R], params: P) -> R:
        request_id = next(self._ids)
        line = msgspec.json.encode({"jsonrpc": "2.0", "id": request_id, "method": method.name, "params": params})
        if len(line) >= wire.MESSAGE_LIMIT:
            raise wire.WireError(
                wire.INVALID_PARAMS, f"The message is over the limit of {wire.MESSAGE_LIMIT >> 20} MiB."
            )
        answer = None
        if self.connected:
            self._waiting[request_id] = asyncio.get_running_loop().create_future()
            self._writer.write(line + b"\n")
            try:
                answer = await self._waiting[request_id]
            finally:
                del self._waiting[request_id]
        if answer is None:
            raise wire.WireError(wire.UNREACHABLE, "The connection to the session was lost.")
        if answer.error and answer.error.code == wire.METHOD_NOT_FOUND:
            message = (
                f"The session's evener-tui is too old for this ({method.name}). Upgrade it, and restart the session."
            )
            raise wire.WireError(wire.METHOD_NOT_FOUND, message)
        if answer.error and "Invalid enum value 'auto'" in answer.error.message:
            message = "The session's evener-tui is too old for the auto mode. Upgrade it, or pass --permissions ask."
            raise wire.WireError(answer.error.code, message)
        for option, what in (("worktree", "worktrees"), ("instructions", "standing instructions")):
            if answer.error and f"unknown field `{option}`" in answer.error.message:
                raise wire.WireError(answer.error.code, f"The host's evener-tui is too old for {what}. Upgrade it.")
        if answer.error:
            raise wire.WireError(answer.error.code, answer.error.message)
        try:
            return decode(answer.result, method.result)
        except ValueError as error:
            message = (
                f"The answer to {method.name} cannot be read ({error}). Use one version of evener-tui on both sides."
            )
            raise wire.WireError(wire.FAILED, message) from None

    async def close(self) -> None:
        self._lost = lambda: None
        self._reading.cancel()
        self._writer.close()
        await asyncio.wait([self._reading])

    async def _read(self, reader: asyncio.StreamReader) -> None:
        try:
            with suppress(OSError, ValueError):  # after an update that cannot be read, the rest would mislead
                while line := await reader.readline():
                    self._take(line)
        finally:
            self._writer.close()
            for waiting in self._waiting.values():
                if not waiting.done():
                    waiting.set_result(None)
            self._lost()

    def _take(self, line: bytes) -> None:
        try:
            message = msgspec.json.decode(line, type=_Incoming)
        except ValueError:
            return  # a login script's greeting
        if message.method == wire.UPDATE:
            self._listener(decode(message.params, wire.Update))
        elif (waiting := self._waiting.get(message.id)) and not waiting.done():
            waiting.set_result(message)
