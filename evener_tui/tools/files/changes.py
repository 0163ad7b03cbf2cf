"""Changing files: work the change out, and once it is allowed, check that it still applies and write it."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Sequence
from functools import partial

from evener_tui.protocol.results import Result
from evener_tui.rules.effects import Writes
from evener_tui.tools.files.access import reading, require_writable
from evener_tui.tools.files.disk import digest, line_count
from evener_tui.tools.files.drafts import FileChange, FileDraft, content_of
from evener_tui.tools.files.places import Place, locate
from evener_tui.tools.files.together import write_together
from evener_tui.tools.tool import Call, Plan, ToolError

# From a file's text with its secrets hidden, or None if there is none, to its new text and a sentence on what was done.
Rewrite = Callable[[Place, str | None], tuple[str, str]]

# Delegates work side by side; checking and writing must be one step for them.
_WRITING = threading.Lock()


def plan_change(call: Call, written_path: str, rewrite: Rewrite, *, is_whole: bool = False) -> Plan:
    """Of one file. `is_whole` is as for `FileDraft`."""
    place = locate(call.workspace, written_path)

    def work_out() -> tuple[list[FileChange], str]:
        draft = FileDraft(call, place, is_whole=is_whole)
        text, summary = rewrite(place, draft.text)
        return [draft.changed_to(text)], summary

    return plan_changes(call, [place], work_out)


def plan_changes(call: Call, places: Sequence[Place], work_out: Callable[[], tuple[list[FileChange], str]]) -> Plan:
    """`work_out` reads only `places`, and gives their changes and a summary."""
    for place in places:
        require_writable(call.workspace, place)
    # Why there is nothing to write tells what a file holds, so those answers count as reading it.
    reads = [reading(call.workspace, place) for place in places]
    try:
        changes, summary = work_out()
    except ToolError as error:
        return Plan.answering(Result(str(error), is_error=True), *reads)
    if not (changes := [each for each in changes if each.before != each.after]):
        unchanged = "\n".join(f"{place.name} already has this content." for place in places)
        return Plan.answering(Result(unchanged, brief="unchanged"), *reads)
    written = {each.place.path for each in changes}
    effects = (*map(_effect, changes), *(each for each in reads if each.path not in written))
    return Plan(effects, partial(asyncio.to_thread, _apply, changes, summary))


def _effect(change: FileChange) -> Writes:
    place = change.place
    return Writes(
        place.path,
        place.name,
        change.diff.text,
        creates=change.before is None,
        deletes=change.after is None,
        content=change.after,
        aliases=place.aliases,
        has_hard_links=change.before is not None and place.path.stat().st_nlink > 1,
    )


def _apply(changes: list[FileChange], summary: str) -> Result:
    with _WRITING:
        for each in changes:
            if content_of(each.place) != each.before:
                raise ToolError(
                    f"{each.place.name} changed while this call waited, so nothing was written. "
                    "Read it again, then redo the change."
                )
        write_together(changes)
    unknown_lines = max((line_count(each.after or b"") for each in changes if not each.is_known), default=0)
    return Result(
        " ".join([summary, *(each.note for each in changes if each.note)]).rstrip(),
        brief=f"+{sum(each.diff.added for each in changes)} -{sum(each.diff.removed for each in changes)}",
        diff="\n".join(each.diff.text for each in changes),
        seen={each.place.path.as_uri(): digest(each.after or b"") for each in changes},
        unread=((1, unknown_lines),) if unknown_lines else (),
    )
