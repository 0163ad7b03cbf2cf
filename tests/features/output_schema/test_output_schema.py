"""An answer that must be valid by a schema, in a real session."""

from threading import Event

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from tests.support.agent import calls, running, text_in, texts_in
from tests.support.files import write, write_skill
from tests.support.hooks import write_hooks
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio

SCHEMA = {"type": "object", "required": ["count"], "properties": {"count": {"type": "number"}}}
TOLD = '"required": ["count"]'


async def ask(agent, text="count them", schema=SCHEMA):
    input_id = wire.new_mutation_id()
    await agent.call(wire.OUTPUT_SET, schema=schema, input_id=input_id)
    await agent.submit(text, client_mutation_id=input_id)


async def answered(agent, *replies, **input):
    agent.replies(*replies)
    await ask(agent, **input)
    await agent.idle()
    return agent.of(ev.TurnFinished)[-1]


def outputs(agent):
    return [each.value for each in agent.of(ev.OutputAccepted)]


async def test_a_value_is_taken_bare_or_from_one_fence(project):
    answers = (
        ' {"count": 1, "s": "```"}\n',
        '```json\n{"count": 1, "s": "```"}\n```',
        'Here it is:\r\n\r\n```\r\n{"count": 1,\r\n "s": "```"}\r\n```\r\nDone.',
        '~~~json\n{"count": 1, "s": "```"}~~~',
    )
    async with running(project) as agent:
        for answer in answers:
            await answered(agent, answer)
        assert outputs(agent) == [{"count": 1, "s": "```"}] * len(answers)
        assert len(agent.requests()) == len(answers)


async def test_an_invalid_answer_goes_back_with_its_errors(project):
    faults = {
        '{"count": "two"}': "$.count: 'two' is not of type 'number'",
        "There are two.": "not valid JSON",
        '{"count": NaN}': "not valid JSON",
        '{"count": 1e999}': "not valid JSON",
        '{"count": "x", "count": 2}': "appears twice",
        '```\n{"count": 1}\n```\nor\n```\n{"count": 2}\n```': "not valid JSON",
        "[" * 5000: "nested too deeply",
    }
    async with running(project) as agent:
        for answer, error in faults.items():
            assert (await answered(agent, answer, '{"count": 2}')).status == "completed"
            assert error in texts_in(agent.request)[-1]
        assert outputs(agent) == [{"count": 2}] * len(faults)


async def test_it_goes_back_twice_at_most_and_a_crash_gives_no_more_tries(project):
    async with running(project) as agent:
        agent.usually["turn"] = "prose"
        agent.replies("prose", Reply("cut by the crash", hold=Event()))
        await ask(agent)
        await agent.until(lambda: len(agent.requests()) == 2)
        await agent.restart()
        assert (agent.of(ev.TurnFinished)[-1].error_code, len(agent.of(ev.ModelReplied))) == ("invalid_output", 3)
        await agent.restart()
        assert agent.setup.output_due
        agent.replies("prose", '{"count": 3}')
        await agent.do(wire.TURN_CONTINUE)
        assert (outputs(agent), text_in(agent.request).count(TOLD)) == ([{"count": 3}], 1)


async def test_the_schema_binds_neither_a_delegate_nor_the_next_input(project):
    async with running(project) as agent:
        await answered(agent, calls("delegate", task="look"), '{"count": 1}')
        (delegated,) = agent.requests("delegate")
        assert TOLD not in text_in(delegated)
        assert (await agent.send("thanks"))[-1].status == "completed"
        assert (outputs(agent), len(agent.requests())) == ([{"count": 1}], 3)


@pytest.mark.parametrize("is_late", [False, True])
async def test_the_model_has_the_schema_after_a_compaction(project, is_late):
    write(project / "big.txt", "A line of the big file.\n" * 1000)
    async with running(project, window=40_000) as agent:
        await agent.send("an earlier turn")
        if is_late:  # as with `run --continue --output-schema`
            agent.replies(calls("glob", pattern="*"), Reply(status=400))
            await agent.send("count them")
        reads = [calls("read_file", file_path="big.txt", offset=at + 1) for at in range(2)]
        agent.replies(*reads, calls("compact_context", note_to_self="Go on."), '{"count": 1000}')
        if is_late:
            await agent.call(wire.OUTPUT_SET, schema=SCHEMA)
            await agent.do(wire.TURN_CONTINUE)
        else:
            await answered(agent)
        assert agent.of(ev.CompactionPublished)
        assert (text_in(agent.request).count(TOLD), outputs(agent)) == (1, [{"count": 1000}])


async def test_a_schema_that_does_not_fit_fails_its_input(project):
    async with running(project, window=16_000) as agent:
        ending = await answered(agent, schema=SCHEMA | {"description": "many words " * 20_000})
        assert (ending.error_code, agent.requests()) == ("context_budget", [])


async def test_the_last_answer_counts_when_a_hook_and_a_check_send_the_model_back(project, config):
    write_hooks(config / "hooks.json", Stop="test -e asked || { touch asked; echo 'Look again.' >&2; exit 2; }")
    write_skill(project / "skills", "careful", "Read it back.\n")
    check = '[[check]]\nquote = "Read it back."\ndid = "Read"\nafter = "Edit"\nremind = true\n'
    write(project / "skills/careful/checks.toml", check)
    async with running(project) as agent:
        work = (calls("write_file", file_path="a.txt", content="a"), '{"count": 1}', "no", "no", '{"count": 2}')
        after_reminder = (calls("read_file", file_path="a.txt"), "I read it.", '{"count": 3}')
        assert (await answered(agent, *work, *after_reminder, text="/careful go")).status == "completed"
        assert "Look again." in text_in(agent.request)
        assert outputs(agent) == [{"count": 2}, {"count": 3}]
        assert [each.unmet for each in agent.of(ev.SkillChecked)] == [0]
