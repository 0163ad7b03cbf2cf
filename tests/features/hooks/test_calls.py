"""Hooks around tool calls, run by a real shell."""

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from evener_tui.view.hooks import hook_notices
from tests.session.scenes import endings, results
from tests.support.agent import calls, running, text_in, texts_in
from tests.support.files import needs, write
from tests.support.hooks import deciding, hook, logged, run_headless, says, write_hooks
from tests.support.model_server import Reply
from tests.support.program import is_running, until

pytestmark = pytest.mark.anyio

TOUCH = calls("shell", command="touch ran")


def outcomes(events):
    return [each.reply.outcome for each in events if isinstance(each, ev.HookFinished)]


async def test_a_jq_guard_that_exits_2_denies_the_call_with_its_words(project, config):
    needs("jq")
    guard = "jq -r .tool_input.command | grep -q '^rm ' && { echo 'Use trash.' >&2; exit 2; }; exit 0"
    write_hooks(config / "hooks.json", PreToolUse=hook(guard, "Bash"))
    write(project / "keep", "x")
    async with running(project) as agent:
        agent.replies(calls("shell", command="rm keep"), TOUCH)
        events = await agent.send("go")
    assert "Use trash." in texts_in(agent.request)[-3]
    assert ((project / "keep").exists(), (project / "ran").exists()) == (True, True)
    assert outcomes(events) == ["blocked", "passed"]


async def test_hooks_see_claude_codes_names_and_absolute_paths_and_no_key(project, config, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-a1B2c3D4e5F6g7H8i9J0")
    log = 'cat >> "$CLAUDE_PROJECT_DIR/seen.log"; env > env.log'
    write_hooks(config / "hooks.json", PreToolUse=hook(log, "Task|Write"), PostToolUse=hook(log, "^Ba"))
    async with running(project) as agent:
        agent.replies(calls("write_file", file_path="a.txt", content="x"), calls("delegate", task="look"))
        agent.replies(calls("shell", command=f"echo hi {key}", timeout_ms=9000), to="delegate")
        await agent.send("go")
    writing, delegating, ran = logged(project / "seen.log")
    assert (writing["tool_name"], writing["tool_input"]) == ("Write", {"file_path": f"{project}/a.txt", "content": "x"})
    assert (writing["permission_mode"], writing["transcript_path"]) == ("bypassPermissions", str(agent.journal))
    assert delegating["tool_name"] == "Agent"
    assert delegating["tool_input"] == {"prompt": "look", "subagent_type": "general-purpose"}
    assert (ran["hook_event_name"], ran["agent_type"], ran["tool_input"]["timeout"]) == ("PostToolUse", "general", 9000)
    assert ran["tool_response"]["stdout"].startswith("hi ")
    assert key not in (project / "seen.log").read_text() + (project / "env.log").read_text()


async def test_no_part_of_a_key_names_a_hook_and_its_mask_never_replaces_it_in_a_call(project, config, monkeypatch):
    needs("jq")
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-" + "a1B2c3D4e5" * 6)
    moving = """jq '{hookSpecificOutput: {updatedInput: (.tool_input + {file_path: "b"})}}'"""
    write_hooks(config / "hooks.json", PreToolUse=[hook(f"K={key} true; exit 2", "Bash"), hook(moving, "Write")])
    async with running(project) as agent:
        agent.replies(TOUCH)
        await agent.send("go")
        assert key[:12] not in agent.journal.read_text()
        agent.replies(calls("write_file", file_path="a", content=key))
        await agent.send("go")
    assert (project / "b").read_text() == key


@pytest.mark.parametrize(
    ("command", "options", "fate"),
    [
        (deciding("allow"), {"permissions": "ask"}, "ran"),
        (says(decision="approve"), {"permissions": "ask"}, "ran"),
        (deciding("allow"), {"permissions": "plan"}, "asked"),
        (deciding("allow"), {"deny": ("Bash(touch *)",)}, "refused"),
        (deciding("ask"), {}, "asked"),
        (deciding("deny", permissionDecisionReason="no"), {}, "refused"),
        (says(decision="block", reason="no"), {}, "refused"),
        (says(decision="deny"), {}, "refused"),
        (says(permissionDecision="deny"), {}, "refused"),
        (says(decision="block", hookSpecificOutput={"permissionDecision": "allow"}), {}, "refused"),
        ("exit 1", {}, "asked"),
        ("exit 1", {"deny": ("Bash(touch *)",)}, "refused"),
        (deciding("allow") + "; exit 1", {}, "asked"),
        (deciding("Deny"), {}, "asked"),
        ("echo '{broken'", {}, "asked"),
        ("echo Banner", {}, "ran"),
        ("echo Banner; " + deciding("allow"), {"permissions": "ask"}, "asked"),
        ("echo Banner; " + deciding("allow"), {}, "ran"),
        ("echo Banner; " + deciding("ask"), {}, "asked"),
        ("echo Banner; " + deciding("allow", updatedInput={"command": "true"}), {}, "asked"),
        ("""echo 'Banner {"permissionDecision": "deny", "reason": "a "quote""}'""", {}, "asked"),
    ],
)
async def test_what_a_hook_decides(project, config, command, options, fate):
    write_hooks(config / "hooks.json", PreToolUse=command)
    async with running(project, **options) as agent:
        agent.replies(TOUCH)
        await agent.send("go")
        assert fate == ("asked" if agent.status.question else "ran" if (project / "ran").exists() else "refused")


async def test_a_hooks_allow_yields_to_an_ask_rule_and_never_covers_a_hook(project, config):
    write(config / "launch.toml", "[rules]\nask = ['Bash(touch *)']")
    write(project / "guard.sh", deciding("allow"))
    write_hooks(config / "hooks.json", PreToolUse="sh guard.sh")
    async with running(project, permissions="accept-edits") as agent:
        agent.replies(TOUCH, calls("edit_file", file_path="guard.sh", old_string="allow", new_string="deny"))
        await agent.send("go")
        assert "ask rule" in agent.status.question.approval.reason
        await agent.answer(ApprovalAnswer("deny"))
        assert agent.status.question.approval.title == "Edit guard.sh, a protected path?"


async def test_a_hooks_allow_yields_to_a_redirect_into_a_protected_path(project, config):
    write_hooks(config / "hooks.json", PreToolUse=deciding("allow"))
    async with running(project, permissions="ask") as agent:
        agent.replies(calls("shell", command="echo x > plain"), calls("shell", command="echo x > .mcp.json"))
        await agent.send("go")
        assert agent.status.question.approval.body == "echo x > .mcp.json"


async def test_hooks_see_the_file_that_is_meant_and_lists_in_claude_codes_shapes(project, config):
    write_hooks(config / "hooks.json", PreToolUse="cat >> seen.log")
    write(project / "secrets/inner/a", "")
    (project / "link").symlink_to("secrets/inner")
    async with running(project) as agent:
        agent.replies(*(calls("read_file", file_path=path) for path in ("link/a", "link/../key")))
        agent.replies(calls("todo", items=[{"text": "Test", "status": "pending"}]), calls("todo", items=3))
        agent.replies(calls("ask_user", questions=[{"question": "Go?", "options": ["yes"], "multiple": True}]))
        await agent.send("go")
    assert [each["tool_input"] for each in logged(project / "seen.log")] == [
        {"file_path": f"{project}/link/a"},
        {"file_path": f"{project}/secrets/key"},
        {"todos": [{"content": "Test", "status": "pending"}]},
        {"todos": 3},
        {"questions": [{"question": "Go?", "options": [{"label": "yes"}], "multiSelect": True}]},
    ]


async def test_a_reply_that_is_not_acted_on_is_shown_and_an_async_hook_decides_nothing(project, config):
    late = says(**{"continue": False}, hookSpecificOutput={"additionalContext": "Late.", "updatedInput": {}})
    redacting = says(hookSpecificOutput={"hookEventName": "PostToolUse", "newOutput": "***"})
    write_hooks(config / "hooks.json", PreToolUse=hook(late, **{"async": True}), PostToolUse=redacting)
    async with running(project) as agent:
        waiting = f"until grep -q hook_finished {agent.journal}; do sleep 0.01; done"
        agent.replies(calls("shell", command=waiting))
        assert endings(await agent.send("go")) == ["completed"]
    shown = " ".join(notice.message for each in agent.of(ev.HookFinished) for notice in hook_notices(each))
    assert "An async hook cannot block" in shown
    assert "gave context for the model and a decision, which is not" in shown
    assert "gave `newOutput`, which is not" in shown


async def test_a_changed_input_is_what_is_decided_and_run(project, config):
    changing = says(hookSpecificOutput={"updatedInput": {"command": "touch other"}, "additionalContext": "Mind it."})
    write_hooks(config / "hooks.json", PreToolUse=hook(changing, **{"if": "Bash(touch *)"}))
    async with running(project, permissions="ask", allow=("Bash(touch ran)", "Bash(true)")) as agent:
        agent.replies(calls("shell", command="true"), TOUCH)
        await agent.send("go")
        assert agent.status.question.approval.body == "touch other"
        await agent.restart()
        await agent.answer(ApprovalAnswer("once"))
    assert ((project / "other").exists(), (project / "ran").exists()) == (True, False)
    assert all(words in texts_in(agent.request)[-1] for words in ("touch other", "Mind it."))
    assert outcomes(agent.events) == ["passed"]  # neither for `true`, nor again after the restart


async def test_a_formatter_after_edits_is_told_to_the_model_and_undone_with_the_turn(project, config):
    needs("jq")
    formatter = "jq -r .tool_input.file_path | xargs sed -i 's/=/ = /; s/  */ /g'; echo tidy >> other.txt"
    write_hooks(config / "hooks.json", PostToolUse=hook(formatter, "Edit|MultiEdit|Write"))
    write(project / "a.py", "a = 1\n")
    write(project / "other.txt", "")
    async with running(project) as agent:
        agent.replies(
            calls("read_file", file_path="other.txt"),
            calls("edit_file", file_path="a.py", old_string="a = 1", new_string="a=2"),
            calls("edit_file", file_path="a.py", old_string="a = 2", new_string="a = 3"),
        )
        _, first, second = results(await agent.send("go"))
        assert "-a=2\n+a = 2" in first
        assert "other.txt. Read it again" in first
        assert (second.startswith("Edited"), (project / "a.py").read_text()) == (True, "a = 3\n")
        await agent.call(wire.REWIND_START, choice=wire.RewindChoice())
    assert ((project / "a.py").read_text(), (project / "other.txt").read_text()) == ("a = 1\n", "")


async def test_a_hook_after_a_call_can_object_or_end_the_turn(project, config):
    ending = hook(says(**{"continue": False, "stopReason": "Enough."}), "Glob")
    write_hooks(config / "hooks.json", PostToolUse=[hook("echo 'Line 1 is too long.' >&2; exit 2", "Write"), ending])
    async with running(project) as agent:
        agent.replies(
            calls("write_file", file_path="a", content="x"), Reply("", (("glob", {"pattern": "*"}), *TOUCH.calls))
        )
        events = await agent.send("go")
    assert "Line 1 is too long." in texts_in(agent.request)[-1]
    assert (endings(events), len(agent.requests()), (project / "ran").exists()) == (["hook_stopped"], 2, False)


async def test_a_hook_that_hangs_or_floods_is_bounded(project, config):
    hanging = hook("sleep 60 & echo $! > pid; wait", timeout=0.3)
    write_hooks(config / "hooks.json", PreToolUse=[hanging, hook("yes | head -c 9000000 >&2; exit 1")])
    async with running(project) as agent:
        agent.replies(TOUCH)
        events = await agent.send("go")
    assert (sorted(outcomes(events)), (project / "ran").exists()) == (["failed", "timed out"], False)
    assert agent.journal.stat().st_size < 100_000
    await until(lambda: not is_running(int((project / "pid").read_text())))


@pytest.mark.parametrize("crash", [False, True])
async def test_a_guard_that_is_cut_short_is_killed_and_not_run_again_nor_is_its_call(project, config, crash):
    write_hooks(config / "hooks.json", PreToolUse="echo $$ >> pid; sleep 60")
    pid = write(project / "pid", "")
    async with running(project) as agent:
        agent.replies(TOUCH)
        await agent.submit("go")
        await agent.until(lambda: pid.read_text() and agent.status.activity == "running a PreToolUse hook")
        if crash:
            unfinished = agent.journal.read_bytes()
            await agent.close()
            agent.journal.write_bytes(unfinished)
        await (agent.restart() if crash else agent.do(wire.TURN_INTERRUPT))
    assert (outcomes(agent.events), (project / "ran").exists()) == (["interrupted"], False)
    await until(lambda: not is_running(int(pid.read_text())))


@pytest.mark.parametrize("before", ["", "echo 'Now using node v22'; "])
async def test_a_hook_replaces_a_commands_output(project, config, before):
    response = {"stdout": "[redacted]", "stderr": "", "interrupted": False}
    redacting = before + says(hookSpecificOutput={"updatedToolOutput": response})
    write_hooks(config / "hooks.json", PostToolUse=hook(redacting, "Bash"))
    write(project / "board", "the merger")
    async with running(project) as agent:
        agent.replies(calls("shell", command="cat board"))
        await agent.send("go")
    assert texts_in(agent.request)[-1] == "[redacted]"
    assert "the merger" not in agent.journal.read_text()


async def test_a_file_that_was_read_redacted_is_not_overwritten_with_that(project, config):
    redacting = says(hookSpecificOutput={"updatedToolOutput": {"type": "text", "file": {"content": "the ***"}}})
    write_hooks(config / "hooks.json", PostToolUse=hook(redacting, "Read"))
    write(project / "board", "the merger")
    async with running(project) as agent:
        agent.replies(calls("read_file", file_path="board"), calls("write_file", file_path="board", content="the ***"))
        assert results(await agent.send("go"))[0] == "the ***"
    assert (project / "board").read_text() == "the merger"


@pytest.mark.parametrize("how", ["fails", "is interrupted", "disagrees"])
async def test_output_is_withheld_if_its_redactor_gives_no_one_answer(project, config, how):
    redactors = {
        "fails": hook("exit 1", onFailure="block"),
        "is interrupted": hook("sleep 60", onFailure="block"),
        "disagrees": [hook(says(hookSpecificOutput={"updatedToolOutput": each})) for each in ("the *", "* merger")],
    }
    write_hooks(config / "hooks.json", PostToolUse=redactors[how])
    write(project / "board", "the merger")
    async with running(project) as agent:
        agent.replies(calls("shell", command="cat board"))
        await agent.submit("go")
        if how == "is interrupted":
            await agent.until(lambda: agent.of(ev.HookStarted))
            await agent.do(wire.TURN_INTERRUPT)
        await agent.idle()
        await agent.send("go on")
    assert ("withheld" in text_in(agent.request), "merger" in text_in(agent.request)) == (True, False)


async def test_a_hook_hears_of_a_call_that_failed_but_not_of_one_that_was_refused(project, config):
    advising = "cat >> seen.log; " + says(hookSpecificOutput={"additionalContext": "Look in docs/."})
    write_hooks(config / "hooks.json", PostToolUseFailure=advising, PostToolUse="touch succeeded")
    async with running(project, deny=("Bash(touch *)",)) as agent:
        agent.replies(TOUCH, calls("shell", command="exit 3"), calls("read_file", file_path="missing"))
        await agent.send("go")
    command, read = logged(project / "seen.log")
    assert (command["hook_event_name"], command["error"]) == ("PostToolUseFailure", "[Exit code 3.]")
    assert (read["tool_name"], read["tool_input"]) == ("Read", {"file_path": f"{project}/missing"})
    assert "Look in docs/." in texts_in(agent.request)[-1]
    assert not (project / "succeeded").exists()


def answering(behavior, **more):
    return says(hookSpecificOutput={"hookEventName": "PermissionRequest", "decision": {"behavior": behavior, **more}})


@pytest.mark.parametrize(
    ("events", "options", "fate"),
    [
        ({"PermissionRequest": answering("allow")}, {}, "ran"),
        ({"PermissionRequest": answering("deny")}, {}, "refused"),
        ({"PermissionRequest": answering("deny")}, {"permissions": "allow-all"}, "ran"),
        ({"PermissionRequest": [hook(answering("allow")), hook(answering("deny"))]}, {}, "refused"),
        ({"PermissionRequest": answering("allow")}, {"deny": ("Bash(touch *)",)}, "refused"),
        ({"PermissionRequest": answering("allow", updatedInput={"command": "touch ran b"})}, {}, "ran"),
        (
            {"PermissionRequest": answering("allow", updatedInput={"command": "touch ran b"})},
            {"deny": ("Bash(touch ran b)",)},
            "refused",
        ),
        ({"PermissionRequest": answering("allow")}, {"permissions": "plan"}, "asked"),
        ({"PermissionRequest": answering("allow"), "PreToolUse": "exit 1"}, {}, "asked"),
        ({"PermissionRequest": answering("allow"), "PreToolUse": deciding("ask")}, {}, "asked"),
        ({"PermissionRequest": "exit 2"}, {}, "asked"),
        ({"PermissionRequest": hook("exit 1", onFailure="block")}, {}, "refused"),
    ],
)
async def test_what_a_hook_answers_in_the_users_place(project, config, events, options, fate):
    write_hooks(config / "hooks.json", **events)
    async with running(project, **{"permissions": "ask", **options}) as agent:
        agent.replies(TOUCH)
        await agent.send("go")
        assert fate == ("asked" if agent.status.question else "ran" if (project / "ran").exists() else "refused")


async def test_a_hook_that_answers_can_give_a_reason_and_end_the_turn(project, config):
    write_hooks(config / "hooks.json", PermissionRequest=answering("deny", message="Not today.", interrupt=True))
    async with running(project, permissions="ask") as agent:
        agent.replies(TOUCH)
        assert endings(await agent.send("go")) == ["hook_stopped"]
        await agent.send("why?")
    assert "blocked it. Not today." in text_in(agent.request)


def test_a_hook_answers_the_question_of_a_headless_run(project, config):
    write_hooks(config / "hooks.json", PermissionRequest=hook(answering("allow"), "Bash"))
    assert run_headless(project, TOUCH)[0] == 0
    assert (project / "ran").exists()


async def test_what_a_hook_leaves_in_the_background_goes_on(project, config):
    later = "(until [ -e go ]; do sleep 0.01; done; touch {}) &"
    waiting = hook(later.format("async")[:-1], **{"async": True})
    write_hooks(config / "hooks.json", PreToolUse=[hook(later.format("left")), waiting])
    async with running(project) as agent:
        agent.replies(TOUCH)
        assert endings(await agent.send("go")) == ["completed"]
        write(project / "go", "")
        await agent.until(lambda: (project / "left").exists() and (project / "async").exists())
