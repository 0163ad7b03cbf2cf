"""A session as a Markdown document, which is safe to `cat`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from evener_tui.client.draft_items import from_items
from evener_tui.protocol import events as ev
from evener_tui.text import printable_with_tabs
from evener_tui.view.styled import plain
from evener_tui.view.transcript import entries as en
from evener_tui.view.transcript.fold import Transcript
from evener_tui.view.transcript.phrases import headline, source, subject
from evener_tui.view.transcript.receipts import receipt


def as_markdown(events: Sequence[ev.Event]) -> str:
    header = events[0]
    assert isinstance(header, ev.SessionStarted)
    transcript = Transcript()
    waiting = {}
    for event in events:
        transcript.apply(event)
        if isinstance(event, ev.InputAccepted):
            waiting[event.input_id] = event.items
        elif isinstance(event, ev.InputAdmitted | ev.InputFailed | ev.InputCancelled):
            waiting.pop(event.input_id, None)
    paragraphs = [f"# Session {header.session_id}", f"In {header.cwd}"]
    paragraphs += [text for entry in transcript.entries for text in _paragraphs(entry) if text.strip()]
    paragraphs += [f"## You, still queued\n\n{from_items(items).expanded()}" for items in waiting.values()]
    return printable_with_tabs("\n\n".join(text.rstrip("\n") for text in paragraphs) + "\n")


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}" if text.strip() else ""


def _paragraphs(entry: en.Entry) -> Iterator[str]:
    if isinstance(entry, en.RequestEntry) or (isinstance(entry, en.FailureEntry) and not entry.follows_request):
        yield "## You" + (", steering" if entry.event.steering else "") + (", taken back" if entry.taken_back else "")
        yield from_items(entry.event.items).expanded()
    yield plain(receipt(entry)) if isinstance(entry, en.Receipt) else headline(entry)
    match entry:
        case en.RequestEntry():
            for expansion in entry.expansions:
                yield from (f"/{expansion.name} expanded to:", fenced(expansion.text))
        case en.Receipt() if entry.expansion:
            yield from (f"/{entry.expansion.name} expanded to:", fenced(entry.expansion.text))
        case en.Answer() if not entry.reasoning and entry.blocks.text:
            yield from ("## Agent" + (", taken back" if entry.taken_back else ""), entry.blocks.text)
        case en.CallEntry() if entry.finished and not entry.finished.carrier:
            yield fenced(source(entry), "diff" if entry.finished.result.diff else "")
        case en.CallEntry() if not entry.finished:
            yield f"▸ {entry.call.name} {subject(entry)} · no result yet"
        case en.Compaction() | en.OwnCommand():
            yield fenced(source(entry))
