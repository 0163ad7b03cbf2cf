import pytest

from evener_tui.providers.served_model import PATIENCE
from tests.support.model_server import ModelStub


@pytest.fixture(autouse=True)
def short_delays(monkeypatch):
    monkeypatch.setattr(PATIENCE, "delays", (0.001, 0.002, 0.004, 0.007))


@pytest.fixture
def stub():
    with ModelStub() as server:
        yield server
