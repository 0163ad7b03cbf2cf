"""A receipt waits for the server's count, and neither misses a cut nor cries wolf."""

import json
import threading

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.messages import AssistantMessage, Request, ToolCall, UserMessage
from evener_tui.providers.tokens import estimate
from evener_tui.session.turn.prompt_cut import judge
from tests.session.scenes import endings, names_in, notices, of, outcomes, prose, talk
from tests.support.agent import calls, running, text_in
from tests.support.files import write_skill
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio

ENGLISH = "Considerable international organisations nevertheless communicate responsibilities. "


def cutting_at(window, reply=None):
    def answer(request):
        counted = min(window, len(json.dumps(request)) // 4)
        return Reply("an answer", reply.calls if reply and counted == window else (), prompt_tokens=counted)

    return answer


async def test_a_cut_prompt_gets_no_receipt_and_fails_its_input_with_the_cause(project, skills):
    write_skill(skills, "big", prose(5000))
    async with running(project) as agent:
        agent.usually["turn"] = cutting_at(4096, calls("shell", command="touch ran"))
        events = await agent.send("/big")
        assert (outcomes(events), endings(events)) == ([("big", "user_slash", "prompt_cut")], ["prompt_cut"])
        assert (notices(events)[0], of(ev.SkillActivated | ev.ModelReplied, events)) == ("prompt_cut", [])
        await agent.restart()
        assert agent.status.window == 4096
        await agent.call(wire.MODEL_SET, name=agent.status.model)
        assert agent.status.window == 200_000
    assert not (project / "ran").exists()


async def test_a_conversation_that_outgrows_the_real_window_is_compacted_and_sent_again(project, skills):
    write_skill(skills, "tidy", prose(1500))
    async with running(project) as agent:
        agent.usually["turn"] = cutting_at(8192)
        assert endings(await agent.send(prose(5000, "talk"))) == ["completed"]
        events = await agent.send("/tidy " + prose(1500, "more"))
    assert (outcomes(events), endings(events)) == ([("tidy", "user_slash", "delivered")], ["completed"])
    assert (len(of(ev.CompactionPublished, events)), agent.status.window) == (1, 8192)
    assert (names_in(agent.request), len(json.dumps(agent.request)) // 4 < 8192) == (["tidy"], True)


async def test_a_receipt_that_no_count_had_confirmed_is_corrected(project, skills):
    write_skill(skills, "big", prose(6000))
    async with running(project) as agent:
        agent.replies(Reply("first, the rest", chunk_chars=5, hold=threading.Event()))
        await agent.submit("/big")
        await agent.until(lambda: agent.live)
        assert outcomes(await agent.do(wire.TURN_INTERRUPT)) == [("big", "user_slash", "delivered")]
        agent.usually["turn"] = cutting_at(4096)
        assert ("big", "user_slash", "prompt_cut") in outcomes(await agent.send("go on"))


async def test_a_count_that_can_be_no_window_leaves_the_answer_and_a_doubt(project, skills):
    write_skill(skills, "big", prose(6000))
    async with running(project) as agent:
        agent.replies(Reply(prompt_tokens=12))
        events = await agent.send("/big")
    assert (endings(events), notices(events), agent.status.window) == (["completed"], ["prompt_cut"], 200_000)
    assert "counted 12 tokens" in of(ev.SkillOutcome, events)[-1].message


async def test_a_stream_that_fails_after_its_role_chunk_gives_no_receipt(project, skills):
    write_skill(skills, "tidy")
    role = {"choices": [{"index": 0, "delta": {"role": "assistant"}}]}
    error = {"error": {"message": "This model's maximum context length is exceeded"}}
    async with running(project) as agent:
        agent.usually["turn"] = Reply(raw=f"data: {json.dumps(role)}\n\ndata: {json.dumps(error)}\n\n")
        events = await agent.send("/tidy")
    assert (outcomes(events), of(ev.SkillActivated, events)) == ([("tidy", "user_slash", "context_budget")], [])


async def test_an_overflow_that_names_the_window_teaches_it(project):
    async with running(project) as agent:
        await agent.send(prose(20_000))
        await talk(agent)
        agent.replies(Reply(status=400, error="The model is loaded with context length of only 16384 tokens"))
        assert endings(await agent.send("go on")) == ["completed"]
    assert (agent.status.window, len(text_in(agent.request)) < 30_000) == (16_384, True)


CHINESE, FIGURES = "请把这个函数的错误处理改成重试三次。" * 400, "12,3.5,7,0.25\n" * 600


@pytest.mark.parametrize(
    ("text", "counted", "again", "verdict"),
    [
        (ENGLISH * 400, 3600, None, "whole"),  # nine characters a token
        ((" " * 60 + "x\n") * 1000, 3000, None, "whole"),
        (("-" * 79 + "\n") * 500, 1100, None, "whole"),
        (prose(5500), 4096, 4120, "whole"),  # a round figure by chance
        (prose(5500), 4096, 4096, "cut"),
        (prose(7000), 4096, None, "cut"),
        (CHINESE, 4096, None, "cut"),
        (FIGURES, 2050, 2050, "cut"),
        (prose(12_000), 3777, 3777, "cut"),  # whole messages were dropped
        (prose(12_000), 1852, 10_500, "miscounted"),  # only what the cache missed
    ],
    ids=lambda value: value[:5] if isinstance(value, str) else value,
)
@pytest.mark.parametrize("in_a_call", [False, True])
async def test_a_suspect_count_is_checked_and_no_other(text, counted, again, verdict, in_a_call):
    asked = []

    async def recount(request):
        asked.append(request)
        return again

    message = AssistantMessage(calls=(ToolCall("id", "write_file", text),)) if in_a_call else UserMessage(text)
    assert await judge(Request("", (message,), (), 1), counted, estimate(text), None, recount) == verdict
    assert len(asked) == (again is not None)


async def test_a_gateway_that_leaves_out_cached_tokens_is_checked_once_and_teaches_no_window(project):
    async with running(project) as agent:
        agent.usually["turn"] = lambda request: Reply(prompt_tokens=None if "Ignore this" in text_in(request) else 1852)
        for text in (prose(9000), "again", "and again"):
            assert endings(await agent.send(text)) == ["completed"]
    assert (len(agent.requests()), agent.status.window) == (4, 200_000)


async def test_a_learned_window_is_forgotten_when_the_server_lists_another(project):
    async with running(project, window=32_000) as agent:
        agent.usually["turn"] = cutting_at(4096)
        await agent.send(prose(6000))
        agent.stub.window = 131_072
        await agent.restart()
        assert agent.status.window == 131_072
