"""What each entry looks like at each detail level."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from evener_tui.client.draft import Draft, role_of
from evener_tui.client.draft_items import from_items
from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol import events as ev
from evener_tui.protocol.call_subject import call_subject
from evener_tui.protocol.catalog import Expansion, SkillVersion
from evener_tui.protocol.hooks import BLOCKED
from evener_tui.protocol.items import Items
from evener_tui.protocol.results import DENIED_BY
from evener_tui.text import counted, one_line, without_colour
from evener_tui.view.approvals import approval_parts
from evener_tui.view.diffs import short_diff, whole_diff, without_file_names
from evener_tui.view.parts import GAP, HOW_TO_OPEN, INDENT, Clipped, Part, Text, marked, more, paragraphs, verbatim
from evener_tui.view.styled import Line, margin, plain
from evener_tui.view.transcript import check_rows, phrases
from evener_tui.view.transcript import entries as en
from evener_tui.view.transcript.receipts import receipt

_REQUEST_LINES = 12
_OUTPUT_LINES = 20
_RUNNING_LINES = 5
_FAILURE_LINES = 4
_SUCCESS_LINES = 3
_TAIL_CHARACTERS = 8000
_REASON_CHARACTERS = 300
_EXIT_NOTE = lazy_regex(r"^\[(Exit code|.*` exited with) -?\d+\.\]$", re.M)  # the row says that already
_NOTES = lazy_regex(r"(?:^\[.*\.\]\n?)+\Z", re.M)  # for the model, after the output
_DIVIDERS = "-=_─━"
_UNDER = margin((("     ", ""),))
_QUOTED = margin((*INDENT, ("│ ", "muted")))


def draft_spans(draft: Draft) -> Line:
    return tuple((run, "") if isinstance(run, str) else (run.label, role_of(run)) for run in draft.runs())


def is_open(entry: en.Entry, level: int) -> bool:
    return entry.opened if entry.opened is not None else isinstance(entry, en.CallEntry) and level >= en.ACTIVITY


def parts_of(entry: en.Entry, level: int) -> Sequence[Part]:
    if entry.taken_back and not (entry.opened or level == en.FULL):
        return _taken_back(entry)
    if isinstance(entry, en.Answer) and not entry.reasoning:
        return entry.blocks.all()  # not cached: it changes with every delta, and keeps its own place
    return _parts(entry, entry.revision, entry.opened, level)


@lru_cache(maxsize=256)
def _parts(entry: en.Entry, revision: int, opened: bool | None, level: int) -> list[Part]:
    match entry:
        case en.RequestEntry():
            mark = [Clipped((*INDENT, ("taken back", "warning")))] if entry.taken_back else []
            return [*_input(entry.event.items, entry.event.steering, opened), *mark, *_expansions(entry)]
        case en.FailureEntry():
            way_back = Clipped((*_UNDER, ("Ctrl+R brings it back into the composer.", "muted")))
            said: list[Part] = [marked(phrases.failure(entry)), *([] if entry.recovered else [way_back])]
            return said if entry.follows_request else [*_input(entry.event.items, entry.event.steering, opened), *said]
        case en.Answer():
            return verbatim(entry.blocks.text.strip(), _QUOTED, role="italic muted")
        case en.Banner():
            return list(entry.parts)
        case en.TurnSummary():
            offer = ((" · /diff /undo", "muted"),) if entry.is_latest and entry.work.recorded else ()
            return [marked(line + offer)] if (line := phrases.facts(entry)) else []
        case en.CallGroup():
            return [Clipped(INDENT + phrases.run(entry))]
        case en.CallEntry():
            return list(_call(entry, level))
        case en.OwnCommand():
            return list(_own_command(entry))
        case en.Receipt():
            digests = _digests(entry.outcome) if level == en.FULL or opened else ()
            return [marked(receipt(entry)), *digests, *(_expansion(entry.expansion, opened) if entry.expansion else ())]
        case en.Checked():
            rows = check_rows.rows(entry.event, opened=bool(opened) or level == en.FULL)
            return [marked(check_rows.summary(entry.event)), *(Text(row[1:], (*_UNDER, row[0])) for row in rows)]
        case en.Decision():
            body = approval_parts(entry.approval, _UNDER) if opened else []
            return [Clipped(INDENT + phrases.decision(entry)), *body]
        case en.Compaction():
            note = f"\n\nNote: {entry.event.note}" if entry.event.note else ""
            summary = verbatim(entry.event.summary + note, _QUOTED, role="muted") if opened or level == en.FULL else []
            return [GAP, *map(marked, phrases.compaction(entry)), *summary]
    assert isinstance(entry, en.Note)
    details = [Text(((detail, "muted"),), _UNDER) for detail in entry.notice.details] if opened else []
    return [marked(phrases.note(entry)), *details]


def _taken_back(entry: en.Entry) -> list[Part]:
    """Only an input keeps a row. The rest shows at the `full` level, or where a search finds it."""
    if not isinstance(entry, en.RequestEntry):
        return []
    text = one_line(plain(draft_spans(from_items(entry.event.items)[:300])), 300)
    return [GAP, Clipped(((" ↶ ", "muted"), (text, "muted")), ((" · taken back", "warning"),))]


def _input(items: Items, steering: bool, opened: bool | None) -> Iterator[Part]:
    draft = from_items(items)
    lines = paragraphs(draft_spans(draft), ((" » " if steering else " ❯ ", "prompt"),), INDENT)
    yield GAP
    yield from lines if opened else islice(lines, _REQUEST_LINES)
    if next(lines, None) is not None:
        yield more(max(1, draft.text.count("\n") + 1 - _REQUEST_LINES), INDENT)


def _expansions(entry: en.RequestEntry) -> Iterator[Part]:
    for expansion in entry.expansions:
        what = f" expanded{'' if expansion.typed else ' with no arguments'} · " + counted(
            expansion.text.count("\n") + 1, "line"
        )
        what += "" if entry.opened else f" · {HOW_TO_OPEN}"
        yield marked((("▾ " if entry.opened else "▸ ", "muted"), (f"/{expansion.name}", "bold"), (what, "muted")))
        yield from (Text((("inlined ", "muted"), (path, "code")), _UNDER) for path in expansion.inlined)
        yield from _expansion(expansion, entry.opened)


def _expansion(expansion: Expansion, opened: bool | None) -> Iterator[Part]:
    for run in expansion.ran:
        yield Text((("ran ", "muted"), (run.command, "code"), (f" · {run.outcome}", "muted")), _UNDER)
    if opened:
        yield from verbatim(expansion.text, _QUOTED)


def _own_command(entry: en.OwnCommand) -> Iterator[Part]:
    yield GAP
    for at, line in enumerate(entry.started.command.split("\n")):
        yield Text(((line, "code"),), INDENT if at else (("!! " if entry.started.private else " ! ", "prompt"),))
    lines = entry.output.splitlines()
    if entry.ended and not entry.opened and len(lines) > _OUTPUT_LINES:  # the end says how it went
        yield more(len(lines) - _OUTPUT_LINES, _QUOTED)
    if entry.ended:
        yield from verbatim("\n".join(lines if entry.opened else lines[-_OUTPUT_LINES:]), _QUOTED)
    else:
        yield from _last_lines(entry.output, _OUTPUT_LINES)
    yield Clipped(INDENT + phrases.own_command(entry))


def _call(entry: en.CallEntry, level: int) -> Iterator[Part]:
    opened, result = is_open(entry, level), entry.finished.result if entry.finished else None
    failed = bool(result and result.has_failure)
    mark = ("✗ ", "removed") if failed else ("▾ " if opened else "▸ ", "muted")
    ending = phrases.verdict(entry) if entry.denial else phrases.brief(entry, opened=opened) + phrases.verdict(entry)
    if level <= en.INTENT and not opened:
        yield Clipped((*INDENT, mark, (phrases.intent(entry), "muted")), ending if failed else phrases.verdict(entry))
    else:
        yield Clipped((*INDENT, mark, (entry.call.name, "bold"), (f" {phrases.subject(entry)}".rstrip(), "")), ending)
    if entry.denial and entry.denial.message:
        yield Text(((f"“{one_line(entry.denial.message, _REASON_CHARACTERS)}”", "muted"),), _UNDER)
    if opened:
        yield from _call_in_full(entry)
    elif level > en.INTENT:
        yield from _call_in_short(entry)


def _call_in_short(entry: en.CallEntry) -> Iterable[Part]:
    """What shows under a closed row: the work going on, a change made, or how a command ended."""
    finished = entry.finished
    if finished is None:
        return _last_lines(entry.output, 1 if entry.call.name == "delegate" else _RUNNING_LINES)
    result = finished.result
    if finished.trace:
        return verbatim("\n".join(finished.trace), _QUOTED, role="muted", limit=_RUNNING_LINES)
    if result.diff:
        return short_diff(result.diff, _UNDER)
    # With no brief, the row itself has the error. So has a rule's denial, and a hook's words have a row of their own.
    if result.has_failure and result.brief and not (entry.denial or result.brief.startswith((DENIED_BY, BLOCKED))):
        output, notes = _output_and_notes(result.text)
        cause = _last_lines(_EXIT_NOTE.sub("", notes), _FAILURE_LINES)[:1]  # the other notes advise the model
        return [*_last_lines(output, _FAILURE_LINES), *cause]
    if entry.call.name == "shell" and not result.has_failure:
        output, _ = _output_and_notes(result.text)
        return _last_lines(output, _SUCCESS_LINES)
    return ()


def _output_and_notes(text: str) -> tuple[str, str]:
    """The end of a result's output, and the notes for the model that follow it."""
    tail = text[-_TAIL_CHARACTERS:]
    output = _NOTES.sub("", tail)
    return output, tail.removeprefix(output)


def _call_in_full(entry: en.CallEntry) -> Iterator[Part]:
    finished, limit = entry.finished, None if entry.opened else _OUTPUT_LINES
    if len(whole := call_subject(entry.call)) > 50 or "\n" in whole:
        yield from verbatim(whole, _QUOTED, role="code", limit=limit if len(whole) > 1000 else None)
    if finished is None:
        yield from _last_lines(entry.output, _OUTPUT_LINES * (2 if entry.opened else 1))
        return
    yield from verbatim("\n".join(finished.trace), _QUOTED, role="muted", limit=limit)
    refused = entry.decision.approval if entry.decision and entry.denial else None
    if diff := finished.result.diff or (refused.body if refused and refused.kind == "diff" else ""):
        lines = whole_diff(without_file_names(diff), _UNDER)
        yield from lines[:limit]
        if limit and len(lines) > limit:
            yield more(len(lines) - limit, _UNDER)
    else:
        yield from verbatim(without_colour(finished.result.text), _QUOTED, role="muted", limit=limit)


def _last_lines(output: str, count: int) -> list[Part]:
    """Those that say something: there are too few to spend one on a blank or a row of dashes."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in without_colour(output).split("\n"))
    telling = (line for line in lines if line.strip().strip(_DIVIDERS))
    return [Clipped((*_QUOTED, (line, "muted"))) for line in deque(telling, count)]


def _digests(outcome: ev.Outcome) -> Iterator[Part]:
    if isinstance(outcome, ev.InstructionOutcome):
        said = f"sha256 {outcome.instruction.digest[:12]} · {outcome.instruction.source}".removesuffix(" · ")
        yield Text(((said, "muted"),), _UNDER)
        return
    changed = outcome.previous is not None

    def described(lead: str, skill: SkillVersion) -> Part:
        flags = f"user-invocable {skill.user_invocable} · disable-model-invocation {skill.disable_model_invocation}"
        shown = f" · {flags.lower()}" if changed else ""
        return Text(((f"{lead}sha256 {skill.file_digest[:12]}{shown} · {skill.source.path}", "muted"),), _UNDER)

    if outcome.previous:
        yield described("was ", outcome.previous)
    if outcome.skill:
        yield described("", outcome.skill)
