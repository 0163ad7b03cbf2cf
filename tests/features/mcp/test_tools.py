import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from evener_tui.features.mcp import feature
from evener_tui.features.mcp.schemas import acceptable
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from tests.features.mcp.plain_server import PNG, TEXT
from tests.features.mcp.servers import configure, reports, result_of, servers_of, settled
from tests.support.agent import calls, running, text_in, tools_in
from tests.support.model_server import Reply
from tests.support.program import PROGRAM

pytestmark = pytest.mark.anyio


def served(request):
    return {name: tool for name, tool in tools_in(request).items() if re.match("mcp__|find_tools|call_tool", name)}


async def test_the_real_git_and_time_servers(project):
    subprocess.run(["git", "init", "-q", project], check=True)
    (project / "new.txt").write_text("new")
    programs = Path(sys.executable).parent
    configure(git={"command": str(programs / "mcp-server-git")}, time={"command": str(programs / "mcp-server-time")})
    async with running(project) as agent:
        agent.patience = 60
        assert {each.state for each in (await settled(agent)).values()} == {"connected"}
        assert "new.txt" in await result_of(agent, "mcp__git__git_status", repo_path=str(project))
        arguments = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
        assert "T21:00:00+09:00" in await result_of(
            agent, "call_tool", name="mcp__time__convert_time", arguments=arguments
        )
        found = await result_of(agent, "find_tools", query="show the commit history log")
        assert json.loads(found.split("\n")[0])["name"] == "mcp__git__git_log"
        assert "Mars" in await result_of(agent, "mcp__time__get_current_time", timezone="Mars/Base")
        assert agent.of(ev.ToolFinished)[-1].result.is_error


def test_with_no_server_the_sdk_is_never_imported(project):
    command = [PROGRAM[0], "-X", "importtime", *PROGRAM[1:], "run", "--model", "preview", "hello"]
    imported = subprocess.run(command, cwd=project, capture_output=True, text=True, check=True).stderr
    assert "evener_tui.session.runtime" in imported
    assert not re.search(r"\| +(mcp|pydantic|evener_tui.features.mcp.server)$", imported, re.M)


async def test_few_tools_are_offered_directly_and_results_come_through(project, plain):
    configure(plain=plain.entry(instructions="Echo before you answer."))
    async with running(project) as agent:
        assert (
            await result_of(agent, "mcp__plain__echo", text="hi", more=None) == 'echo got {"text": "hi", "more": null}'
        )
        assert served(agent.request)["mcp__plain__echo"]["parameters"] == TEXT
        assert "find_tools" not in served(agent.request)
        assert "Echo before you answer." in json.dumps(agent.request["tools"])

        async def answered(*content, **rest):
            return await result_of(agent, "mcp__plain__answer", content=content, **rest)

        same = {"type": "text", "text": '{"a": 1}'}
        assert await answered(same, structuredContent={"a": 1}) == '{"a": 1}'
        assert await answered(same, structuredContent={"a": 1, "b": 2}) == '{"a": 1}\n{"a": 1, "b": 2}'
        assert await answered({"type": "text", "text": "no"}, isError=True) == "no"
        assert agent.of(ev.ToolFinished)[-1].result.is_error
        said = await answered(
            {"type": "image", "data": PNG, "mimeType": "image/jpeg"},
            {"type": "audio", "data": "", "mimeType": "audio/wav"},
        )
        assert "audio (audio/wav)" in said
        assert f"data:image/png;base64,{PNG}" in json.dumps(agent.request)
        assert "not valid MCP" in await answered({"type": "text"})

        long = "".join(f"line {n}\n" for n in range(8000))
        said = await answered({"type": "text", "text": long})
        assert len(said) < 31_000
        assert Path(re.search(r"output is in (\S+):", said)[1]).read_text() == long


async def test_500_tools_cost_a_bounded_index_and_rules_see_real_names(project, plain):
    async with running(project) as agent:
        await agent.send("go")
        bare = len(json.dumps(agent.request))
    configure(plain=plain.entry(many=500))
    async with running(
        project, permissions="ask", allow=("mcp__plain__report_7",), deny=("mcp__plain__echo",)
    ) as agent:
        await agent.send("go")
        assert len(json.dumps(agent.request)) - bare <= 8000
        assert list(served(agent.request)) == ["find_tools", "call_tool"]
        assert "echo" not in served(agent.request)["find_tools"]["description"]
        found = await result_of(agent, "find_tools", query="report number 437")
        assert json.loads(found.split("\n")[0])["name"] == "mcp__plain__report_437"
        assert "No tool matches" in await result_of(agent, "find_tools", query="echo")

        assert "got" in await result_of(agent, "call_tool", name="mcp__plain__report_7", arguments='{"text": "a"}')
        finished = agent.of(ev.ToolFinished)[-1]
        assert (finished.name, finished.result.allowed_by) == ("mcp__plain__report_7", "rule mcp__plain__report_7")
        assert "Denied by the deny rule mcp__plain__echo" in await result_of(
            agent, "call_tool", name="mcp__plain__echo"
        )
        assert "Did you mean mcp__plain__crash" in await result_of(agent, "call_tool", name="crash")
        agent.replies(calls("call_tool", name="mcp__plain__report_70", arguments={"text": "b"}))
        await agent.send("go")
        approval = agent.status.question.approval
        assert (approval.title, approval.body) == ("Call mcp__plain__report_70?", '{"text": "b"}')
        assert [each["params"]["name"] for each in plain.heard("tools/call")] == ["report_7"]


async def test_a_hook_sees_the_real_name_through_call_tool(project, plain, home):
    configure(plain=plain.entry(many=100))
    guard = {"matcher": "mcp__plain__echo", "hooks": [{"type": "command", "command": "cat >&2; exit 2"}]}
    (home / ".config/evener/hooks.json").write_text(json.dumps({"hooks": {"PreToolUse": [guard]}}))
    async with running(project) as agent:
        said = await result_of(agent, "call_tool", name="mcp__plain__echo", arguments={"text": "a"})
    assert '"tool_name":"mcp__plain__echo","tool_input":{"text":"a"}' in said.replace(" ", "")
    assert not plain.heard("tools/call")


async def test_a_hint_grants_nothing_and_plan_mode_asks_despite_a_rule(project, plain):
    configure(plain=plain.entry())
    async with running(project, permissions="accept-edits") as agent:
        agent.replies(calls("mcp__plain__echo"))
        await agent.send("go")
        assert agent.status.question.approval.rules == ("mcp__plain__echo",)
        await agent.answer(ApprovalAnswer("session"))
        assert "got" in await result_of(agent, "mcp__plain__echo", text="again")
        await agent.restart(permissions="plan", allow=("mcp__plain",))
        agent.replies(calls("mcp__plain__echo"))
        await agent.send("go")
        assert "plan mode" in agent.status.question.approval.reason
        assert len(plain.heard("tools/call")) == 2


async def test_progress_shows_and_an_interrupt_cancels_the_call(project, plain):
    configure(plain=plain.entry())
    async with running(project) as agent:
        agent.replies(calls("mcp__plain__hang"))
        await agent.submit("go")
        await agent.until(lambda: any(getattr(each, "text", "") == "1 of 3 · working" for each in agent.live))
        await agent.do(wire.TURN_INTERRUPT)
        await agent.until(lambda: plain.heard("notifications/cancelled"))
        assert "got" in await result_of(agent, "mcp__plain__echo")
        assert len(plain.heard("start")) == 1


async def test_a_call_that_a_crash_cut_is_uncertain_and_one_that_waited_still_runs(project, plain):
    configure(plain=plain.entry())
    async with running(project) as agent:
        agent.replies(calls("mcp__plain__hang"))
        await agent.submit("go")
        await agent.until(lambda: plain.heard("tools/call"))
        await agent.restart(permissions="ask")
        assert "outcome unknown" in text_in(agent.request)
        assert "mcp__plain__hang" in served(agent.request)
        agent.replies(calls("mcp__plain__echo"))
        await agent.send("go")
        await agent.restart()
        await agent.answer(ApprovalAnswer("once"))
        assert [each["params"]["name"] for each in plain.heard("tools/call")] == ["hang", "echo"]


async def test_a_late_server_is_named_and_joins_only_between_turns(project, plain, tmp_path, monkeypatch):
    monkeypatch.setattr(feature, "WAIT_SECONDS", 0.05)
    configure(plain=plain.entry(gate=str(tmp_path / "gate")))
    async with running(project) as agent:
        hold = threading.Event()
        agent.replies(Reply("wait", calls=(("glob", {"pattern": "*"}),), hold=hold))
        await agent.submit("go")
        await agent.until(agent.requests)
        assert "plain was not ready after 0.05 s" in agent.of(ev.Notice)[-1].message
        (tmp_path / "gate").touch()
        await settled(agent)
        await agent.call(wire.THREAD_RELOAD)
        hold.set()
        await agent.idle()
        assert [served(each) for each in agent.requests()] == [{}, {}]

        await result_of(agent, "mcp__plain__grow")
        assert agent.requests()[-2]["tools"] == agent.request["tools"]
        server = servers_of(agent).named("plain")
        await agent.until(lambda: any(each.own_name == "grown" for each in server.listing.tools))
        await agent.send("go")
        assert "mcp__plain__grown" in served(agent.request)
        assert len(plain.heard("start")) == 1


async def test_delegates_share_the_servers_within_their_role(project, plain, home):
    configure(plain=plain.entry(many=100))
    (roles := home / ".config/evener/agents").mkdir()
    (roles / "echoer.md").write_text("---\nname: echoer\ndescription: Echoes.\ntools: mcp__plain__echo\n---\nEcho.")
    async with running(project) as agent:
        agent.replies(calls("mcp__plain__echo"), calls("call_tool", name="mcp__plain__crash"), to="delegate")
        await result_of(agent, "delegate", task="echo", agent_type="echoer")
        last = agent.requests("delegate")[-1]
        assert list(served(last)) == ["mcp__plain__echo"]
        assert "echo got {}" in text_in(last)
        assert "No MCP server has a tool called mcp__plain__crash" in text_in(last)
        assert len(plain.heard("start")) == 1


async def test_what_a_local_server_writes_can_be_undone(project, plain):
    configure(plain=plain.entry())
    async with running(project) as agent:
        await result_of(agent, "mcp__plain__write", text="made.txt")
        assert (project / "made.txt").exists()
        await agent.do(wire.REWIND_START)
        assert not (project / "made.txt").exists()


async def test_names_are_made_acceptable_and_stay_apart(project, plain):
    names = ["a.b", "a_b", "a b", "x" * 100, "x" * 101, "größe\x1b[2J"]
    configure(**{"my server": plain.entry(tools=[{"name": name, "inputSchema": {"type": "object"}} for name in names])})
    async with running(project) as agent:
        await agent.send("go")
        offered = [name for name in served(agent.request) if "resource" not in name]
        assert all(re.fullmatch(r"mcp__my_server__[\w-]{1,48}", name, re.ASCII) for name in offered)
        for name in offered:
            await result_of(agent, name)
        assert sorted(each["params"]["name"] for each in plain.heard("tools/call")) == sorted(names)
        real = {each.name for each in (await reports(agent))["my_server"].tools}
        assert {each.name for each in agent.of(ev.ToolFinished)} == real >= {"mcp__my_server__" + "x" * 100}


def test_schemas_are_reduced_to_what_every_provider_takes():
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}}
    given = {
        "$schema": "x",
        "$defs": {"node": node},
        "oneOf": [{"properties": {"id": {"type": "integer", "enum": [1, 2], "required": True}}, "required": ["id"]}],
        "allOf": [{"properties": {"kind": {"const": "a"}}, "required": ["kind", "absent"]}],
        "properties": {
            "tree": {"$ref": "#/$defs/node"},
            "tags": {"type": "array"},
            "far": {"$ref": "http://127.0.0.1:9/schema", "format": "uri"},
            "$filter": {"type": "string"},
        },
    }
    assert acceptable(given) == {
        "type": "object",
        "properties": {
            "id": {"type": "integer", "description": "(enum [1, 2])"},
            "kind": {"type": "string", "enum": ["a"]},
            "tree": {"type": "object", "properties": {"next": {}}},
            "tags": {"type": "array", "items": {}},
            "far": {"description": '(format "uri")'},
        },
        "required": ["kind"],
        "additionalProperties": True,
        "description": 'It also takes: {"$filter": {"type": "string"}}',
    }


def test_references_cannot_multiply_a_schema():
    levels = {f"l{n}": {"properties": {str(k): {"$ref": f"#/$defs/l{n + 1}"} for k in range(50)}} for n in range(9)}
    assert len(json.dumps(acceptable({"$defs": levels, "$ref": "#/$defs/l0"}))) < 100_000
