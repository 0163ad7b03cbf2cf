"""Setting up a model in the TUI, keeping its key secret, and seeing what it costs."""

import asyncio
import threading

import pytest

from evener_tui.client.draft import Draft
from evener_tui.client.history import load_history
from evener_tui.config.providers_file import providers_path
from evener_tui.providers import setup
from tests.support.agent import text_in
from tests.support.files import write
from tests.support.model_server import Reply
from tests.support.tui import opened

pytestmark = pytest.mark.anyio
KEY = "sk-9f8e7d6c5b4a3f2e1d"


@pytest.fixture(autouse=True)
def no_usual_ports(monkeypatch):
    monkeypatch.setattr(setup, "USUAL_PORTS", {})


def files_with_key(home):
    return [path for path in home.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def configure(stub, model_facts=""):
    table = f'[providers.mine]\nbase = "openai-compatible"\nbase_url = "{stub.url}"\napi_key = "{KEY}"\n'
    write(providers_path(), f"{table}[providers.mine.models.stub]\n{model_facts}")


async def test_a_running_server_is_looked_for_only_on_request_and_then_answers(project, stub, monkeypatch):
    monkeypatch.setattr(setup, "USUAL_PORTS", {"llama-server": int(stub.url.split(":")[2].removesuffix("/v1"))})
    async with opened(project) as tui:
        await tui.shows("No model is set up. /model adds one")
        await tui.type("/model\n")
        await tui.shows("❯ Add a provider")
        assert stub.lookups == []
        await tui.type("\n\n\nhello\n")
        await tui.until(lambda: stub.requests)
    assert (stub.requests[0]["model"], stub.requests[0]["messages"][-1]["content"]) == ("stub", "hello")


async def test_a_key_is_hidden_mended_after_a_refusal_and_saved_in_one_file(project, stub, home):
    async with opened(project) as tui:
        await tui.type(f"/model\n\nopenai-comp\nnot an address\t{KEY[:8]}")
        await tui.paste(f"{KEY[8:]}\n")
        await tui.shows("21 characters")
        await tui.type("\n")
        await tui.shows("is not a URL")
        assert KEY[:8] not in tui.text
        await tui.press("shift+tab", "ctrl+u")
        await tui.type(f"{stub.url}\n\nhello\n")
        await tui.until(lambda: stub.requests)
    assert stub.headers[0]["authorization"] == f"Bearer {KEY}"
    assert files_with_key(home) == [providers_path()]


@pytest.mark.parametrize("ending", ["ctrl+c", "hang-up", "internal error"])
async def test_a_key_typed_ahead_of_a_step_that_never_opens_is_discarded(project, home, monkeypatch, ending):
    looking = threading.Event()

    async def find_slowly(_):
        while not looking.is_set():
            await asyncio.sleep(0.005)
        raise RuntimeError("a bug")

    monkeypatch.setattr(setup, "find_local_servers", find_slowly)
    async with opened(project) as tui:
        await tui.type(f"/model\n\nanthropic\n{KEY}")
        await tui.shows("Looking for model servers")
        if ending == "hang-up":
            await tui.app.lifetime.leave("hung_up")
        else:
            await tui.press("ctrl+c") if ending == "ctrl+c" else looking.set()
            await tui.shows("was discarded")
        looking.set()
        assert tui.draft == Draft()
    assert files_with_key(home) == []


@pytest.mark.parametrize("finder", ["client", "host"])
async def test_a_draft_with_a_key_needs_a_second_enter_and_stays_out_of_the_history(project, stub, monkeypatch, finder):
    configure(stub)
    if finder == "host":  # as over ssh, where this machine does not have the key
        monkeypatch.setattr("evener_tui.client.key_guard._configured_keys", frozenset)
    async with opened(project, "--model", "mine/stub") as tui:
        await tui.type(f"is {KEY} valid\n")
        await tui.shows("holds one of your API keys")
        assert (tui.draft, stub.requests) == (Draft(f"is {KEY} valid"), [])
        await tui.type("\n")
        await tui.idle()
        await tui.type("thanks\n")
        await tui.idle()
        assert tui.app.editor.history == [Draft("thanks")]
    assert KEY in text_in(stub.requests[0])
    assert load_history(tui.app.current.conversation.project_key) == [Draft("thanks")]


async def test_the_cost_shows_only_what_has_a_price(project, stub):
    configure(stub, "input_price = 100.0\noutput_price = 1000.0\n")
    stub.script = lambda _: Reply("x" * 40, prompt_tokens=2000)  # $0.20 in and $0.01 out
    async with opened(project, "--model", "mine/free", size=(100, 30)) as tui:
        await tui.type("first\n")
        await tui.idle()
        assert "$" not in tui.text
        await tui.type("/model mine/stub\nsecond\n")
        await tui.shows("· $0.21+")
        await tui.type("/cost\n")
        await tui.shows("mine/free 1 2k 0% 10 unknown")
        await tui.shows("mine/stub 1 2k 0% 10 $0.21")
        await tui.shows("Costs are estimates")
