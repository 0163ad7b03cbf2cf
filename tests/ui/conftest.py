import threading

import pytest

from evener_tui.ui import questions
from tests.support.model_server import ModelStub, Reply


@pytest.fixture
def stub():
    with ModelStub(window=32_000) as stub:
        yield stub


@pytest.fixture
def hold(stub):
    """The first answer stops after `first half`, until this is set."""
    hold = threading.Event()
    replies = iter([Reply("first half second half", chunk_chars=11, hold=hold)])
    stub.script = lambda _: next(replies, Reply("later answer"))
    return hold


@pytest.fixture
def noticed(monkeypatch):
    """Sets whether a question has been on the screen long enough to be seen. At first it has."""

    def noticed(seen):
        monkeypatch.setattr(questions, "_NOTICE_SECONDS", 0 if seen else 600)

    monkeypatch.setattr(questions, "_PAUSE_SECONDS", questions._BEAT_SECONDS)
    noticed(True)
    return noticed
