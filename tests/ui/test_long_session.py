"""Resuming a session whose journal takes a while to read."""

import threading

from benchmarks.sessions import write_session
from evener_tui.session.store.journal import journal_path, read_events, read_tail
from tests.support.model_server import ModelStub
from tests.support.tui import READY, in_terminal


def test_its_end_shows_before_it_is_open_and_then_all_of_it_once(project):
    write_session(project, 8000)
    answering = threading.Event()
    with ModelStub() as stub:
        stub.pages["/v1/models"] = lambda: answering.wait(20) and {"data": []}  # opening waits for this
        with in_terminal(project, "--continue", stub=stub, ready="number 1999 ") as terminal:
            terminal.send("typed meanwhile")
            terminal.wait_for("typed meanwhile")
            assert READY not in terminal.text
            answering.set()
            terminal.wait_for(READY)
            terminal.send("\x0fg")
            terminal.wait_for("number 0 ")
            assert "Reading what came before" not in terminal.text
            assert "typed meanwhile" in terminal.text


def test_a_tail_is_whole_lines_of_a_long_journal_only(project):
    assert read_tail(journal_path(write_session(project, 100))) == []
    path = journal_path(write_session(project, 8000))
    events, whole = read_events(path), path.read_bytes()
    path.write_bytes(whole + b'[{"type": "torn')
    tail = read_tail(path)
    assert 100 < len(tail) < len(events)
    assert tail == events[-len(tail) :]
    path.write_bytes(whole + b"damage\n")
    assert read_tail(path) == []
