import pytest
from msgspec.structs import replace

from evener_tui.config.presets import PRESETS
from evener_tui.providers.transport.streaming import PATIENCE
from tests.support.model_server import ModelStub


@pytest.fixture(autouse=True)
def short_delays(monkeypatch):
    monkeypatch.setattr(PATIENCE, "delays", (0.001, 0.002, 0.004, 0.007))


@pytest.fixture
def stub():
    with ModelStub() as server:
        yield server


@pytest.fixture
def presets_at_stub(stub, monkeypatch):
    """Every preset's own address is the stub's, so that nothing can leave the machine."""
    for name, preset in PRESETS.items():
        if preset.base_url:
            url = stub.url + ("/openai" if name == "gemini" else "")
            monkeypatch.setitem(PRESETS, name, replace(preset, base_url=url))


@pytest.fixture
def vendors(presets_at_stub, monkeypatch):
    """The stub stands in for every vendor, and each has a key."""
    for preset in PRESETS.values():
        for variable in preset.key_variables[:1]:
            monkeypatch.setenv(variable, "sk-secret-0123456789")
