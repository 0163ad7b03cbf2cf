"""Sending parcels: only the files that the host lacks, and from where an earlier try ended."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence

from evener_tui.client.carry.packing import Belonging
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.carry import FilePiece
from evener_tui.protocol.instructions import digest_of

SMALL = 1 << 18  # bytes of parcels that are installed together
_FEWEST_BYTES, _MOST_BYTES = 1 << 14, 1 << 20  # in one message
_SECONDS = 0.25  # that a message should take, since other requests wait behind it


class Transfer:
    def __init__(self, client: wire.Client, laptop: str) -> None:
        self._client, self._laptop = client, laptop
        self._room = 4 * _FEWEST_BYTES

    async def send(self, belongings: Sequence[Belonging]) -> None:
        """The smallest go first."""
        batch: list[Belonging] = []
        size = 0
        for each in sorted(belongings, key=lambda each: each.parcel.size):
            if batch and size + each.parcel.size > SMALL:
                await self._install(batch)
                batch, size = [], 0
            batch.append(each)
            size += each.parcel.size
        if batch:
            await self._install(batch)

    async def _install(self, batch: list[Belonging]) -> None:
        update = wire.UpdateParcels(self._laptop, {each.place: each.parcel for each in batch})
        for _ in range(4):  # another terminal may be sending too
            if not (missing := (await self._client.call(wire.CARRY_UPDATE, update)).received):
                return
            messages = self._messages(batch, missing)
            while pieces := await asyncio.to_thread(next, messages, ()):
                began = time.monotonic()
                await self._client.call(wire.CARRY_SEND, wire.SendPieces(self._laptop, pieces))
                is_quick = time.monotonic() - began < _SECONDS
                self._room = min(self._room * 2, _MOST_BYTES) if is_quick else max(self._room // 2, _FEWEST_BYTES)
        raise Problem(f"{batch[0].label} did not arrive whole.")

    def _messages(self, batch: list[Belonging], missing: Mapping[str, int]) -> Iterator[tuple[FilePiece, ...]]:
        """A host gets only files of this batch, whatever it asks for, and only the bytes that were examined."""
        pieces: list[FilePiece] = []
        room = self._room
        for digest, file in {key: file for each in batch for key, file in each.files.items() if key in missing}.items():
            if digest_of(data := file.read()) != digest:
                raise Problem(f"{file.path} changed while it was being sent.")
            offset = max(0, missing[digest])
            while True:  # an empty file takes a piece too
                pieces.append(FilePiece(digest, offset, part := data[offset : offset + room]))
                offset, room = offset + len(part), room - len(part)
                if room == 0:
                    yield tuple(pieces)
                    pieces, room = [], self._room
                if offset >= len(data):
                    break
        yield tuple(pieces)
