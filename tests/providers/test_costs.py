"""Usage and its cost. Each expected cost is worked out in the comment beside it, in millionths of a dollar."""

import pytest

from evener_tui.protocol.messages import Usage
from evener_tui.providers.model_table import Row, model_table
from tests.providers.exchange import CHAT, MESSAGES, PROTOCOLS, RESPONSES, ask, configure, opened, play, request
from tests.providers.streams import HELLO, chat, sse

pytestmark = pytest.mark.anyio


def with_usage(usage):
    events = chat({"content": "Hello"})
    return sse([*events[:-2], {"choices": [], "usage": usage}, "[DONE]"])


def set_prices(provider, **prices):
    configure("\n".join(f"providers.{provider}.models.m.{name}_price = {price}" for name, price in prices.items()))


@pytest.mark.parametrize("protocol", [CHAT, RESPONSES, MESSAGES])
async def test_fresh_cached_written_and_output_tokens_each_have_their_price(stub, protocol):
    set_prices(protocol, input=3, output=15, cache_read=0.3, cache_write=3.75)
    play(stub, sse(HELLO[protocol]))
    # 10 x 3 + 60 x 0.3 + 30 x 3.75 + 7 x 15 = 30 + 18 + 112.5 + 105
    assert (await ask(stub, protocol)).usage == Usage(100, 7, 60, 30, pytest.approx(265.5e-6))


async def test_cached_tokens_without_a_price_cost_what_input_does(stub):
    set_prices(CHAT, input=2, output=10)
    play(stub, sse(HELLO[CHAT]))
    assert (await ask(stub)).usage.cost_usd == pytest.approx(270e-6)  # 100 x 2 + 7 x 10


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(("prices", "cost"), [({}, None), ({"input": 1}, None), ({"input": 0, "output": 0}, 0)])
async def test_no_price_is_not_the_same_as_free(stub, protocol, prices, cost):
    set_prices(protocol, **prices)
    play(stub, sse(HELLO[protocol]))
    assert (await ask(stub, protocol)).usage.cost_usd == cost


@pytest.mark.parametrize(
    ("reported", "cost"),
    [
        ({"cost": 0.0123}, 0.0123),
        ({"cost": 0}, 0),
        ({"cost": 0.5, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.5}}, 0.5),
        ({"cost": 0.025, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.5}}, 0.525),
    ],
)
async def test_the_providers_own_cost_wins(stub, reported, cost):
    set_prices(CHAT, input=3, output=15)
    play(stub, with_usage({"prompt_tokens": 100, "completion_tokens": 7, **reported}))
    assert (await ask(stub)).usage == Usage(100, 7, cost_usd=pytest.approx(cost), cost_reported=True)


@pytest.mark.parametrize(
    ("usage", "read"),
    [
        ({"prompt_tokens": 758, "completion_tokens": 102, "total_tokens": 1725}, Usage(758, 967)),
        ({"prompt_tokens": 90, "completion_tokens": 7, "prompt_cache_hit_tokens": 64}, Usage(90, 7, 64)),
        ({"prompt_tokens": 4, "prompt_tokens_details": {"cached_tokens": 9000}}, Usage(9004, 0, 9000)),
        ({"prompt_tokens": 0, "completion_tokens": 7, "total_tokens": 107}, None),
        ({"prompt_tokens": 9, "completion_tokens": None, "cost": {"total": 1}}, Usage(9, 0)),
    ],
    ids=["thinking left out of the output", "DeepSeek", "cache left out of the prompt", "not counted", "odd fields"],
)
async def test_usage_means_the_same_whoever_reports_it(stub, usage, read):
    play(stub, with_usage(usage))
    assert (await ask(stub)).usage == read


@pytest.mark.usefixtures("vendors")
@pytest.mark.parametrize(
    ("prompt", "cost"),
    [(200_000, 0.412), (200_001, 0.818004)],  # 200,000 x 2 + 1,000 x 12; 200,001 x 4 + 1,000 x 18
)
async def test_a_long_prompt_is_billed_at_the_higher_prices_throughout(stub, monkeypatch, prompt, cost):
    row = Row(1_000_000, 64_000, True, (2, 12, 0.2, None), 200_000, (4, 18, 0.4, None))
    monkeypatch.setitem(model_table().models, "gemini/m", row)
    play(stub, with_usage({"prompt_tokens": prompt, "completion_tokens": 1000}))
    async with opened("gemini/m") as model:
        assert (await model.complete(request(), lambda _: None)).usage.cost_usd == pytest.approx(cost)
