"""Calls, and each kind of question."""

import asyncio

import acp
import pytest

from tests.acp.editor import editing
from tests.support.agent import calls, skills_in, text_in, texts_in
from tests.support.files import needs, write, write_skill
from tests.support.model_server import Reply
from tests.support.program import until

pytestmark = pytest.mark.anyio


def answering(outcome):
    async def answer():
        return {"outcome": outcome}

    return answer


async def test_calls_show_with_their_kinds_locations_and_diffs_and_the_todos_as_a_plan(project, stub):
    file = write(project / "a.py", "x = 1\n-- y")
    stub.replies = [
        calls("todo", items=[{"text": "Fix it", "status": "in_progress"}]),
        calls("read_file", file_path="a.py", offset=1),
        calls("edit_file", file_path="a.py", old_string="x = 1", new_string="x = \t2"),
        calls("write_file", file_path="b.py", content="new\n"),
        calls("shell", command="echo '```'; exit 3"),
    ]
    async with editing(project, stub) as editor:
        editor.choices = ["Allow edits in the project", "Allow once"]
        await editor.prompt("Go")
        _, read, edit, create, shell = editor.calls()
        assert (read["kind"], read["locations"]) == ("read", [{"path": str(file), "line": 1}])
        assert editor.asked[0][0].tool_call_id == edit["toolCallId"]
        assert editor.asked[0][0].content[0].new_text == "x = ⇥   2\n-- y"
        diff = {"type": "diff", "path": str(file), "oldText": "x = 1\n-- y", "newText": file.read_text()}
        assert (edit["kind"], edit["status"], edit["content"]) == ("edit", "completed", [diff])
        assert (create["content"][0]["oldText"], create["content"][0]["newText"]) == (None, "new\n")
        assert (shell["kind"], shell["status"]) == ("execute", "failed")
        assert shell["content"][0]["content"]["text"].startswith("````\n```\n")
        plan = [{"content": "Fix it", "status": "in_progress", "priority": "medium"}]
        assert [each["entries"] for each in editor.updates("plan")] == [plan]


async def test_a_request_shows_every_character_and_only_an_option_that_allows_allows(project, stub):
    async def failing():
        raise acp.RequestError.internal_error()

    padding = "x" * 3000
    choices = [
        "Deny",
        answering({"outcome": "cancelled"}),
        answering({"outcome": "selected", "optionId": "y"}),
        failing,
    ]
    async with editing(project, stub) as editor:
        for number, choice in enumerate([*choices, "Allow once"]):
            stub.replies = [calls("shell", command=f"echo {padding}\u202e\x1b[8m\ntouch {number}")]
            editor.choices = [choice]
            assert await editor.prompt("Go") == "end_turn"
        assert [each.name for each in project.iterdir()] == ["4"]
        call = editor.asked[0][0]
        assert call.title.endswith(f"echo {padding}‹U+202E›␛[8m␊touch 0")
        assert call.content[0].content.text == f"```\necho {padding}‹U+202E›␛[8m\ntouch 0\n```"


async def test_a_cancel_withdraws_the_open_request(project, stub):
    stub.replies = [calls("shell", command="touch ran")]
    async with editing(project, stub) as editor:
        editor.choices = [asyncio.Event().wait]
        prompt = asyncio.create_task(editor.prompt("Go"))
        await until(lambda: editor.asked)
        await editor.agent.cancel(editor.id)
        assert await prompt == "cancelled"
        assert [each["status"] for each in editor.calls()] == ["failed"]
        assert "$/cancel_request" in [each.get("method") for each in editor.received]
        assert not (project / "ran").exists()


async def test_a_delegates_request_has_a_row_of_its_own(project, stub, tmp_path):
    outside = write(tmp_path / "outside.txt", "Outside.")
    stub.replies = [calls("delegate", task="Read it"), calls("read_file", file_path=str(outside))]
    async with editing(project, stub) as editor:
        editor.choices = ["Allow once"]
        await editor.prompt("Go")
        _, asked = editor.calls()
        assert "The delegate" in asked["title"]
        assert (asked["kind"], asked["status"]) == ("other", "completed"), "some clients approve a `read` unasked"
        assert "Outside." in text_in(stub.requests[2])


async def test_the_editors_other_folders_are_read_without_a_question(project, stub, tmp_path):
    other = write(tmp_path / "library/a.txt", "In the library.")
    stub.replies = [calls("read_file", file_path=str(other))]
    async with editing(project, stub) as editor:
        await editor.new(additional_directories=[str(other.parent)])
        await editor.prompt("Go")
        assert ("In the library." in text_in(stub.requests[-1]), editor.asked) == (True, [])


async def test_the_models_question_is_answered_by_the_next_prompt(project, stub):
    write_skill(project / "skills", "careful")
    asking = calls("ask_user", questions=[{"question": "Which colour?", "options": ["Red", "Blue"]}])
    async with editing(project, stub) as editor:
        stub.replies = [asking, asking, asking]
        assert await editor.prompt("Go") == "end_turn"
        assert "Which colour?\n\n- Red\n- Blue" in editor.text()
        assert await editor.prompt("Green") == "end_turn"
        assert texts_in(stub.requests[-1])[-1] == "The user wrote: Green"
        assert await editor.prompt("/continue") == "end_turn"
        assert "declined" in texts_in(stub.requests[-1])[-1]
        assert await editor.prompt("/careful instead") == "end_turn"
        assert skills_in(stub.requests[-1]) == [("careful", "Do the thing.\n")]


async def test_modes_within_reach_a_plan_and_models(project, stub):
    needs("bwrap")
    stub.pages["/v1/models"] = {"data": [{"id": "stub"}, {"id": "other"}]}
    async with editing(project, stub) as editor:
        modes = editor.opened.modes
        assert modes.current_mode_id == "ask"
        assert [each.id for each in modes.available_modes] == ["ask", "accept-edits", "plan", "auto"]
        with pytest.raises(acp.RequestError, match="cannot be set to allow-all"):
            await editor.agent.set_session_mode(session_id=editor.id, mode_id="allow-all")
        await editor.agent.set_session_mode(session_id=editor.id, mode_id="plan")
        stub.replies = [calls("present_plan", plan="# One"), calls("present_plan", plan="# Two")]
        editor.choices = [answering({"outcome": "cancelled"}), "Go ahead, accepting edits"]
        await editor.prompt("Plan")
        assert "not accepted" in texts_in(stub.requests[1])[-1]
        assert editor.asked[1][0].content[0].content.text == "# Two"
        assert [each["currentModeId"] for each in editor.updates("current_mode_update")] == ["plan", "accept-edits"]

        other = "openai-compatible/other"
        await until(lambda: other in str(editor.received))
        changed = await editor.agent.set_config_option(config_id="model", session_id=editor.id, value=other)
        assert [each.current_value for each in changed.config_options] == ["accept-edits", other]
        await editor.prompt("Hello")
        assert stub.requests[-1]["model"] == "other"


async def test_a_compaction_that_asks_waits_for_a_yes(project, stub, config):
    write(config / "launch.toml", "[compaction]\nask = true\n")
    async with editing(project, stub, "--context-window", "16000") as editor:
        editor.choices = ["Stop the turn", "Compact"]
        stub.replies = [Reply("word " * 10_000)]
        await editor.prompt("Fill")
        assert await editor.prompt("More") == "cancelled"
        assert await editor.prompt("More") == "end_turn"
        assert "Compacted" in editor.text()
