import pytest

from evener_tui.config.options import Options
from tests.appwire.links import Links
from tests.support.files import write_skill
from tests.support.model_server import ModelStub, Reply


@pytest.fixture
def stub():
    """Gives its `replies` in order, then says "ok"."""
    with ModelStub(lambda request: stub.replies.pop(0) if stub.replies else Reply(), window=1_000_000) as stub:
        stub.replies = []
        yield stub


@pytest.fixture
async def links(kind, project, stub):
    write_skill(project / "skills", "tidy", "The body of tidy.\n")
    async with Links(kind, project, Options("openai-compatible/stub", stub.url)) as links:
        yield links
