"""A receipt waits for the server's count, and neither misses a cut nor cries wolf."""

import json
import threading

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.messages import Request, UserMessage
from evener_tui.providers.tokens import estimate
from evener_tui.session.store.context import Anchor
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
        await agent.send(prose(6000, "talk"))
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


@pytest.mark.parametrize(
    ("text", "counted", "before", "verdict"),
    [
        (ENGLISH * 400, 3600, 0, "whole"),  # nine characters a token
        ((" " * 60 + "x\n") * 1000, 3000, 0, "whole"),
        (("-" * 79 + "\n") * 500, 1100, 0, "whole"),
        (prose(3500), 8192, 5100, "whole"),  # it grew to a round figure
        (prose(3500), 8192, 7200, "cut"),
        (prose(5500), 4096, 4096, "cut"),
        (prose(5500), 2050, 0, "cut"),
        (prose(12_000), 3777, 3900, "cut"),  # whole messages were dropped
        (prose(12_000), 1500, 9000, "miscounted"),  # only what the cache missed
    ],
    ids=lambda value: value if isinstance(value, int) else value[:5],
)
def test_a_count_is_held_only_against_what_no_tokenizer_could_do(text, counted, before, verdict):
    request, anchor = Request("", (UserMessage(text),), (), 1), Anchor("", before, 0) if before else None
    assert judge(request, "", counted, estimate(text), anchor) == verdict
