"""The real program: its stream, its end, other clients, and other hosts."""

import asyncio
import json
import os
import re
import shlex
import sys
import threading
from pathlib import Path

import acp
import pytest
from acp import schema

from evener_tui.cli.arguments import parse
from tests.acp.editor import editing, editing_by_program
from tests.support.agent import calls, skills_in, text_in
from tests.support.files import write, write_skill
from tests.support.model_server import Reply
from tests.support.program import is_running, started, until
from tests.support.sshd import Sshd
from tests.support.tui import opened

pytestmark = pytest.mark.anyio

NOISY = """
import os
from evener_tui.acp.agent import EditorAgent
from evener_tui.cli.main import main

async def noisily(*arguments, answer=EditorAgent.answer):
    print("a library", flush=True)
    os.system("echo a child; cat")
    return await answer(*arguments)

EditorAgent.answer = noisily
raise SystemExit(main())
"""


def request(number, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode()


async def test_bad_messages_get_errors_and_stdout_holds_only_the_protocol(project):
    exchanges = [
        (b"{not json", (None, -32700)),
        (b"\xff\xfe\xfd", (None, -32700)),
        (b"[" * 100_000, (None, -32700)),
        (b"[1]", (None, -32600)),
        (b"x" * (33 << 20), (None, -32600)),
        (b'{"jsonrpc": "2.0", "id": 1}', (1, -32600)),
        (b'{"jsonrpc": "2.0", "id": 99, "result": {}}', None),
        (b'{"jsonrpc": "2.0", "method": "unknown/notification"}', None),
        (request(2, "unknown/method"), (2, -32601)),
        (request(3, "session/new", cwd="relative"), (3, -32602)),
        (request(4, "session/prompt", sessionId="none", prompt=[{"type": "smell"}]), (4, -32602)),
        (request(5, "session/prompt", sessionId="none", prompt=[]), (5, -32002)),
        (request(6, "session/load", sessionId="../none", cwd=str(project)), (6, -32002)),
        (request(7, "session/new", cwd=str(project / "missing")), (7, -32603)),
        (request(0, "initialize", protocolVersion=2), (0, None)),
    ]
    async with started("acp", program=(sys.executable, "-c", NOISY)) as process:
        output, _ = await process.communicate(b"\r\n\n".join(line for line, _ in exchanges))
    answers = [(each["id"], each.get("error", {}).get("code")) for each in map(json.loads, output.splitlines())]
    assert sorted(answers, key=str) == sorted((answer for _, answer in exchanges if answer), key=str)
    assert process.returncode == 0


@pytest.mark.parametrize("by_signal", [False, True])
async def test_its_end_stops_the_turn_and_the_session_loads_again(project, stub, by_signal):
    write_skill(project / "skills", "careful")
    pid = project / "pid"
    stub.replies = [Reply("First answer."), calls("shell", command="echo $$ > pid; exec sleep 100")]
    async with editing_by_program(project, stub, "--permissions", "allow-all") as editor:
        await editor.new()
        await editor.prompt("/careful first")
        prompt = asyncio.create_task(editor.prompt("second"))
        await until(lambda: pid.exists() and pid.read_text())
        end = editor.process.terminate if by_signal else editor.process.stdin.close
        end()
        assert await editor.process.wait() == 0
        await asyncio.gather(prompt, return_exceptions=True)
    assert not is_running(int(pid.read_text()))

    async with editing(project, stub) as later:
        (listed,) = (await later.agent.list_sessions(cwd=str(project))).sessions
        assert (listed.session_id, listed.title) == (editor.id, "/careful first")
        assert (await later.agent.list_sessions(cwd=str(project.parent))).sessions == []
        assert (await later.load(editor.id)).modes.current_mode_id == "ask"
        assert later.text("user_message_chunk") == "/careful firstsecond"
        assert "careful delivered whole" in later.text()
        assert [each["status"] for each in later.calls()] == ["failed"]
        await later.prompt("third")
        assert "First answer." in text_in(stub.requests[-1])
        await later.agent.close_session(editor.id)
        await later.agent.resume_session(session_id=editor.id, cwd=str(project))
        assert later.text().count("First answer.") == 1


async def test_a_tui_attaches_to_an_editors_session_and_keeps_it_alive(project, stub):
    async with editing_by_program(project, stub) as editor:
        await editor.new()
        await editor.prompt("from the editor")
        async with opened(project, "--resume", editor.id) as tui:
            await tui.shows("from the editor")
            stub.replies = [calls("shell", command="touch ran"), Reply("Seen in both.")]
            editor.choices = [asyncio.Event().wait]
            await tui.type("from the TUI\n")
            await tui.shows("? Run touch ran")
            await until(lambda: editor.asked)
            tui.wait(5)
            await tui.press("ctrl+x")
            tui.wait(5)
            await tui.press("y")
            await editor.shows("Seen in both.")
            assert editor.text("user_message_chunk") == "from the TUI"
            assert "$/cancel_request" in [each.get("method") for each in editor.received]

            editor.process.stdin.close()
            await until(editor.process.stdout.at_eof)
            stub.replies = [Reply("Still here.")]
            await tui.type("alone\n")
            await tui.shows("Still here.")
            assert editor.process.returncode is None
        assert await editor.process.wait() == 0


async def test_an_editor_joins_a_turn_that_runs_in_the_tui(project, stub):
    hold = threading.Event()
    stub.replies = [Reply("The first half. And the second.", hold=hold)]
    async with opened(project, stub=stub) as tui:
        await tui.type("from the TUI\n")
        await tui.shows("The first half.")
        async with editing(project, stub) as editor:
            await editor.load(tui.app.current.conversation.saved_id)
            await editor.shows("The first half.")
            prompt = asyncio.create_task(editor.prompt("from the editor"))
            await tui.shows("from the editor")
            hold.set()
            assert await prompt == "end_turn"
            assert editor.text().count("The first half. And the second.") == 1
            assert "from the editor" in text_in(stub.requests[-1])

            stub.replies = [Reply("Never to be finished.", hold=threading.Event())]
            await tui.type("again\n")
            await editor.shows("Never")
            prompt = asyncio.create_task(editor.prompt("left waiting"))
            await tui.shows("left waiting")
            await editor.agent.cancel(editor.id)
            assert await prompt == "cancelled"
            assert "Not sent. Your message waited" in editor.text()
            await editor.prompt("last")
            assert "left waiting" not in text_in(stub.requests[-1])


async def test_over_ssh_paths_are_the_hosts_and_a_dropped_link_loses_nothing(project, stub, tmp_path, monkeypatch):
    local, outside = write(project / "a.txt", "here\n"), write(tmp_path / "outside.txt", "here\n")
    write(project / ".env", "API_TOKEN=zq81-only-on-the-laptop\n")
    log = schema.EmbeddedResourceContentBlock(resource={"uri": "untitled:log", "text": "401: zq81-only-on-the-laptop"})
    server = schema.McpServerStdio(name="local", command="true", args=[], env=[])
    with Sshd(tmp_path / "sshd") as sshd:
        monkeypatch.setenv("PATH", f"{sshd.bin}:{os.environ['PATH']}")
        write(sshd.home / "work/a.txt", "there\n")
        write_skill(sshd.home / "work/skills", "remote")
        async with editing_by_program(project, stub, "--host", "box", "--dir", "~/work") as editor:
            await editor.new(mcp_servers=[server])
            with pytest.raises(acp.RequestError, match="box cannot read it"):
                await editor.prompt("Read", schema.ResourceContentBlock(name="outside", uri=outside.as_uri()))
            hold = threading.Event()
            stub.replies = [Reply("The first half. And the second.", hold=hold)]
            prompt = asyncio.create_task(
                editor.prompt("/remote ", schema.ResourceContentBlock(name="a", uri=local.as_uri()), log)
            )
            await editor.shows("The first half.")
            sshd.drop()
            hold.set()
            assert await prompt == "end_turn"
            attached = dict(skills_in(stub.requests[-1], "file"))
            assert attached == {"a.txt": "there\n", "untitled:log": "401: [secret hidden: API_TOKEN]"}
            assert editor.text().count("The first half. And the second.") == 1
            for words in ("remote delivered whole", "box does without local", "is read there", "Reconnected"):
                assert words in editor.text()
            (listed,) = (await editor.agent.list_sessions(cwd=str(project))).sessions
            assert (listed.session_id, listed.cwd) == (editor.id, str(project))
            editor.process.stdin.close()
            assert await editor.process.wait() == 0


async def test_after_a_crash_of_the_sessions_process_the_new_answer_is_not_spliced_into_the_old(project, stub):
    stub.replies = [
        Reply("Ready."),
        Reply("The first try, which ends early.", hold=threading.Event()),
        Reply("Another."),
    ]
    async with editing_by_program(project, stub) as owner, editing(project, stub) as editor:
        await owner.new()
        await owner.prompt("Hello")
        await editor.load(owner.id)
        prompt = asyncio.create_task(editor.prompt("Go"))
        await editor.shows("The first try")
        owner.process.kill()
        assert await prompt == "end_turn"
        assert "Another." in editor.text().partition("The answer above is not kept.")[2]


def test_the_manuals_settings_and_commands_start_it():
    manual = (Path(__file__).parents[2] / "docs/editors.md").read_text()
    settings = [json.loads(each)["agent_servers"]["Evener"] for each in re.findall(r"```json\n(.*?)```", manual, re.S)]
    typed = [shlex.split(each)[1:] for each in re.findall(r"```sh\n(.*?)```", manual, re.S)]
    assert [parse(words).subcommand for words in (*(each["args"] for each in settings), *typed)] == ["acp"] * 3
