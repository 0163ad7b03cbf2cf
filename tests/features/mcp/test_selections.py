import json

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import CommandItem, FileItem
from evener_tui.protocol.reports import AskAnswer, Response
from tests.features.mcp.plain_server import PNG, RESOURCES
from tests.features.mcp.servers import configure, settled
from tests.support.agent import calls, running, skills_in, text_in, texts_in

pytestmark = pytest.mark.anyio


def delivered(events):
    return [
        each.instruction.name
        for each in events
        if isinstance(each, ev.InstructionOutcome) and each.status == "delivered"
    ]


async def test_a_prompt_is_a_command(project, plain):
    configure(plain=plain.entry())
    async with running(project) as agent:
        for typed, arguments in {
            "a.py": {"file": "a.py"},
            "'my file.py' don't  miss\nthis": {"file": "my file.py", "focus": "don't  miss\nthis"},
            'focus="a b" x=1': {"focus": "a b", "file": "x=1"},
        }.items():
            assert delivered(await agent.send(f"/mcp__plain__review {typed}")) == ["mcp__plain__review"]
            assert skills_in(agent.request, "command")[-1][1] == f"Review with {json.dumps(arguments)} !`date` $1"
        await agent.send("/mcp__plain__hello in French")
        assert "/mcp__plain__hello in French" in text_in(agent.request)
        assert PNG in json.dumps(agent.request)
        assert delivered(await agent.send("please", CommandItem("mcp__plain__hello"))) == ["mcp__plain__hello"]
        listed = {each.name: each.argument_hint for each in agent.setup.diagnostics.commands}
        assert listed["mcp__plain__review"] == "file [focus]"


async def test_a_resource_goes_whole_and_outlasts_a_restart_and_a_compaction(project, plain):
    configure(plain=plain.entry())
    async with running(project) as agent:
        events = await agent.send(
            "use", FileItem("notes://style", server="plain"), FileItem("notes://logo", server="plain")
        )
        assert delivered(events) == ["plain:notes://style", "plain:notes://logo"]
        configure()
        await agent.restart()
        await agent.send("more " * 30_000)
        carriable = (await agent.call(wire.COMPACT_PLAN)).carriable
        await agent.send("and more")
        await agent.compact(carry=tuple(each.invocation for each in carriable))
        await agent.send("again")
        assert "use" not in texts_in(agent.request)
        assert ("plain:notes://style", RESOURCES["notes://style"][0]["text"]) in skills_in(agent.request, "file")
        assert PNG in json.dumps(agent.request)


async def test_what_cannot_go_whole_fails_its_input(project, plain):
    configure(plain=plain.entry(), down=plain.entry(fails_if=str(project)))
    async with running(project, window=32_000) as agent:
        for selection, why in (
            ("/mcp__plain__review", "needs file. Type it as /mcp__plain__review file [focus]"),
            ("/mcp__plain__broken", "no such thing as 'broken'"),
            ("/mcp__plain__nothing", "No MCP server has the prompt"),
            ("/mcp__down__review a.py", "cannot open the database"),
            (FileItem("notes://archive", server="plain"), "binary data (application/zip, 4 bytes)"),
            (FileItem("notes://huge", server="plain"), "nothing is ever cut to fit"),
            (FileItem("notes://none", server="plain"), "no such thing as"),
            (FileItem("notes://style", server="gone"), "no MCP server called gone"),
        ):
            failure = next(each for each in await agent.send(selection) if isinstance(each, ev.InputFailed))
            assert why in failure.message
        assert not agent.requests()


async def test_a_resource_that_is_only_typed_is_said_to_be_text(project, plain):
    configure(plain=plain.entry())
    async with running(project) as agent:
        await agent.send(
            "see @plain:notes://style, @plain:notes://logo and me@plain:22", FileItem("notes://style", server="plain")
        )
        assert [each.message.partition(",")[0] for each in agent.of(ev.Notice)] == ["@plain:notes://logo went as text"]


async def test_resources_are_completed(project, plain):
    configure(plain=plain.entry())
    async with running(project) as agent:
        await settled(agent)
        assert agent.setup.resource_servers == ("plain",)
        for query, count in (("plain:", 4), ("plain:styl", 1), ("plain:zz", 0)):
            assert len((await agent.call(wire.MCP_RESOURCES, name=query)).resources) == count


FORM = {
    "type": "object",
    "properties": {
        "count": {"type": "integer", "minimum": 1},
        "size": {"type": "string", "oneOf": [{"const": "s", "title": "Small"}, {"const": "l", "title": "Large"}]},
        "gift": {"type": "boolean", "default": True},
        "note": {"type": "string"},
    },
    "required": ["count"],
}


async def test_a_servers_question_is_a_question_like_any_other(project, plain):
    configure(plain=plain.entry())
    async with running(project) as agent:

        async def asked():
            agent.replies(calls("mcp__plain__ask", message="Your order?", requestedSchema=FORM))
            await agent.send("go")
            return agent.status.question

        question = await asked()
        assert (question.server, question.queries[0].text) == ("plain", "Your order?\ncount (minimum 1)")
        chosen = (Response((label,)) for label in ("Large", "No", "Leave it empty"))
        await agent.answer(AskAnswer((Response(text="0"), *chosen)))
        await agent.until(lambda: agent.status.question)
        assert "It must be at least 1." in agent.status.question.queries[0].text
        await agent.answer(AskAnswer(message="2"))
        accepted = {"action": "accept", "content": {"size": "l", "gift": False, "count": 2}}
        assert json.loads(texts_in(agent.request)[-1]) == accepted

        for answer, action in (
            (AskAnswer((Response(text="3"),), "private", declined=True), "decline"),
            (AskAnswer(unattended=True), "cancel"),
        ):
            await asked()
            await agent.answer(answer)
            assert json.loads(texts_in(agent.request)[-1]) == {"action": action}

        await asked()
        await agent.do(wire.TURN_INTERRUPT)
        await agent.until(lambda: agent.status.question is None)
