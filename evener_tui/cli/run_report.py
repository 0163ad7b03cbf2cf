"""What `evener-tui run` prints: answers on stdout and progress on stderr, or events as JSON."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Sequence

from evener_tui.cli.output import print_json, tell
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.messages import Retrying
from evener_tui.text import counted, one_line, printable
from evener_tui.view.transcript.fold import Transcript, retry_phrase
from evener_tui.view.transcript.phrases import headline

_MOST_NAMED = 10  # of the denied calls that no flag allows


class RunReport:
    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json
        self.prints_answers = True  # not when stdout is kept for a result or an output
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
            if isinstance(live, ev.Notice | ev.CallDenied):
                self._event(live)
            elif isinstance(live, Retrying) and live.delay:
                self._event(ev.Notice("retrying", retry_phrase(live)))

    def _event(self, event: ev.Event | ev.CallDenied) -> None:
        if self._as_json:
            print_json(event, indent=0)
            if not isinstance(event, ev.InputFailed | ev.TurnFinished):
                return
        if isinstance(event, ev.ModelReplied) and (text := event.message.text.rstrip("\n")):
            # Only whole answers are printed: a stream that is retried cannot be taken back from a pipe.
            if event.message.calls:
                tell(text)
            elif self.prints_answers:
                print(printable(text) if sys.stdout.isatty() else text, flush=True)
        for entry in self._transcript.apply(event):
            if line := headline(entry):
                tell(line)


def tell_of_denials(denied: Sequence[ev.CallDenied]) -> None:
    if not denied:
        return
    tell(f"{counted(len(denied), 'call')} {'was' if len(denied) == 1 else 'were'} denied.")
    barred = [each for each in denied if not each.allow]
    for each in list(dict.fromkeys(barred))[:_MOST_NAMED]:
        tell(f"No --allow permits {each.tool} {one_line(each.subject, 60)}: {one_line(each.reason, 200)}")
    if rules := dict.fromkeys(rule for each in denied for rule in each.allow):
        which = "the rest" if barred else "it" if len(denied) == 1 else "them"
        tell(f"To permit {which}, add: {' '.join(f'--allow {shlex.quote(rule)}' for rule in rules)}")
