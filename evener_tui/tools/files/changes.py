"""The way that every change to a file takes: work it out, ask, check that it still applies, write."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass

from evener_tui.config.keys import KEY_MASK, secret_values
from evener_tui.protocol.results import Result
from evener_tui.tools.files.diffs import Diff, unified_diff
from evener_tui.tools.files.disk import EDIT_LIMIT, digest, explained, is_binary, open_regular, replace
from evener_tui.tools.files.places import Place, legible, locate
from evener_tui.tools.permissions import permit_read, permit_write, require_writable
from evener_tui.tools.tool import Call, ToolError

# From a file's text, or None if there is no file, to its new text and a sentence on what was done.
Rewrite = Callable[[Place, str | None], tuple[str, str]]

# Delegates work side by side; checking and writing must be one step for them.
_WRITING = threading.Lock()


@dataclass(frozen=True)
class _Change:
    before: bytes | None
    after: bytes
    diff: Diff
    summary: str


async def change_file(call: Call, written_path: str, rewrite: Rewrite) -> Result:
    place = await asyncio.to_thread(locate, call.workspace, written_path)
    require_writable(call, place)
    try:
        change = await asyncio.to_thread(_prepare, call, place, rewrite)
    except ToolError:
        await permit_read(call, place)  # the explanation tells what the file holds
        raise
    if change.before == change.after:
        await permit_read(call, place)
        return Result(f"{place.name} already has this content.", brief="unchanged")
    await permit_write(call, place, change.diff.text, new=change.before is None)
    await asyncio.to_thread(_apply, call, place, change)
    return Result(change.summary, brief=f"+{change.diff.added} -{change.diff.removed}", diff=change.diff.text)


def with_line_ends_of(sample: str, text: str) -> str:
    """`text` with the line end that is usual in `sample`."""
    text = text.replace("\r\n", "\n")
    return text.replace("\n", "\r\n") if 2 * sample.count("\r\n") > sample.count("\n") else text


def is_utf8(text: str) -> bool:
    return legible(text) == text


def _prepare(call: Call, place: Place, rewrite: Rewrite) -> _Change:
    before = _content(place)
    if before is not None and call.workspace.seen.get(place.path) not in (None, digest(before)):
        raise ToolError(f"{place.name} has changed since you read it. Read it again, then redo the change.")
    # Bytes that are not UTF-8 pass through unchanged, so any encoding that extends ASCII survives.
    text, summary = rewrite(place, None if before is None else before.decode(errors="surrogateescape"))
    after = text.encode(errors="surrogateescape")
    if len(after) > EDIT_LIMIT:
        raise _too_big(place)
    if before and KEY_MASK in text and any(key.encode() in before and key not in text for key in secret_values()):
        raise ToolError(
            f"{place.name} holds a key that you were shown as {KEY_MASK}, and this would destroy it. "
            "Use edit_file on the other lines."
        )
    return _Change(before, after, unified_diff(place.name, before, after), summary)


def _apply(call: Call, place: Place, change: _Change) -> None:
    with _WRITING:
        if _content(place) != change.before:
            raise ToolError(
                f"{place.name} changed while this call waited, so nothing was written. "
                "Read it again, then redo the change."
            )
        with explained(place, "written"):
            replace(place.path, change.after)
        call.workspace.seen[place.path] = digest(change.after)


def _content(place: Place) -> bytes | None:
    with explained(place, "written"):
        try:
            with open_regular(place.path) as file:
                data = file.read(EDIT_LIMIT + 1)
                mode = os.fstat(file.fileno()).st_mode
        except FileNotFoundError:
            return None
    # Replacing needs only the folder's permission, so the file's own has to be honoured here.
    if not (mode & 0o222 and os.access(place.path, os.W_OK)):
        raise ToolError(f"{place.name} is read-only. If it is meant to change, make it writable first.")
    if is_binary(data):
        raise ToolError(f"{place.name} is binary or UTF-16, which this tool would damage. Use shell.")
    if len(data) > EDIT_LIMIT:
        raise _too_big(place)
    return data


def _too_big(place: Place) -> ToolError:
    return ToolError(f"This tool handles up to {EDIT_LIMIT >> 20} MiB, too little for {place.name}. Use shell.")
