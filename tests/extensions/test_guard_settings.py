"""Guards hold from each place where they can be written, and settings that cannot be read stop the start."""

import json
import subprocess

import pytest

from evener_tui.cli.main import main
from evener_tui.config.options import Options
from evener_tui.extensions.environment.loading import load_environment
from evener_tui.protocol import methods as wire
from tests.extensions.authoring import runner
from tests.extensions.test_claude_setup import adopt, settings
from tests.session.scenes import notices, results
from tests.support.agent import calls, running, text_in
from tests.support.files import needs, write
from tests.support.hooks import hook, hooks_table
from tests.support.model_server import ModelStub, Reply
from tests.support.tui import model_flags

pytestmark = pytest.mark.anyio

DENY_BOARD = json.dumps({"permissions": {"deny": ["Read(board.txt)"]}})


@pytest.fixture
def cli(project, capsys, monkeypatch):
    monkeypatch.chdir(project)
    return runner(capsys)


@pytest.fixture
def run(cli):
    """Runs one turn in `allow-all`, in which the model gives one command."""

    def run(*flags, command="touch x"):
        replies = [calls("shell", command=command)]
        with ModelStub(lambda _: replies.pop() if replies else Reply()) as stub:
            return cli("run", "--permissions", "allow-all", *model_flags(stub), *flags, "go")

    return run


async def require_board_closed(folder):
    write(folder / "board.txt", "MERGER")
    async with running(folder) as agent:
        agent.replies(calls("read_file", file_path="board.txt"))
        await agent.send("go")
    assert "MERGER" not in text_in(agent.request)
    assert "Denied by the deny rule Read(board.txt)" in text_in(agent.request)


def with_trailing_comma(table):
    return json.dumps(table, indent=1).removesuffix("\n}") + ",\n}"


async def test_an_untrusted_projects_deny_and_ask_rules_hold(project):
    rules = '[rules]\r\ndeny = ["Read(board.txt)"]\r\nask = ["Bash(touch *)"]'
    write(project / ".evener/launch.toml", f'\ufeffmax_steps = "wrong"\r\n{rules}')
    await require_board_closed(project)
    async with running(project) as agent:
        agent.replies(calls("shell", command="touch x"))
        await agent.send("go")
        assert "ask rule" in agent.status.question.approval.reason


async def test_claude_config_dir_stands_for_the_users_folder(project, home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "~/work-claude")
    write(home / "work-claude/settings.json", DENY_BOARD)
    write(home / "work-claude/CLAUDE.md", "AT-WORK")
    write(home / "work-claude/.claude.json", '{"mcpServers": {"work": {"command": "true"}}}')
    write(home / ".claude/CLAUDE.md", "AT-HOME")
    await require_board_closed(project)
    assert main(["import", "--yes", "--dir", str(project)]) == 0
    environment = load_environment(project, Options())
    assert [each.text for each in environment.instructions] == ["AT-WORK"]
    assert [(each.name, each.held) for each in environment.servers.entries] == [("work", False)]


@pytest.mark.parametrize("name", ["managed-settings.json", "managed-settings.d/10-board.json"])
async def test_an_administrators_deny_rules_hold(project, tmp_path, monkeypatch, name):
    monkeypatch.setenv("EVENER_MANAGED_SETTINGS_DIR", str(tmp_path / "etc"))
    write(tmp_path / "etc" / name, DENY_BOARD)
    await require_board_closed(project)


async def test_an_administrators_hook_waits_for_the_import(project, tmp_path, monkeypatch):
    monkeypatch.setenv("EVENER_MANAGED_SETTINGS_DIR", str(tmp_path / "etc"))
    write(tmp_path / "etc/managed-settings.json", json.dumps(hooks_table(UserPromptSubmit="echo POLICY")))
    async with running(project) as agent:
        await agent.send("go")
        assert "POLICY" not in text_in(agent.request)
        await adopt(agent)
        await agent.send("go")
        assert "POLICY" in text_in(agent.request)


async def test_the_main_checkouts_local_settings_hold_in_a_worktree(project, tmp_path):
    for words in ("init -q", "commit -q --allow-empty -m first", f"worktree add -q {tmp_path}/tree"):
        subprocess.run([needs("git"), "-C", project, *words.split()], check=True)
    settings(project, "settings.local.json", permissions={"deny": ["Read(board.txt)"], "allow": ["Bash(make)"]})
    await require_board_closed(tmp_path / "tree")
    assert main(["import", "--yes", "--dir", str(project)]) == 0
    assert "Bash(make)" in [each.text for each in load_environment(tmp_path / "tree", Options()).settings.rules]


@pytest.mark.parametrize(
    "guard", [hooks_table(PreToolUse=hook("exit 2", "Bash")), {"permissions": {"ask": ["Bash(touch *)"]}}]
)
def test_a_trailing_comma_in_adopted_settings_stops_the_start(project, cli, run, guard):
    path = settings(project, **guard)
    assert cli("import", "--yes").code == 0
    place = f"settings.json:{write(path, with_trailing_comma(guard)).read_text().count(chr(10))}:"
    for ran in (run(), cli("check"), cli("import", "--yes")):
        assert ran.code != 0
        assert place in ran.out + ran.err
        assert "no comma after it" in ran.out + ran.err
    assert not (project / "x").exists()
    assert cli("import", "--undo").code == 0


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (".claude/settings.json", '{"permissions": {"deny": ["Bash"],\n}}', "settings.json:1: it is not valid JSON"),
        (".claude/settings.json", DENY_BOARD.encode("utf-16"), "UTF-8"),
        (".claude/settings.json", '{"deny": ["Bash(touch *)"]}', "has `deny`, which is not a setting"),
        (".claude/settings.json", '{"permission": {"deny": ["Bash"]}}', "has `permission.deny`"),
        (".claude/settings.json", '{"permissions": {"Deny": ["Bash"]}}', "has `permissions.Deny`"),
        (".claude/settings.json", '{"permissions": [{"deny": ["Bash"]}]}', "not an object"),
        (".evener/launch.toml", '[rules]\ndeny = ["Bash"', "not valid TOML"),
        (".evener/launch.toml", '[rules]\ndeny = "Bash"', "`rules.deny` is wrong"),
        (".evener/launch.toml", '[permissions]\ndeny = ["Bash"]', "`permissions.deny` is not a setting"),
    ],
)
def test_deny_rules_that_cannot_be_read_stop_the_start_before_any_trust(project, run, name, text, words):
    write(project / name, text)
    ran = run()
    assert (ran.code != 0, (project / "x").exists()) == (True, False)
    assert name in ran.err
    assert words in ran.err


@pytest.mark.parametrize("text", ['deny = "Bash(touch *)"', '[skills]\nask = "Bash(touch *)"', 'Deny = ["Bash"]'])
def test_a_misplaced_deny_stops_the_start(project, config, run, text):
    write(config / "launch.toml", text)
    ran = run()
    assert (ran.code != 0, (project / "x").exists()) == (True, False)
    assert f"{config}/launch.toml: `" in ran.err
    assert "under the heading [rules]" in ran.err


def test_a_launch_file_that_is_a_broken_link_stops_the_start(config, tmp_path, run):
    config.mkdir(parents=True)
    (config / "launch.toml").symlink_to(tmp_path / "moved.toml")
    assert "launch.toml is a broken link" in run().err


def test_a_strangers_broken_file_with_no_guard_only_warns(project, run):
    write(project / ".claude/settings.json", '{"model": "opus",}')
    ran = run()
    assert (ran.code, (project / "x").exists()) == (0, True)
    assert "settings.json: The file is not valid JSON" in ran.err


async def test_a_reload_that_fails_keeps_the_old_guards(project):
    guard = hooks_table(PreToolUse=hook("exit 2", "Bash"))
    path = settings(project, **guard)
    async with running(project) as agent:
        await adopt(agent)
        write(path, with_trailing_comma(guard))
        with pytest.raises(wire.WireError, match=r"settings\.json:\d+: it is not valid JSON"):
            await agent.call(wire.THREAD_RELOAD)
        agent.replies(calls("shell", command="touch x"))
        (result,) = results(await agent.send("go"))
    assert ("blocked it" in result, (project / "x").exists()) == (True, False)


def test_claude_codes_sandbox_setting_turns_ours_on(project, home, cli, run):
    needs("bwrap")
    settings(home, sandbox={"enabled": True, "excludedCommands": ["docker"]})
    settings(project, sandbox={"enabled": False})
    report = cli("import", "--yes").out
    assert "Sandbox: workspace-write" in report
    assert "`sandbox.excludedCommands` is not acted on" in report
    run(command="touch ~/x inside")
    assert ((home / "x").exists(), (project / "inside").exists()) == (False, True)
    run("--sandbox", "off", command="touch ~/x")
    assert (home / "x").exists()


def test_the_start_stops_if_the_sandbox_that_they_ask_for_cannot_be_had(project, cli, run, monkeypatch, tmp_path):
    path = settings(project, sandbox={"enabled": True})
    assert cli("import", "--yes").code == 0
    monkeypatch.setenv("PATH", str(write(tmp_path / "bin/bwrap", "#!/bin/sh\nexit 1").parent))
    (tmp_path / "bin/bwrap").chmod(0o755)
    ran = run()
    assert ran.code != 0
    assert f"{path} turns the sandbox on" in ran.err


@pytest.mark.parametrize("in_settings", [True, False])
def test_a_server_that_is_off_in_claude_code_stays_off(project, home, cli, run, in_settings):
    servers = {name: {"command": "touch", "args": [f"{name}-ran"]} for name in ("off", "on")}
    write(project / ".mcp.json", json.dumps({"mcpServers": servers}))
    if in_settings:
        settings(project, "settings.local.json", disabledMcpjsonServers=["off"])
    else:
        write(home / ".claude.json", json.dumps({"projects": {str(project): {"disabledMcpjsonServers": ["off"]}}}))
    assert cli("import", "--yes").code == 0
    run()
    assert [path.name for path in project.glob("*-ran")] == ["on-ran"]


def test_a_broken_mcp_file_is_reported_with_its_line_everywhere(project, cli, run):
    write(project / ".mcp.json", '{"mcpServers": {\n"db": {"command": "true"},\n}}')
    checked = cli("check", "--strict")
    assert checked.code == 1
    for ran in (checked, run(), cli("trust", "--yes"), cli("import", "--yes")):
        assert ".mcp.json:2: " in ran.out + ran.err
        assert "no comma after it" in ran.out + ran.err
    write(project / ".mcp.json", '{"mcpServers": {"db": {"args": []}}}')
    checked = cli("check")
    assert (checked.code, "neither a `command` nor a `url`" in checked.out) == (1, True)


async def test_env_waits_for_a_yes_even_in_a_setup_that_was_adopted_before(project, home):
    def variables():
        return load_environment(project, Options(trust=True)).settings.variables

    settings(home)
    settings(project)
    async with running(project) as agent:
        await adopt(agent)
        settings(home, env={"APP_MODE": "mine", "PORT": 3000, "DEPLOY_TOKEN": "q7Vx81LmZp03Ty", "OPENAI_API_KEY": "k"})
        settings(project, env={"APP_MODE": "test", "A=B": "c"})
        await agent.call(wire.THREAD_RELOAD)
        assert (variables(), notices(agent.setup.notices).count("unconfirmed_variables")) == ({}, 2)
        report = await adopt(agent)
    assert variables() == {"APP_MODE": "test", "PORT": "3000", "DEPLOY_TOKEN": "q7Vx81LmZp03Ty"}
    for words in ("APP_MODE=test", "DEPLOY_TOKEN=", "`env.OPENAI_API_KEY` is not acted on", "`env.A=B` is not set"):
        assert words in report
    assert "q7Vx81" not in report
    settings(project, env={"APP_MODE": "changed"})
    assert variables()["APP_MODE"] == "mine"


async def test_commands_get_a_setups_env(project):
    settings(project, env={"APP_MODE": "test"})
    async with running(project) as agent:
        await adopt(agent)
        agent.replies(calls("shell", command="printenv APP_MODE"))
        assert results(await agent.send("go")) == ["test"]
