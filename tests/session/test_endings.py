"""Turns that go nowhere end, and say why."""

import time
from itertools import count

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from tests.providers.exchange import configure
from tests.session.scenes import endings, notices, prose
from tests.support.agent import calls, running, text_in
from tests.support.files import write
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio


async def test_a_refusal_fails_the_turn_and_its_call_does_not_run(project):
    async with running(project) as agent:
        agent.replies(Reply("No.", calls("shell", command="touch ran").calls, finish="content_filter"))
        assert endings(await agent.send("go")) == ["refusal"]
        assert endings(await agent.send("something else")) == ["completed"]
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    "arguments", ['{"file_path": "a", "content": "the first pa', '{"file_path": "a", "content": ""}']
)
async def test_calls_that_the_output_limit_cuts_are_not_run_and_the_third_ends_the_turn(project, arguments):
    async with running(project) as agent:
        agent.usually["turn"] = Reply("", (("write_file", arguments),), finish="length")
        assert endings(await agent.send("go")) == ["output_limit"]
    limit = agent.request["max_tokens"]
    assert (len(agent.requests()), (project / "a").exists()) == (3, False)
    assert f"output limit of {limit:,} tokens" in text_in(agent.request)
    assert "smaller pieces" in text_in(agent.request)


@pytest.mark.parametrize(
    "reply",
    [
        lambda number: calls("shell", command="echo same"),
        lambda number: calls("shell", command=f"echo {number % 3}"),
        lambda number: calls("shell", command="echo 1 passed in 0.$RANDOM s"),
        lambda number: calls("glob", pattern="*") if number % 3 == 0 else "",
        lambda number: calls("read_file", file_path=f"missing-{number}"),
    ],
    ids=["one call", "a circle of calls", "only the time differs", "empty between", "only failures"],
)
async def test_a_turn_without_progress_is_nudged_and_then_stopped(project, reply):
    serial = count()
    async with running(project) as agent:
        agent.usually["turn"] = lambda _: reply(next(serial))
        assert endings(await agent.send("go")) == ["no_progress"]
    assert len(agent.requests()) <= 25
    assert text_in(agent.request).count("Change your approach") == 1


@pytest.mark.parametrize("exit_code", [0, 1])
async def test_waiting_on_something_that_changes_is_progress(project, exit_code):
    async with running(project) as agent:
        agent.replies(*[calls("shell", command=f"echo >> ticks; wc -l ticks; exit {exit_code}")] * 14)
        events = await agent.send("go")
    assert (endings(events), notices(events)) == (["completed"], [])


async def test_an_empty_answer_is_asked_for_again_and_then_fails_the_turn(project):
    async with running(project) as agent:
        agent.replies("", "at last")
        assert endings(await agent.send("go")) == ["completed"]
        agent.replies("", " \n", "")
        assert endings(await agent.send("again")) == ["empty_answer"]
        assert endings(await agent.do(wire.TURN_CONTINUE)) == ["completed"]
    assert [each.message.text for each in agent.of(ev.ModelReplied)] == ["at last", "ok"]


async def test_words_beside_a_failed_call_are_no_answer_and_nor_is_a_call_written_as_text(project):
    async with running(project) as agent:
        agent.replies(Reply("I will read it.", calls("read_file", file_path="absent").calls), "", "", "")
        assert endings(await agent.send("go")) == ["empty_answer"]
        agent.replies('<tool_call>{"name": "glob", "arguments": {"pattern": "*"}}</tool_call>')
        events = await agent.send("again")
    assert (endings(events), notices(events)) == (["unparsed_call"], ["unparsed_call"])


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("Let me look.\n<tool_call>CALL</tool_call>", "unparsed_call"),
        ("```json\nCALL\n```", "unparsed_call"),
        ("Qwen writes <tool_call>CALL</tool_call> for that.", "completed"),
    ],
)
async def test_a_call_written_as_text_fails_the_turn_unless_it_is_quoted(project, text, ending):
    async with running(project) as agent:
        agent.replies(text.replace("CALL", '{"name": "glob", "arguments": {"pattern": "*"}}'))
        assert endings(await agent.send("go")) == [ending]


async def test_the_answer_gets_what_the_model_allows_and_the_window_has_left(project):
    configure("[providers.openai-compatible.models.stub]\nmax_output_tokens = 16000")
    async with running(project, window=32_000) as agent:
        await agent.send("short")
        await agent.send(prose(15_000))
    short, long = (request["max_tokens"] for request in agent.requests())
    assert short == 16_000
    assert 4000 < long < 32_000 - len(text_in(agent.request)) // 4


async def test_the_prompt_has_the_date_and_the_branch_of_the_sessions_start(project):
    head = write(project / ".git/HEAD", "ref: refs/heads/feature/x\n")
    async with running(project) as agent:
        await agent.send("one")
        write(head, "ref: refs/heads/other\n")
        await agent.restart()
        await agent.send("two")
    first, second = (request["messages"][0]["content"] for request in agent.requests())
    began = time.strftime("%Y-%m-%d", time.localtime(agent.events[0].created))
    assert (first == second, f'{began}, on the git branch "feature/x"' in first) == (True, True)
