"""Any file either opens, exports and takes a new line, or is refused with a message and left as it was."""

from pathlib import Path

from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.session.store.journal import Journal, read_events
from evener_tui.session.store.listing import list_sessions
from evener_tui.session.store.store import Store
from evener_tui.session.turn.loop import next_step
from evener_tui.view.transcript.export import as_markdown
from tests.support.files import write

SEEDS = [path.read_bytes() for path in sorted((Path(__file__).parents[1] / "formats").glob("journal-*/*"))]
SEEDS += [SEEDS[0][:-20], SEEDS[0] + bytes(9), b""]


def check(data):
    journal = Journal("fuzzed")
    write(journal.path, data)
    list(list_sessions())
    try:
        log = Store(journal, journal.open())
    except Problem:
        assert journal.path.read_bytes() == data
        return
    try:
        next_step(log.state)
        as_markdown(log.events).encode()
        log.commit([ev.MutationApplied("new")])
        assert read_events(journal.path)[1:] == log.events[1:]  # the header may have been upgraded
    finally:
        journal.close()
