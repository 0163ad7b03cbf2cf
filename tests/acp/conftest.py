import pytest

from tests.support.model_server import ModelStub, Reply


@pytest.fixture
def stub():
    """It gives the `replies` in order, and then "ok"."""
    with ModelStub(lambda request: stub.replies.pop(0) if stub.replies else Reply()) as stub:
        stub.replies = []
        yield stub
