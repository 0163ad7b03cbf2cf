import threading

import pytest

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
