"""Changing a file: work the change out, and once it is allowed, check that it still applies and write it."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Callable
from functools import partial

from msgspec import Struct

from evener_tui.config.secrets import find_secrets_in, known_secrets
from evener_tui.protocol.results import LineRanges, Result
from evener_tui.rules.effects import Writes
from evener_tui.tools.files.access import reading, require_writable
from evener_tui.tools.files.diffs import Diff, unified_diff
from evener_tui.tools.files.disk import EDIT_LIMIT, digest, explained, is_binary, line_count, open_regular, replace
from evener_tui.tools.files.places import Place, legible, locate
from evener_tui.tools.files.secret_marks import with_values
from evener_tui.tools.tool import Call, Plan, ToolError

# From a file's text with its secrets hidden, or None if there is none, to its new text and a sentence on what was done.
Rewrite = Callable[[Place, str | None], tuple[str, str]]

# Delegates work side by side; checking and writing must be one step for them.
_WRITING = threading.Lock()


class _Change(Struct, frozen=True):
    before: bytes | None
    after: bytes
    diff: Diff
    summary: str


def plan_change(call: Call, written_path: str, rewrite: Rewrite, *, is_whole: bool = False) -> Plan:
    """`is_whole` says that the model has written all of the new text, and so knows it."""
    place = locate(call.workspace, written_path)
    require_writable(call.workspace, place)
    # Why there is nothing to write tells what the file holds, so those answers count as reading it.
    try:
        change = _work_out(call, place, rewrite)
    except ToolError as error:
        return Plan.answering(Result(str(error), is_error=True), reading(call.workspace, place))
    if change.before == change.after:
        unchanged = Result(f"{place.name} already has this content.", brief="unchanged")
        return Plan.answering(unchanged, reading(call.workspace, place))
    writes = Writes(
        place.path,
        place.name,
        change.diff.text,
        creates=change.before is None,
        content=change.after,
        aliases=place.aliases,
        has_hard_links=change.before is not None and place.path.stat().st_nlink > 1,
    )
    seen = call.seen_files.get(place.path.as_uri())
    knows_all = is_whole or (seen is not None and not seen.unread)
    unread = () if knows_all else ((1, line_count(change.after)),)
    return Plan((writes,), partial(asyncio.to_thread, _apply, place, change, unread))


def with_line_ends_of(sample: str, text: str) -> str:
    """`text` with the line end that is usual in `sample`."""
    text = text.replace("\r\n", "\n")
    return text.replace("\n", "\r\n") if 2 * sample.count("\r\n") > sample.count("\n") else text


def is_utf8(text: str) -> bool:
    return legible(text) == text


def _work_out(call: Call, place: Place, rewrite: Rewrite) -> _Change:
    before, seen = _content(place), call.seen_files.get(place.path.as_uri())
    if before is not None and seen and seen.digest != digest(before):
        raise ToolError(f"{place.name} has changed since you read it. Read it again, then redo the change.")
    # Bytes that are not UTF-8 pass through unchanged, so any encoding that extends ASCII survives.
    original = (before or b"").decode(errors="surrogateescape")
    find_secrets_in(place.path)
    secrets = known_secrets(original)
    text, summary = rewrite(place, None if before is None else secrets.hide(original))
    after = with_values(text, original, secrets, place.name).encode(errors="surrogateescape")
    if len(after) > EDIT_LIMIT:
        raise _too_big(place)
    return _Change(before, after, unified_diff(place.name, before, after), summary)


def _apply(place: Place, change: _Change, unread: LineRanges) -> Result:
    with _WRITING:
        if _content(place) != change.before:
            raise ToolError(
                f"{place.name} changed while this call waited, so nothing was written. "
                "Read it again, then redo the change."
            )
        with explained(place, "written"):
            replace(place.path, change.before, change.after)
    diff, seen = change.diff, {place.path.as_uri(): digest(change.after)}
    return Result(change.summary, brief=f"+{diff.added} -{diff.removed}", diff=diff.text, seen=seen, unread=unread)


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
