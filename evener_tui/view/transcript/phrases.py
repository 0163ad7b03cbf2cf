"""What each entry says in one line, for the transcript, `run` and `export` alike."""

from __future__ import annotations

from evener_tui.protocol.call_subject import call_subject
from evener_tui.protocol.hooks import IGNORING_FAILURES
from evener_tui.protocol.items import text_of
from evener_tui.text import counted, duration, one_line, short_number
from evener_tui.view.styled import Line, plain
from evener_tui.view.transcript import check_rows
from evener_tui.view.transcript import entries as en
from evener_tui.view.transcript.receipts import receipt

_INTENTS = {
    "read_file": "Read",
    "write_file": "Write",
    "edit_file": "Edit",
    "apply_patch": "Edit",
    "shell": "Run",
    "job": "Job:",
    "grep": "Search for",
    "glob": "Find",
    "web_fetch": "Fetch",
    "find_tools": "Look for tools:",
    "delegate": "Delegate",
    "use_skill": "Load the skill",
    "skill": "Load the skill",
    "present_plan": "Propose",
    "ask_user": "Ask",
    "todo": "Update the list of steps",
    "compact_context": "Compact, noting",
}
_VERDICTS = {"once": "allowed", "session": "allowed for the session", "deny": "denied"}
_DECISIONS = {"once": "allowed once", "session": "allowed for this session", "deny": "denied"}


def subject(entry: en.CallEntry) -> str:
    text = call_subject(entry.call)[:2000]
    if entry.call.name == "present_plan":  # its title
        text = text.lstrip("# \n").partition("\n")[0]
    return "" if entry.call.name == "todo" else one_line(text, 400)  # the list is above the composer


def intent(entry: en.CallEntry) -> str:
    return f"{_INTENTS.get(entry.call.name, entry.call.name)} {subject(entry)}"


def brief(entry: en.CallEntry, *, opened: bool = False) -> Line:
    """How a call ended. An open row has the error's text under it."""
    if entry.finished is None:
        return ((" …", "muted"),)
    result, seconds = entry.finished.result, entry.finished.seconds
    error = "failed" if opened else one_line(result.text[:400], 120)
    said = result.brief or (error if result.is_error else "")
    parts = [said, f"{seconds:.1f} s" if seconds >= 0.5 else ""]
    return (("".join(f" · {part}" for part in parts if part), "removed" if result.has_failure else "muted"),)


def verdict(entry: en.CallEntry) -> Line:
    """What the user answered, or else the rule that spared the question, for the end of the call's row."""
    if entry.decision:
        return ((f" · {_answered(entry.decision, _VERDICTS)}", "removed" if entry.denial else "muted"),)
    allowed_by = entry.finished.result.allowed_by if entry.finished else ""
    return ((f" · {one_line(allowed_by, 60)}", "muted"),) if allowed_by else ()


def _answered(entry: en.Decision, words: dict[str, str]) -> str:
    """An answer's event does not say whether a rule was kept for the session or for the project."""
    if entry.answer.decision == "session" and entry.approval.grant.startswith(IGNORING_FAILURES):
        return "allowed, failures ignored"
    may_last = entry.answer.decision == "session" and (entry.approval.rules or entry.approval.offers_read_only)
    return "allowed from now on" if may_last else words[entry.answer.decision]


def own_command(entry: en.OwnCommand) -> Line:
    """How it stands, and what the model gets of it."""
    ended, private = entry.ended, entry.started.private
    outcome = (ended.outcome, "muted" if ended.exit_code == 0 else "removed") if ended else ("running …", "muted")
    seconds = f" · {ended.seconds:.1f} s" if ended and ended.seconds >= 0.5 else ""
    fate = " · kept from the model" if private else " · goes with your next message" if ended and not entry.sent else ""
    return outcome, (seconds + fate, "muted")


def own_command_line(entry: en.OwnCommand) -> str:
    return f"{'!!' if entry.started.private else '!'} {entry.started.command}"


def run(entry: en.CallGroup) -> Line:
    names = ", ".join(name if times == 1 else f"{name} ×{times}" for name, times in entry.names.items())
    failed = ((f" · {entry.failed} failed", "error"),) if entry.failed else ()
    return ("▸ ", "muted"), (counted(entry.names.total(), "tool call"), "muted"), *failed, (f" · {names}", "muted")


def decision(entry: en.Decision) -> Line:
    answer, approval = entry.answer, entry.approval
    what = approval.title.removesuffix("?") if approval.kind == "diff" else one_line(approval.body[:1000], 200)
    said = f" · “{answer.message}”" if answer.message else ""
    mark = ("✗ ", "error") if answer.decision == "deny" else ("✓ ", "good")
    return mark, (_answered(entry, _DECISIONS), ""), (f"{said} · {what}", "muted")


def compaction(entry: en.Compaction) -> list[Line]:
    """Tokens before and after, then what became of each instruction."""
    event = entry.event
    sizes = f" · {short_number(event.tokens_before)} → about {short_number(event.tokens_after)} tokens"
    how = " · the summary is made of excerpts" if event.extractive else ""
    fates: dict[tuple[str, str], list[str]] = {}
    for name in event.reloading:
        status = entry.reloads[name].status if name in entry.reloads else "pending"
        fate = {"pending": ("reloads with the next message", ""), "failed": ("failed to reload", "error")}
        fates.setdefault(fate.get(status, ("reloaded whole", "good")), []).append(name)
    fates["still in context", "good"] = list(event.retained)
    fates["kept word for word", "good"] = [each.label for each in event.carried]
    dropped = (each.name if each.kind == "skill" else each.label for each in event.dropped_instructions)
    fates["no longer in context", "warning"] = list(dict.fromkeys([*event.dropped, *dropped]))
    rows = [(("  ", ""), fate, (f": {', '.join(names)}", "")) for fate, names in fates.items() if names]
    return [(("◆ ", "accent"), ("Compacted", "bold"), (sizes + how, "")), *rows]


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def facts(entry: en.TurnSummary) -> Line:
    work, seconds, cost = entry.work, entry.event.seconds, entry.event.cost_usd
    changed = f"{counted(work.files_changed, 'file')} changed"
    if len(work.files) == work.files_changed and not work.hook_changed:  # otherwise the lines of some are not known
        changed += f", +{work.added} -{work.removed}"
    said = (
        (changed if work.files_changed else "", "muted"),
        (f"{counted(work.failed, 'call')} failed" if work.failed else "", "removed"),
        (f"{counted(work.denied, 'call')} denied" if work.denied else "", "muted"),
        (duration(round(seconds)) if seconds >= 1 else f"{max(0.1, seconds):.1f} s" if seconds else "", "muted"),
        (dollars(cost) if isinstance(cost, float) else "", "muted"),
    )
    spans = [span for each in said if each[0] for span in ((" · ", "muted"), each)]
    return (("─ ", "muted"), *spans[1:]) if spans else ()


def note(entry: en.Note) -> Line:
    notice = entry.notice
    if notice.level == "advisory":
        return ("· ", "muted"), (f"{notice.category or notice.code}: ", "warning"), (notice.message, "muted")
    if notice.level == "info":
        return ("· ", "muted"), (notice.message, "muted")
    return ("✗ ", "error") if entry.error else ("! ", "bold warning"), (notice.message, "")


def failure(entry: en.FailureEntry) -> Line:
    what = "Steering not sent, and the turn goes on without it." if entry.event.steering else "Not sent."
    return ("✗ ", "error"), (what, "error"), (f" {entry.event.message}", ""), (f" ({entry.event.error_code})", "muted")


def headline(entry: en.Entry) -> str:
    """The entry as plain text, once it has something final to say. Messages have none."""
    match entry:
        case en.Receipt() if not entry.is_owed:
            return plain(receipt(entry))
        case en.CallEntry() if entry.finished:
            rule = () if entry.decision else verdict(entry)  # an answer has a line of its own
            return f"▸ {entry.call.name} {subject(entry)}{plain(brief(entry) + rule)}"
        case en.OwnCommand() if entry.ended:
            return f"{one_line(own_command_line(entry), 400)} · {plain(own_command(entry))}"
        case en.Checked():
            rows = (f"  {plain(row)}" for row in check_rows.rows(entry.event, opened=False))
            return "\n".join([plain(check_rows.summary(entry.event)), *rows])
        case en.Decision():
            return plain(decision(entry))
        case en.Compaction():
            return "\n".join(map(plain, compaction(entry)))
        case en.Note() if entry.notice.level != "advisory" and entry.notice.code != "usage":
            return plain(note(entry))
        case en.TurnSummary():
            return plain(facts(entry))
        case en.FailureEntry():
            return plain(failure(entry))
    return ""


def source(entry: en.Entry) -> str:
    """What copying the entry gives."""
    match entry:
        case en.Answer():
            return entry.blocks.text
        case en.RequestEntry() | en.FailureEntry():
            return text_of(entry.event.items)
        case en.CallEntry():
            return (entry.finished.result.diff or entry.finished.result.text) if entry.finished else entry.output
        case en.OwnCommand():
            return entry.output
        case en.Receipt() if entry.expansion:
            return entry.expansion.text
        case en.Compaction():
            return entry.event.summary
        case en.Decision():
            return entry.approval.body
        case en.Note():
            return "\n".join([entry.notice.message, *entry.notice.details])
    return headline(entry)


def searchable(entry: en.Entry) -> str:
    """All that the entry can show."""
    match entry:
        case en.Answer() | en.Note():
            return source(entry)
        case en.RequestEntry():
            return "\n".join([source(entry), *(expansion.text for expansion in entry.expansions)])
        case en.CallEntry():
            return f"{entry.call.name} {entry.call.arguments}{plain(verdict(entry))}\n{source(entry)}"
        case en.Decision():  # its call has the same words, and shows at more levels
            return ""
    return f"{headline(entry)}\n{source(entry)}"
