import io

import pytest

from tests.features.rewind.mortal import Mortal
from tests.features.rewind.work import Shell, Work
from tests.support.agent import running
from tests.support.model_server import ModelStub


@pytest.fixture
async def work(project):
    async with running(project) as agent:
        yield Work(agent)


@pytest.fixture
def evener(project, capfdbinary, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    with ModelStub() as stub:
        yield Shell(project, stub, capfdbinary)


@pytest.fixture
async def mortal(project, home):
    with ModelStub() as stub:
        mortal = Mortal(project, stub, home)
        await mortal.start()
        yield mortal
        await mortal.stop()
