"""Hooks of a project or a plugin run only once they are confirmed."""

import json

import pytest

from evener_tui.cli.main import main
from evener_tui.extensions.hooks.files import HookSource, read_hooks
from evener_tui.extensions.hooks.scripts import scripts_named
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from tests.session.scenes import notices, write_plugin
from tests.support.agent import calls, running
from tests.support.files import needs, write
from tests.support.hooks import hook, hooks_table, says, write_hooks

pytestmark = pytest.mark.anyio


async def confirm(agent, scope="project"):
    review = await agent.call(wire.REVIEW_READ, scope=scope)
    await agent.call(wire.TRUST_SET, trusted=True, review_digest=review.digest, scope=scope)
    return review


async def test_a_projects_guard_waits_for_a_review_and_again_when_its_script_changes(project):
    write_hooks(
        project / ".evener/hooks.json", PreToolUse=hook('sh "$CLAUDE_PROJECT_DIR"/bin/guard.sh >> runs', "Bash")
    )
    write(project / "bin/guard.sh", "echo first")
    async with running(project, trust=True) as agent:
        assert "unconfirmed_hooks" in notices(agent.setup.notices)
        agent.replies(calls("shell", command="true"))
        await agent.send("go")
        assert "waits for your review" in agent.status.question.approval.reason
        await agent.answer(ApprovalAnswer("once"))
        assert not (project / "runs").exists()

        await confirm(agent)
        agent.replies(calls("shell", command="echo 'echo second' > bin/guard.sh"), calls("shell", command="true"))
        assert notices(await agent.send("go")) == ["unconfirmed_hooks"]
        await agent.answer(ApprovalAnswer("once"))
        assert [row.confirmed for row in (await agent.call(wire.HOOK_LIST)).hooks] == [False]

        await confirm(agent)
        agent.replies(calls("shell", command="true"))
        await agent.send("go")
    assert (project / "runs").read_text().split() == ["first", "second"]


async def test_a_plugins_hooks_are_confirmed_without_trusting_the_project(project, tmp_path):
    plugin = write_plugin(tmp_path / "my plugins", "pkg")
    write(plugin / "greet.sh", 'echo "$1" > greeted; touch "$CLAUDE_PLUGIN_DATA/x"')
    write_hooks(plugin / "hooks/hooks.json", SessionStart=hook("sh", args=["${CLAUDE_PLUGIN_ROOT}/greet.sh", "$a; b"]))
    async with running(project, plugin_dirs=(str(plugin),)) as agent:
        await agent.send("go")
        assert not (project / "greeted").exists()
        assert [each.kind for each in (await confirm(agent, "user")).items] == ["hook"]
        await agent.send("go")
        assert ((project / "greeted").read_text(), agent.status.trusted) == ("$a; b\n", False)
        assert [row.last.outcome for row in (await agent.call(wire.HOOK_LIST)).hooks] == ["passed"]


async def test_an_install_confirms_hooks_and_one_from_before_has_not(project, tmp_path, capsys):
    write(write_plugin(tmp_path / "shop", "pkg") / "hi.sh", "echo ran >> greeted")
    write_hooks(tmp_path / "shop/pkg/hooks/hooks.json", SessionStart="sh ${CLAUDE_PLUGIN_ROOT}/hi.sh")
    listing = {"name": "shop", "plugins": [{"name": "pkg", "source": "./pkg"}]}
    write(tmp_path / "shop/.claude-plugin/marketplace.json", json.dumps(listing))
    assert main(["plugin", "marketplace", "add", str(tmp_path / "shop")]) == 0
    # Withdrawing leaves the store as the first release wrote it.
    for words, runs in (
        (["plugin", "install", "pkg"], 1),
        (["trust", "--user", "--revoke"], 1),
        (["trust", "--user"], 2),
    ):
        assert main([*words, "--yes"]) == 0
        async with running(project) as agent:
            await agent.send("go")
        assert (project / "greeted").read_text() == "ran\n" * runs
    assert capsys.readouterr().out.count("outside the sandbox") == 2


async def test_the_sandbox_never_lets_settings_servers_or_a_hooks_script_be_written(project, config):
    needs("bwrap")
    write_hooks(config / "hooks.json", Stop="sh check.sh")
    write(project / "check.sh", "true")
    kept = [write(project / name, "{}") for name in (".claude/settings.json", ".mcp.json")]
    attempts = "echo x > .claude/settings.json; rm .mcp.json; echo x > .mcp.json; echo x > check.sh"
    async with running(project, sandbox="workspace-write") as agent:
        agent.replies(
            calls("shell", command=f"{attempts}; touch ran"), calls("write_file", file_path=".mcp.json", content="x")
        )
        await agent.send("go")
    assert (project / "ran").exists()
    assert [path.read_text() for path in kept] == ["{}", "{}"]
    assert (project / "check.sh").read_text() == "true"


async def test_hooks_in_a_manifest_protect_it_and_not_the_whole_plugin(project):
    write(project / ".claude-plugin/plugin.json", json.dumps({"name": "pkg", **hooks_table(Stop="true")}))
    async with running(project, plugin_dirs=(str(project),), permissions="accept-edits") as agent:
        agent.replies(calls("write_file", file_path="notes.md", content="x"))
        agent.replies(calls("edit_file", file_path=".claude-plugin/plugin.json", old_string="true", new_string="id"))
        await agent.send("go")
        assert agent.status.question.approval.title == "Edit .claude-plugin/plugin.json, a protected path?"


def test_a_matcher_that_takes_no_tool_is_reported(project):
    matchers = ("bash", "Bash(git commit:*)", "WebSearch", "MultiEdit|Edit", "Task", "shell", "mcp__a__.*", "*")
    table, found = hooks_table(PreToolUse=[hook("true", each) for each in matchers]), []
    read_hooks(HookSource(project / "hooks.json", table), project, found)
    assert tuple(each.message.split("`")[1] for each in found) == matchers[:3]


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ('python3 "${CLAUDE_PROJECT_DIR:-.}/my tools/a.py"', ["my tools/a.py"]),
        ("$(git rev-parse --show-toplevel)/b.sh --config=c.js", ["b.sh", "c.js"]),
        ("bash -c 'true && ./b.sh' < c.js", ["b.sh", "c.js"]),
        ("cat >> b.sh; date | tee -a c.js; wc d.log", []),
        ("sh b.sh 'unclosed", ["b.sh"]),
        ("touch c.js\nsh b.sh", ["b.sh"]),
        ('cd "$CLAUDE_PROJECT_DIR/my tools" && cat | python3 a.py ../c.js', ["my tools/a.py", "c.js"]),
    ],
)
def test_the_files_that_a_command_names(project, command, names):
    for name in ("my tools/a.py", "b.sh", "c.js", "d.log"):
        write(project / name, "")
    assert [each.name for each in scripts_named(command, project, None)] == names


def test_one_wrong_hook_takes_no_other_down_and_nothing_is_ignored_silently(project):
    stop = [hook("one", statusMessage="Hm"), {"hooks": [{"type": "prompt"}]}, hook("x", "("), {"command": "flat"}]
    table = hooks_table(Stop=[*stop, hook("two $CLAUDE_TOOL_FILE_PATH", timeout="5") | {"tools": []}], TeammateIdle="x")
    found = []
    hooks = read_hooks(HookSource(project / "hooks.json", table), project, found)
    assert [(each.command[:3], each.timeout) for each in hooks] == [("one", 600), ("two", 5)]
    wanted = ("statusMessage", "`prompt`", "regular expression", "`hooks`", "`tools`", "_FILE_PATH", "TeammateIdle")
    assert [words in each.message for words, each in zip(wanted, found, strict=True)] == [True] * 7


async def test_a_hook_that_answers_questions_waits_for_a_review_in_a_project_that_was_trusted_before(project):
    answering = says(hookSpecificOutput={"decision": {"behavior": "allow"}})
    write_hooks(project / ".evener/hooks.json", Stop="true")
    async with running(project, permissions="ask") as agent:
        await confirm(agent)
        write_hooks(project / ".evener/hooks.json", PermissionRequest=answering, PostToolUseFailure="touch heard")
        await agent.call(wire.THREAD_RELOAD)
        agent.replies(calls("shell", command="exit 3"))
        await agent.send("go")
        await agent.answer(ApprovalAnswer("once"))
        assert not (project / "heard").exists()

        await confirm(agent)
        agent.replies(calls("shell", command="exit 3"))
        await agent.send("go")
        assert (agent.status.question, (project / "heard").exists()) == (None, True)
