"""Against a real Ollama on its default settings, at EVENER_LIVE_OLLAMA_URL.

EVENER_LIVE_OLLAMA_MODEL names a model with tools and a window of 16k or more; the default is the first listed.
"""

import os

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol.items import SkillItem
from evener_tui.protocol.messages import Request, ToolMessage, UserMessage
from evener_tui.providers.provider import ContextOverflow
from evener_tui.providers.registry import list_models
from tests.providers.exchange import READ, configure, live_address, opened
from tests.session.scenes import endings, notices, outcomes
from tests.support.agent import running
from tests.support.files import write_skill

pytestmark = [pytest.mark.anyio, pytest.mark.live]

SKILL_TOKENS = 5000


@pytest.fixture
def address():
    return live_address("EVENER_LIVE_OLLAMA_URL")


@pytest.fixture
async def name(address):
    if chosen := os.environ.get("EVENER_LIVE_OLLAMA_MODEL"):
        return f"ollama/{chosen}"
    models, problems = await list_models("ollama/", {"ollama": address})
    assert problems == []
    return models[0].id


async def test_a_skill_longer_than_the_default_window_is_read_whole(project, address, name):
    write_skill(project / "skills", "sea", "Always mention the sea.\n" * (SKILL_TOKENS // 5))
    configure(f'providers.ollama.models."{name.removeprefix("ollama/")}".max_output_tokens = 24')
    async with running(project, model=name, base_url=address, permissions="ask") as agent:
        agent.patience = 900
        first = await agent.send("Say hello.", SkillItem("sea"))
        await agent.send("Say it again.")
        assert not agent.status.window_assumed
    assert (outcomes(first), endings(first)) == ([("sea", "user_selection", "delivered")], ["completed"])
    counts = [reply.usage.input_tokens for reply in agent.of(ev.ModelReplied)]
    assert SKILL_TOKENS < counts[0] < counts[-1]  # the second is mostly a cache hit, and is counted whole
    assert "prompt_cut" not in notices(agent.events)


async def test_a_call_and_its_result_go_round(address, name):
    question = UserMessage("Read the file a.txt")
    async with opened(name, address, 2048) as model:
        first = await model.complete(Request("", (question,), (READ,), 500), lambda _: None)
        (call,) = first.message.calls
        history = question, first.message, ToolMessage(call.id, "The lamp is green. " * 20)
        second = await model.complete(Request("", history, (READ,), 16), lambda _: None)
    assert (call.name, "a.txt" in call.arguments) == ("read_file", True)
    assert second.usage.input_tokens > first.usage.input_tokens + 100


async def test_a_prompt_longer_than_the_window_is_refused_and_not_cut(address, name):
    async with opened(name, address, 2048) as model:
        with pytest.raises(ContextOverflow) as caught:
            await model.complete(Request("", (UserMessage("word " * 3000),), (), 16), lambda _: None)
    assert caught.value.window == 2048
