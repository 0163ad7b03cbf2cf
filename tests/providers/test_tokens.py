import asyncio

import psutil
import pytest

from evener_tui.providers import tokens
from evener_tui.providers.tokens import count_exactly, estimate, vocabulary_path
from tests.support.files import write
from tests.support.vocabulary import install_vocabulary

pytestmark = pytest.mark.anyio


@pytest.fixture
async def silent_proxy(monkeypatch):
    """Takes each download and never answers, as a network that drops packets does."""
    connections = asyncio.Queue()
    writers = []

    def take(_, writer):
        writers.append(writer)
        connections.put_nowait(writer)

    async with await asyncio.start_server(take, "127.0.0.1", 0) as server:
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        yield connections
        for writer in writers:
            writer.close()


def workers():
    running = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
    return [child for child in running if "evener_tui.providers.token_worker" in child.cmdline()]


@pytest.mark.parametrize(
    ("text", "count"), [("", 0), ("a", 1), ("a" * 700, 200), ("東京🙂" + "a" * 7, 5), ("\udce9", 1)]
)
def test_the_estimate_is_cautious(text, count):
    assert estimate(text) == count


async def test_counts_are_tiktokens_and_nothing_comes_from_the_project(project, monkeypatch):
    encoding = install_vocabulary()
    for module in ("tiktoken.py", "json.py", "evener_tui/__init__.py"):
        write(project / module, "raise SystemExit")
    monkeypatch.chdir(project)
    monkeypatch.setenv("PYTHONPATH", ".")
    texts = ["the skill", "", "<|endoftext|> 東京\udce9", "word " * 50_000]
    counts = await count_exactly(texts, may_download=False)
    assert counts == [len(encoding.encode_ordinary(text)) for text in texts]
    assert counts[0] == 2


async def test_without_leave_to_download_a_missing_or_damaged_vocabulary_gives_none(silent_proxy):
    assert await count_exactly(["a"], may_download=False) is None
    write(vocabulary_path(), b"damaged")
    assert await count_exactly(["a"], may_download=False) is None
    assert silent_proxy.empty()


@pytest.mark.usefixtures("silent_proxy")
async def test_a_download_that_hangs_is_given_up_and_not_tried_again(monkeypatch):
    monkeypatch.setattr(tokens, "DEADLINE_SECONDS", 0.2)
    assert await count_exactly(["a"], may_download=True) is None
    assert workers() == []
    monkeypatch.setattr(tokens, "DEADLINE_SECONDS", 15)
    install_vocabulary()  # a second worker would succeed
    assert await count_exactly(["a"], may_download=True) is None


async def test_the_worker_has_no_keys_and_dies_when_cancelled(silent_proxy, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    task = asyncio.create_task(count_exactly(["a"], may_download=True))
    await asyncio.wait_for(silent_proxy.get(), 30)
    (worker,) = workers()
    assert "sk-secret" not in str(worker.environ())
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not worker.is_running()
