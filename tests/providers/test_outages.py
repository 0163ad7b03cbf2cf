"""A server that is down for a while, and what failed attempts cost."""

import asyncio
import contextlib

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.messages import Billed, Retrying
from evener_tui.providers.provider import ProviderError
from evener_tui.providers.transport.streaming import PATIENCE, Patience
from evener_tui.view.transcript.fold import Transcript
from tests.providers.exchange import CHAT, MESSAGES, RESPONSES, ask, configure, of_kind, opened, play, request
from tests.providers.streams import HELLO, cut_after_first_text, sse
from tests.support.agent import running
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio

FASTER = 3000  # than real time
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


@pytest.fixture
def real_schedule(short_delays, monkeypatch):
    monkeypatch.setattr(PATIENCE, "delays", tuple(delay / FASTER for delay in Patience().delays))


@pytest.mark.usefixtures("real_schedule")
@pytest.mark.parametrize("outage", [30, 180])
async def test_the_retries_outlast_a_busy_server(stub, outage):
    signals = []

    def waited():
        return FASTER * sum(each.delay for each in of_kind(Retrying, signals))

    stub.script = lambda _: Reply(status=503) if waited() < outage else Reply("back")
    assert (await ask(stub, signals=signals)).message.text == "back"


@pytest.mark.usefixtures("real_schedule")
@pytest.mark.parametrize(
    ("reply", "attempts"), [(Reply(status=503), 16), (Reply(status=500), 5), (cut_after_first_text(CHAT), 5)]
)
async def test_retries_end_and_only_an_outage_gets_many(stub, reply, attempts):
    play(stub, reply)
    with pytest.raises(ProviderError, match=f"Gave up after {attempts} attempts"):
        await ask(stub)


@pytest.mark.usefixtures("real_schedule")
async def test_a_server_that_has_answered_is_waited_for_while_it_refuses_connections():
    async def answer(reader, writer):
        await reader.readuntil(b"}]}")
        writer.write(f"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n{sse(HELLO[CHAT])}".encode())
        writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    port, signals = server.sockets[0].getsockname()[1], asyncio.Queue()
    async with opened(f"{CHAT}/m", f"http://127.0.0.1:{port}/v1") as model:
        await model.complete(request(tools=()), lambda _: None)
        server.close()
        second = asyncio.create_task(model.complete(request(tools=()), signals.put_nowait))
        for _ in range(5):
            assert "Cannot connect" in (await asyncio.wait_for(signals.get(), 10)).reason
        with contextlib.closing(await asyncio.start_server(answer, "127.0.0.1", port)):
            assert (await second).message.text == "Hello"


async def test_the_wait_counts_down_and_an_interrupt_ends_it(tmp_path):
    async with running(tmp_path) as agent:
        agent.replies(Reply(status=503), Reply(status=503, headers={"Retry-After": "59.1"}))
        await agent.submit("go")
        await agent.until(lambda: agent.status.activity == "retrying in 59 s")
        await agent.do(wire.TURN_INTERRUPT)
    assert [each.status for each in agent.of(ev.TurnFinished)] == ["interrupted"]
    transcript = Transcript()
    for retry in of_kind(Retrying, agent.live):
        transcript.apply(retry)
    assert ["Trying again in 59 s (2 of 5)" in each.notice.message for each in transcript.entries] == [True]


async def test_the_usage_of_a_failed_attempt_is_costed_but_is_no_step(tmp_path):
    configure(f"providers.{MESSAGES}.models.m = {{ input_price = 1, output_price = 0 }}")
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 4000}}}
    async with running(tmp_path, model=f"{MESSAGES}/m", max_steps=1) as agent:
        play(agent.stub, sse([start, OVERLOADED]), sse([start, *HELLO[MESSAGES][1:]]))
        await agent.send("go")
        await agent.restart()
        assert agent.status.cost_usd == pytest.approx(0.008)
        assert (await agent.call(wire.COST_READ)).total.input_tokens == 8000
    assert [(each.status, each.cost_usd) for each in agent.of(ev.TurnFinished)] == [("completed", 0.008)]


@pytest.mark.parametrize(
    ("protocol", "event"),
    [
        (CHAT, {"error": {"message": "No luck"}, "usage": {"prompt_tokens": 4000}}),
        (CHAT, {"choices": [{"finish_reason": "error"}], "usage": {"prompt_tokens": 4000}}),
        (RESPONSES, {"type": "response.failed", "response": {"usage": {"input_tokens": 4000}}}),
    ],
)
async def test_usage_that_comes_with_a_final_error_counts_too(stub, protocol, event):
    play(stub, sse([event]))
    signals = []
    with pytest.raises(ProviderError):
        await ask(stub, protocol, signals=signals)
    assert [each.usage.input_tokens for each in of_kind(Billed, signals)] == [4000]
