"""A guard that cannot answer, or cannot be read, does not pass."""

import json

import pytest

from evener_tui.cli.main import main
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from tests.features.hooks.test_review import confirm
from tests.session.scenes import endings, write_plugin
from tests.support.agent import calls, running, text_in, texts_in
from tests.support.files import write
from tests.support.hooks import deciding, hook, hooks_table, run_headless, says, write_hooks
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio

TOUCH = calls("shell", command="touch ran")
ALLOW_ALL = ("--permissions", "allow-all")
FAILING = {
    "missing": (hook("~/bin/guard.sh"), "No such file"),
    "missing program": (hook("no-such-guard", args=[]), "could not start"),
    "crashes": (hook("echo Traceback >&2; echo 'KeyError: x' >&2; exit 1"), "KeyError: x"),
    "is killed": (hook("kill -SEGV $$"), "exit 139"),
    "times out": (hook("sleep 5; exit 2", timeout=0.3), "No answer after 0.3 s"),
    "of another type": ({"hooks": [{"type": "prompt", "prompt": "Is it safe?"}]}, "type `command`"),
}


@pytest.mark.parametrize(("guard", "cause"), FAILING.values(), ids=FAILING)
async def test_a_guard_that_fails_makes_the_call_ask_with_the_cause(project, config, guard, cause):
    write_hooks(config / "hooks.json", PreToolUse=guard)
    async with running(project) as agent:
        agent.replies(TOUCH, TOUCH)
        await agent.send("go")
        assert cause in agent.status.question.approval.reason
        assert not (project / "ran").exists()
        await agent.answer(ApprovalAnswer("once"))
        assert (project / "ran").exists()
        assert cause in agent.status.question.approval.reason


@pytest.mark.parametrize(("guard", "cause"), FAILING.values(), ids=FAILING)
def test_run_denies_the_call_and_names_the_guard(project, config, capsys, guard, cause):
    write_hooks(config / "hooks.json", PreToolUse=guard)
    _, requests = run_headless(project, TOUCH, *ALLOW_ALL)
    name, told = guard["hooks"][0].get("command", "of the type prompt")[:20], capsys.readouterr().err
    assert all(name in text and cause in text for text in (told, texts_in(requests[-1])[-1]))
    assert not (project / "ran").exists()


async def test_one_answer_ignores_that_guards_failures_and_nothing_else(project, config):
    flaky = "grep -q secret && exit 2; exit 1"
    write_hooks(config / "hooks.json", PreToolUse=[hook(flaky), hook("exit 3", "Bash")])
    async with running(project) as agent:
        agent.replies(Reply("", tuple(("glob", {"pattern": each}) for each in ("a", "b", "secret"))))
        await agent.send("go")
        await agent.answer(ApprovalAnswer("session"))
        assert (len(agent.of(ev.ApprovalRequested)), endings(agent.events)) == (1, ["completed"])
        assert "blocked it" in texts_in(agent.request)[-1]

        await agent.restart()
        agent.replies(calls("glob", pattern="c"), TOUCH)
        await agent.send("go")
        assert agent.status.question.approval.reason == "The hook exit 3 could not check this call: exit 3."


async def test_a_call_that_would_ask_anyway_asks_once_and_is_not_remembered(project, config):
    write_hooks(config / "hooks.json", PreToolUse="exit 1")
    async with running(project, permissions="ask") as agent:
        agent.replies(TOUCH, TOUCH)
        await agent.send("go")
        await agent.answer(ApprovalAnswer("session"))
        assert (project / "ran").exists()
        assert agent.status.question.approval.grant_label == "this exact command"


@pytest.mark.parametrize(
    "shape",
    [
        "DENY; exit 1",
        "DENY; exit 2",
        "echo 'Now using node v22'; DENY",
        "printf '{ banner'; DENY; echo Done.; exit 7",
        """echo '{"level": "info"}'; DENY""",
        "DENY; sleep 60",
    ],
)
async def test_a_denial_counts_whatever_the_exit_code_and_the_other_output(project, config, shape):
    command = shape.replace("DENY", deciding("deny", permissionDecisionReason="Not on a Friday."))
    write_hooks(config / "hooks.json", PreToolUse=hook(command, timeout=1 if "sleep" in shape else 60))
    async with running(project) as agent:
        agent.replies(TOUCH)
        await agent.send("go")
    assert texts_in(agent.request)[-1].endswith("blocked it. Not on a Friday.")
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    ("group", "is_sent"),
    [
        (hook("exit 1"), True),
        (hook("exit 1", onFailure="block"), False),
        (hook("no-such-guard", args=[], onFailure="block"), False),
        (hook("sleep 60", timeout=0.1, onFailure="block"), False),
        ([hook("exit 1", onFailure="block"), hook("exit 1")], False),
        (hook(says(decision="block") + "; exit 1"), False),
    ],
)
async def test_a_prompt_is_held_back_by_a_failure_only_if_the_hook_says_so(project, config, group, is_sent):
    write_hooks(config / "hooks.json", UserPromptSubmit=group)
    async with running(project) as agent:
        assert endings(await agent.send("go")) == ["completed" if is_sent else "hook_blocked"]
    assert bool(agent.stub.requests) == is_sent


async def test_a_guard_that_blocks_on_failure_does_not_ask(project, config):
    write_hooks(config / "hooks.json", PreToolUse=hook("exit 1", onFailure="block"))
    async with running(project) as agent:
        agent.replies(TOUCH)
        assert endings(await agent.send("go")) == ["completed"]
    assert ("`onFailure` is `block`" in text_in(agent.request), (project / "ran").exists()) == (True, False)


GUARD = [hook("exit 2")]
MISTAKES = {
    "near miss": (hooks_table(PreTooluse=GUARD), "Did you mean `PreToolUse`?"),
    "snake case": (hooks_table(pre_tool_use=GUARD), "Did you mean `PreToolUse`?"),
    "beside hooks": ({"hooks": {}, "PreToolUse": GUARD}, "is beside `hooks`"),
    "a list": ({"hooks": [{"PreToolUse": GUARD}]}, "is not an object"),
    "no group": ({"hooks": {"PreToolUse": [{"command": "exit 2"}]}}, "missing required field `hooks`"),
    "no command": ({"hooks": {"PreToolUse": [{"hooks": [{"comand": "exit 2"}]}]}}, "`command`"),
    "time-out": (hooks_table(PreToolUse=hook("exit 2", timeout="soon")), "timeout"),
    "expression": (hooks_table(PreToolUse=hook("exit 2", "Bash(")), "no regular expression"),
    "a rule as matcher": (hooks_table(PreToolUse=hook("exit 2", "Bash(touch:*)")), "Did you mean `Bash`?"),
}
OF_OWN_FILES = {
    "prompt guard": (hooks_table(UserPromptSubmitt=GUARD), "Did you mean `UserPromptSubmit`?"),
    "wrapper": ({"Hooks": {"PreToolUse": GUARD}}, "Did you mean `hooks`?"),
    "comma": (json.dumps(hooks_table(PreToolUse=GUARD))[:-1] + ",}", "hooks.json:1:"),
}


@pytest.mark.parametrize(("table", "words"), (MISTAKES | OF_OWN_FILES).values(), ids=MISTAKES | OF_OWN_FILES)
def test_a_guard_that_cannot_be_read_stops_the_start(project, config, capsys, table, words):
    path = write(config / "hooks.json", table if isinstance(table, str) else json.dumps(table))
    assert run_headless(project, TOUCH, *ALLOW_ALL) == (1, [])
    told = capsys.readouterr().err
    assert (str(path) in told, words in told) == (True, True)


def test_a_near_miss_in_a_project_stops_the_start_only_once_it_is_in_force(project, capsys):
    for name in (".evener/hooks.json", ".claude/settings.json"):
        write_hooks(project / name, PreTooluse=GUARD)
    assert run_headless(project, Reply("ok"))[0] == 0
    assert run_headless(project, TOUCH, "--trust") == (1, [])
    (project / ".evener/hooks.json").unlink()
    write_hooks(project / ".claude/settings.json", PreToolUse=GUARD)
    assert main(["import", "--yes", "--dir", str(project)]) == 0
    write_hooks(project / ".claude/settings.json", PreTooluse=GUARD)
    assert run_headless(project, TOUCH) == (1, [])
    assert "holds a guard that cannot be used. Hooks for the event `PreTooluse`" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(hooks_table(PostTooluse=GUARD, PermissionDenied=GUARD, UserPromptExpansion=GUARD)),
        json.dumps(hooks_table(_PreToolUse=GUARD, PreTooluse=[], Stop={"command": "flat"})),
        json.dumps(hooks_table(Stop=GUARD))[:-1],
    ],
)
def test_a_mistake_that_loses_no_guard_stops_nothing(project, config, text):
    write(config / "hooks.json", text)
    assert run_headless(project, TOUCH, *ALLOW_ALL)[0] == 0
    assert (project / "ran").exists()


@pytest.mark.parametrize("table", [table for table, _ in MISTAKES.values()], ids=MISTAKES)
async def test_a_plugins_guard_that_cannot_be_read_makes_calls_ask(project, tmp_path, table):
    plugin = write_plugin(tmp_path / "plugins", "pkg")
    write(plugin / "hooks/hooks.json", json.dumps(table))
    async with running(project, plugin_dirs=(str(plugin),)) as agent:
        await confirm(agent, "user")
        agent.replies(TOUCH)
        await agent.send("go")
        assert "The hook of the plugin pkg could not check" in agent.status.question.approval.reason


async def test_a_reload_that_finds_a_guard_misspelt_keeps_the_one_in_force(project, config):
    write_hooks(config / "hooks.json", PreToolUse=GUARD)
    async with running(project) as agent:
        write_hooks(config / "hooks.json", PreTooluse=GUARD)
        with pytest.raises(wire.WireError, match="Did you mean"):
            await agent.call(wire.THREAD_RELOAD)
        agent.replies(TOUCH)
        await agent.send("go")
    assert "blocked it" in texts_in(agent.request)[-1]
