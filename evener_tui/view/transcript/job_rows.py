"""The rows of a transcript that are about jobs, and about the user's own commands."""

from __future__ import annotations

from collections.abc import Callable

from evener_tui.protocol import events as ev
from evener_tui.protocol.jobs import GONE
from evener_tui.text import one_line
from evener_tui.view.transcript.entries import Entry, Note, OwnCommand


class JobRows:
    def __init__(self, add: Callable[[Entry], None], touch: Callable[[Entry], None]) -> None:
        self._add, self._touch = add, touch
        self._commands: dict[str, str] = {}  # of the model's jobs, by id
        self._own: dict[str, OwnCommand] = {}

    def apply(self, event: ev.Event | ev.Live) -> None:
        match event:
            case ev.JobStarted(by_user=True):
                self._own[event.job_id] = OwnCommand(event)
                self._add(self._own[event.job_id])
            case ev.JobStarted():
                self._commands[event.job_id] = event.command
            case ev.ToolOutput() if (row := self._own.get(event.call_id)) and not row.ended:
                row.output = event.text
                self._touch(row)
            case ev.JobEnded() if row := self._own.get(event.job_id):
                row.ended, row.output = event, event.output
                self._touch(row)
            case ev.JobEnded():
                about = one_line(self._commands.get(event.job_id, ""), 80)
                said = f"Job {event.job_id} ended · {event.outcome}" + (f" · {about}" if about else "")
                expected = event.outcome in ("exit 0", "finished", GONE) or event.outcome.startswith("stopped")
                self._add(Note(ev.Notice("job_ended", said, "info" if expected else "warning")))
            case ev.ContextAdded():
                for row in filter(None, map(self._own.get, event.jobs)):
                    row.sent = True
                    self._touch(row)
