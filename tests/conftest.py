import os
import signal

import pytest
from hypothesis import settings

from tests.support.released import unpack

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# Under `nohup` or `&` these are ignored, and the programs that the tests signal would inherit that. A handler is not.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, lambda *_: None)

_KEPT = ("PATH", "CI", "TMPDIR", "PYTEST_", "TEXTUAL_SNAPSHOT_", "EVENER_LIVE_")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home, and an environment with no keys, proxies or settings of the real user."""
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if not name.startswith(_KEPT):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("EVENER_MANAGED_SETTINGS_DIR", str(folder / "etc-claude-code"))
    monkeypatch.setattr("evener_tui.config.secrets._known", None)
    monkeypatch.setattr("evener_tui.client.conversation.PREFERS_AUTO", False)  # so that no screen depends on bubblewrap
    monkeypatch.setenv("LANG", "C.UTF-8")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    return folder


@pytest.fixture
def config(home):
    return home / ".config" / "evener"


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    return folder


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The folder that holds the first release's source."""
    return unpack(tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="session")
def last_release(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("last-release"), "0.2.0")


@pytest.fixture
def anyio_backend():
    return "asyncio"
