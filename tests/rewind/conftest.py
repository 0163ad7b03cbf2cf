import pytest

from tests.rewind.work import Work
from tests.support.agent import running


@pytest.fixture
async def work(project):
    async with running(project) as agent:
        yield Work(agent)
