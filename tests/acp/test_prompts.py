"""What an editor sends reaches the model whole, or its thread says why not."""

import asyncio
import json
import sys
import threading

import acp
import pytest
from acp import schema
from markdown_it import MarkdownIt

from evener_tui.acp.content import as_text
from tests.acp.editor import editing
from tests.features.mcp import plain_server
from tests.features.mcp.plain_server import PNG
from tests.support.agent import calls, skills_in, text_in, texts_in, tools_in
from tests.support.files import write, write_skill
from tests.support.model_server import Reply
from tests.support.program import until

pytestmark = pytest.mark.anyio


def link(path, ending=""):
    return schema.ResourceContentBlock(name=path.name, uri=path.as_uri() + ending)


def embedded(uri, text):
    return schema.EmbeddedResourceContentBlock(resource={"uri": uri, "text": text})


async def test_skills_and_commands_are_slash_commands_with_receipts_and_checks(project, stub):
    write_skill(project / "skills", "careful", "Always run the tests.\n")
    check = '[[check]]\nquote = "Always run the tests."\ndid = "Tests"\n'
    write(project / "skills/careful/checks.toml", check)
    write_skill(project / "skills", "hidden", extra="user-invocable: false\n")
    write(project / ".evener/commands/greet.md", "---\nargument-hint: [who]\n---\nGreet $1.")
    write(project / "AGENTS.md", "Project rules.")
    notes = write(project / "notes.txt", "Notes.\n")
    async with editing(project, stub) as editor:
        (offered,) = await until(lambda: editor.updates("available_commands_update"))
        assert "result" in editor.received[1], "editors drop what comes before the session's id"
        commands = {each["name"]: each["input"] for each in offered["availableCommands"]}
        assert (commands["careful"], commands["greet"], "hidden" in commands) == (None, {"hint": "[who]"}, False)

        stub.replies = [Reply("Done, and streamed in pieces.", reasoning="Hmm.", chunk_pause=0.06)]
        assert await editor.prompt(link(notes), " /careful fix it") == "end_turn"
        assert skills_in(stub.requests[-1]) == [("careful", "Always run the tests.\n")]
        assert editor.text().count("Done, and streamed in pieces.") == 1
        assert (editor.text("agent_thought_chunk"), editor.text("user_message_chunk")) == ("Hmm.", "")
        for words in ("✓ careful delivered whole", "careful: 0 of 1 check met", "not trusted"):
            assert words in editor.text()

        await editor.prompt("/greet ", link(notes))
        assert "Greet notes.txt." in text_in(stub.requests[-1])
        write_skill(project / "skills", "later")
        await editor.prompt("/reload")
        assert "later" in str(editor.updates("available_commands_update")[-1])
        await editor.prompt("/compact")
        assert "ompacted" in editor.text()


async def test_linked_and_embedded_files_and_images_are_attached(project, stub, tmp_path):
    lines = write(project / "a b#c.txt", "one\ntwo\nthree\n")
    secret = write(tmp_path / "elsewhere/.env", "API_TOKEN=zq81-not-for-the-model\n")
    async with editing(project, stub) as editor:
        await editor.prompt(
            *("Compare ", link(lines, "#L2:3"), " with ", embedded((project / "new.py").as_uri(), "unsaved\n")),
            embedded(secret.as_uri(), secret.read_text() + "DB_PASSWORD=zq81-is-not-saved-yet\n"),
            schema.ImageContentBlock(data=PNG, mime_type="image/jpeg"),
            schema.EmbeddedResourceContentBlock(resource={"uri": f"file://{project}/dot.png", "blob": PNG}),
            schema.ResourceContentBlock(name="page", uri="https://example.invalid/page"),
            link(secret.parent),
        )
        request = stub.requests[-1]
        assert skills_in(request, "file")[:2] == [("a b#c.txt:2-3", "two\nthree\n"), ("new.py", "unsaved\n")]
        assert "Compare a b#c.txt:2-3 with new.py" in text_in(request)
        assert json.dumps(request).count(f"data:image/png;base64,{PNG}") == 2
        assert "zq81" not in json.dumps(request)
        for words in ("✓ new.py delivered whole", "its secrets are hidden", "page is not a", "elsewhere is not a file"):
            assert words in editor.text()


async def test_what_cannot_be_delivered_sends_nothing_and_is_said(project, stub):
    skill = write_skill(project / "skills", "gone")
    zipped = schema.EmbeddedResourceContentBlock(resource={"uri": "file:///a.zip", "blob": "UEsA/w=="})
    async with editing(project, stub, "--deny", "Read(*.csv)") as editor:
        skill.unlink()
        for blocks, why in (
            (["Listen", schema.AudioContentBlock(data="AAAA", mime_type="audio/wav")], "Audio cannot be delivered"),
            (["Look", schema.ImageContentBlock(data="AAAA", mime_type="image/png")], "is not a PNG"),
            (["Unpack", zipped], "neither UTF-8 text nor an image"),
            (["Read", link(project / "missing.txt")], "missing.txt does not exist"),
            (["Sum", embedded(f"file://{project}/pay.csv#L2:3", "1,2")], "closed by the deny rule"),
            (["/gone now"], "gone"),
            (["/undo"], "is a control of the TUI"),
            ([" "], "empty"),
        ):
            with pytest.raises(acp.RequestError, match=why) as raised:
                await editor.prompt(*blocks)
            assert raised.value.code != -32000, "that would ask the user to log in"
            assert why in editor.text().rpartition("Not sent.")[2]
        assert stub.requests == []
        assert await editor.prompt("Hello") == "end_turn"
        assert texts_in(stub.requests[0])[1:] == ["Hello"]


async def test_a_turn_that_fails_says_so_and_can_go_on(project, stub):
    async with editing(project, stub, "--max-steps", "1") as editor:
        stub.replies = [Reply(status=400, error="out of order")]
        with pytest.raises(acp.RequestError, match="out of order"):
            await editor.prompt("Hello")
        assert "/continue goes on" in editor.text()
        assert await editor.prompt("/withdraw") == "end_turn"
        stub.replies = [Reply(status=400)]
        with pytest.raises(acp.RequestError):
            await editor.prompt("Hello again")
        stub.replies = [calls("glob", pattern="*")]
        assert await editor.prompt("/continue") == "max_turn_requests"
        assert await editor.prompt("/continue") == "end_turn"
        stub.replies = [Reply("", finish="content_filter")]
        assert await editor.prompt("Something refused") == "refusal"
        await editor.prompt("Something else")
        assert "Something refused" not in text_in(stub.requests[-1])


async def test_a_cancel_stops_the_answer_even_if_it_directly_follows_the_prompt(project, stub):
    async with editing(project, stub) as editor:
        stub.script = lambda _: Reply("Half an answer, and the rest", hold=threading.Event())
        for has_begun in (lambda: True, lambda: "Half" in editor.text()):
            prompt = asyncio.create_task(editor.prompt("Hello"))
            await asyncio.sleep(0)
            await until(has_begun)
            await editor.agent.cancel(editor.id)
            assert await prompt == "cancelled"
        assert editor.text().count("Interrupted.") == 2
        stub.script = lambda _: Reply()
        assert await editor.prompt("Again") == "end_turn"


async def test_the_editors_mcp_servers_serve_that_session_and_are_never_stored(project, stub, home):
    log, token = project.parent / "log", "zq81-token-of-the-editor"
    arguments = [plain_server.__file__, json.dumps({"log": str(log)}), "${HOME}"]
    variables = [{"name": "API_TOKEN", "value": token}, {"name": "REGION", "value": "zq81-north"}]
    servers = [
        schema.McpServerStdio(name="my tools", command=sys.executable, args=arguments, env=variables),
        schema.HttpMcpServer(name="wrong", url="nowhere", headers=[{"name": "X-Key", "value": "zq81-header"}]),
    ]
    async with editing(project, stub, "--permissions", "allow-all") as editor:
        without = editor.id
        await editor.new(mcp_servers=servers)
        stub.replies = [calls("mcp__my_tools__env", text="API_TOKEN")]
        await editor.prompt("Go")
        assert f"API_TOKEN={token[::-1]}" in texts_in(stub.requests[-1])[-1]
        assert "MCP server wrong" in editor.text()
        assert json.loads(log.read_text().splitlines()[0])["args"] == ["${HOME}"]
        editor.id = without
        await editor.prompt("Go")
        assert not any(name.startswith("mcp__") for name in tools_in(stub.requests[-1]))
    assert token not in json.dumps(stub.requests)
    assert [path for path in home.rglob("*") if path.is_file() and b"zq81" in path.read_bytes()] == []


@pytest.mark.parametrize(
    "text", ["![x](http://a/b) <img src=x>", "# *a* __init__.py snake_case", "``a` ~~b~~ &amp; \\"]
)
def test_outside_text_is_never_markup(text):
    (line,) = [each for each in MarkdownIt().enable("strikethrough").parse(as_text(text)) if each.children]
    assert [(each.type, each.content) for each in line.children] == [("text", text)]


async def test_a_warning_from_before_the_session_had_an_id_is_said_with_the_first_prompt(project, stub, config):
    hook = {"hooks": [{"type": "command", "command": "echo out of order >&2; exit 1"}]}
    write(config / "hooks.json", json.dumps({"hooks": {"SessionStart": [hook]}}))
    async with editing(project, stub) as editor:
        await editor.prompt("Hello")
        assert editor.text().count("failed: exit 1: out of order") == 1
