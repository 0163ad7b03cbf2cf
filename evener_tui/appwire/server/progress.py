"""Working out where a live session stands, for its row in the overview."""

from __future__ import annotations

import asyncio
from collections import Counter

from evener_tui.appwire.transport.sockets import sessions_with_sockets
from evener_tui.config.secrets import hide
from evener_tui.protocol import events as ev
from evener_tui.protocol.call_subject import as_called, call_subject
from evener_tui.protocol.checks import CheckVerdict
from evener_tui.protocol.reports import ApprovalQuestion, AskQuestion, PlanQuestion, Question
from evener_tui.protocol.tasks import TaskProgress
from evener_tui.session.session import Session
from evener_tui.session.store.journal import journal_path
from evener_tui.session.store.progress import forget_old_progress, save_progress
from evener_tui.session.store.slices import Slice
from evener_tui.text import one_line

_STEP_CHARACTERS = 200
_STEP_SECONDS = 0.25
_ENDINGS = {"completed": "done", "interrupted": "stopped", "failed": "failed"}


class _LatestNews(Slice):
    is_conversation = True

    def __init__(self) -> None:
        self.step: ev.ModelReplied | str = ""  # a string is why it failed
        self.verdicts: dict[tuple[str, str], tuple[CheckVerdict, ...]] = {}  # by skill and delegate

    def fold(self, event: ev.Event) -> None:
        if isinstance(event, ev.ModelReplied):
            self.step = event
        elif isinstance(event, ev.TurnStarted):
            self.step = ""
        elif isinstance(event, ev.TurnFinished | ev.InputFailed) and event.message:
            self.step = event.message
        elif isinstance(event, ev.SkillChecked):
            self.verdicts[event.name, event.delegate] = event.checks


class _StandingChanges(Slice):
    """The records of files that no rewind has taken back, each with its position."""

    def __init__(self) -> None:
        self._position = 0
        self._records: list[tuple[int, ev.FilesRecorded]] = []
        self._before_rewinds: list[list[tuple[int, ev.FilesRecorded]]] = []

    def fold(self, event: ev.Event) -> None:
        if isinstance(event, ev.FilesRecorded) and event.count:
            self._records.append((event.began or self._position, event))
        elif isinstance(event, ev.Rewound) and event.rewind.files and not event.failed:
            if not event.rewind.redo:
                self._before_rewinds.append(self._records)
                self._records = [(at, record) for at, record in self._records if at < event.rewind.to]
            elif self._before_rewinds:
                self._records = self._before_rewinds.pop()
        self._position += 1

    @property
    def files(self) -> int:
        """A record names only its first files."""
        named = {name for _, record in self._records for name in record.files}
        return len(named) + sum(record.count - len(record.files) for _, record in self._records)


class ProgressNote:
    """Saves where the session stands, whenever that has changed. Quick steps of its work are saved as one."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._looked_at: object = None
        self._saved: TaskProgress | None = None
        self._soon: asyncio.TimerHandle | None = None

    def update(self) -> None:
        """It is called for every piece of a streamed answer, and does nothing for those."""
        session, runtime = self._session, self._session.runtime
        if session.paused and runtime.state.turn:  # it was opened only to be looked at, and stands where it stood
            return
        before, self._looked_at = self._looked_at, (len(runtime.events), session.busy, runtime.questions.question)
        if before == self._looked_at:
            return
        if self._saved and self._saved.state == _state(session) == "working":
            self._soon = self._soon or asyncio.get_running_loop().call_later(_STEP_SECONDS, self._save_step)
        else:
            self._save()

    def _save_step(self) -> None:
        self._soon = None
        if _state(self._session) == "working":
            self._save()

    def _save(self) -> None:
        session = self._session
        if journal_path(session.id).exists() and (progress := _progress_of(session)) != self._saved:
            self._saved = progress
            save_progress(session.id, progress)

    def close(self) -> None:
        """A turn that is left unfinished goes on showing as it last did."""
        if self._soon:
            self._soon.cancel()
        if self._session.runtime.state.turn is None:
            self.update()
        if self._saved:
            forget_old_progress(sessions_with_sockets())


def _progress_of(session: Session) -> TaskProgress:
    runtime = session.runtime
    news, spent = runtime.store.slice(_LatestNews), runtime.state.spent
    verdicts = Counter(check.status for checks in news.verdicts.values() for check in checks)
    question = runtime.questions.question
    step = _asking(question) if question else _doing(session, news.step)
    return TaskProgress(
        state=_state(session),
        step=one_line(hide(step)[: 4 * _STEP_CHARACTERS], _STEP_CHARACTERS),
        files_changed=runtime.store.slice(_StandingChanges).files,
        checks=verdicts.total() - verdicts["not_applicable"],
        checks_met=verdicts["met"],
        checks_unmet=verdicts["unmet"],
        jobs=len(runtime.jobs.running),
        cost_usd=spent.usd if spent.priced else None,
        cost_partial=bool(spent.priced and spent.unpriced),
    )


def _state(session: Session) -> str:
    state = session.runtime.state
    if session.runtime.questions.question:
        return "waiting"
    if session.is_at_work:
        return "working"
    if state.turn:  # it has stalled
        return "failed"
    return _ENDINGS[state.last_turn.status] if state.last_turn else "idle"


def _asking(question: Question) -> str:
    match question:
        case ApprovalQuestion(approval=approval):
            return approval.title if approval.kind == "diff" else f"{approval.title} {approval.body}"
        case AskQuestion():
            return question.queries[0].text
        case PlanQuestion():
            return "Go ahead with the plan?"
    return "What should the compaction keep?"


def _doing(session: Session, latest: ev.ModelReplied | str) -> str:
    if isinstance(latest, str):
        return latest
    calls = [each.call for each in session.runtime.state.open_calls.values()] or latest.message.calls[-1:]
    return f"{as_called(calls[0]).name} {call_subject(calls[0])}" if calls else latest.message.text
