"""What `evener-tui run` prints: answers on stdout and progress on stderr, or events as JSON."""

from __future__ import annotations

import sys

from evener_tui.cli.output import print_json, tell
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.messages import Retrying
from evener_tui.text import printable
from evener_tui.view.transcript.fold import Transcript, retry_phrase
from evener_tui.view.transcript.phrases import headline


class RunReport:
    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json
        self._transcript = Transcript()
        self._standing: tuple[ev.Notice, ...] = ()

    def opened(self, thread: wire.Thread) -> None:
        if self._as_json:
            print_json({"type": "session_started", "session_id": thread.id, "cwd": thread.cwd}, indent=0)
        self._set_up(thread.evener)

    def _set_up(self, setup: wire.Setup) -> None:
        for notice in setup.notices:
            if notice not in self._standing:
                self._event(notice)
        self._standing = setup.notices

    def update(self, update: wire.Update) -> None:
        if update.setup:  # a window that is learned can shorten the catalog
            self._set_up(update.setup)
        for event in update.events:
            self._event(event)
        for live in update.live:
            if isinstance(live, ev.Notice):
                self._event(live)
            elif isinstance(live, Retrying) and live.delay:
                self._event(ev.Notice("retrying", retry_phrase(live)))

    def _event(self, event: ev.Event) -> None:
        if self._as_json:
            print_json(event, indent=0)
            if not isinstance(event, ev.InputFailed | ev.TurnFinished):
                return
        if isinstance(event, ev.ModelReplied) and (text := event.message.text.rstrip("\n")):
            # Only whole answers are printed: a stream that is retried cannot be taken back from a pipe.
            if event.message.calls:
                tell(text)
            else:
                print(printable(text) if sys.stdout.isatty() else text, flush=True)
        for entry in self._transcript.apply(event):
            if line := headline(entry):
                tell(line)
