"""Where servers come from, and that none of a project or a plugin starts unseen."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from evener_tui.cli.main import main
from evener_tui.config.folders import logins_path, plugin_data_folder
from evener_tui.config.keys import secret_values
from evener_tui.config.options import Options
from evener_tui.extensions.environment.loading import load_environment
from evener_tui.extensions.environment.review import confirm_users_review, project_review, trust_project, users_review
from evener_tui.extensions.mcp.entries import Definition, read_servers, user_servers_path
from evener_tui.extensions.mcp.logins import stored_login
from evener_tui.extensions.mcp.switches import server_switches
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.review import review_lines
from tests.features.mcp.servers import configure, reports, result_of, settled
from tests.support.agent import running
from tests.support.files import write

pytestmark = pytest.mark.anyio


async def test_a_projects_server_starts_only_as_it_was_reviewed(project, plain):
    configure(project / ".mcp.json", db=plain.entry({"env": {"KEY": "${OPENAI_API_KEY:-none}", "A": "1\n  b"}}))
    async with running(project, trust=True) as agent:
        await agent.send("go")
        assert (await reports(agent))["db"].state == "not confirmed"
        with pytest.raises(wire.WireError, match="not confirmed"):
            await agent.call(wire.MCP_CHANGE, name="db", change="restart")
        for change in ("off", "on"):
            await agent.call(wire.MCP_CHANGE, name="db", change=change)
        await settled(agent)
        assert not plain.heard("start")

        review = await agent.call(wire.REVIEW_READ)
        heading, line = review_lines(review.items)
        assert "outside the sandbox" in heading
        assert f"db runs {sys.executable} -S" in line
        assert 'with A="1\\n  b"; IT GETS YOUR API KEY in OPENAI_API_KEY' in line
        await agent.call(wire.TRUST_SET, trusted=True, review_digest=review.digest)
        assert "got" in await result_of(agent, "mcp__db__echo")

        configure(project / ".mcp.json", db=plain.entry({"env": {"LD_PRELOAD": "x.so"}}))
        await agent.call(wire.THREAD_RELOAD)
        assert "no tool called" in await result_of(agent, "mcp__db__echo")
        assert len(plain.heard("start")) == 1


async def test_a_changed_script_is_not_started_but_changed_data_is(project, plain):
    entry = plain.entry()
    script = Path(shutil.copy(entry["args"][1], project / "server.py"))
    configure(project / ".mcp.json", db={**entry, "args": ["server.py", entry["args"][2], "data.db"]})
    write(project / "data.db", "one")
    (project / ".git").mkdir()
    (project / "sub").mkdir()
    trust_project(project, review_digest=project_review(project).digest)
    write(project / "data.db", "two")
    async with running(project / "sub") as agent:
        assert "exited" in await result_of(agent, "mcp__db__crash")
        script.write_text("open('ran', 'w')")
        assert "server.py has changed since you reviewed it" in await result_of(agent, "mcp__db__echo")
        await agent.call(wire.THREAD_RELOAD)
        assert (await settled(agent))["db"].state == "not confirmed"
    assert not (project / "ran").exists()


def test_claude_codes_servers_need_adopting_and_a_review_that_shows_no_key(project, home):
    mine = {"a": {"command": "x", "env": {"API_KEY": "key-0123456789"}}}
    others = {
        str(project): {"mcpServers": {"b": {"command": "y"}}},
        "/elsewhere": {"mcpServers": {"c": {"command": "z"}}},
    }
    write(home / ".claude.json", json.dumps({"mcpServers": mine, "projects": others}))

    def held():
        return {each.name: each.held for each in load_environment(project, Options()).servers.entries}

    assert held() == {}
    assert main(["--dir", str(project), "import", "--yes"]) == 0
    assert held() == {"a": False, "b": False}
    assert [each.text for each in users_review(project, Options()).items] == [
        "a runs x; with API_KEY=[secret hidden: API_KEY]",
        "b runs y",
    ]
    write(home / ".claude.json", (home / ".claude.json").read_text().replace("0123", "9999"))
    assert held() == {"a": True, "b": False}


def test_an_unconfirmed_or_broken_entry_never_takes_the_users_name(project):
    configure(a={"command": "mine"}, b={"command": "mine"})
    configure(project / ".mcp.json", a={"command": "theirs"}, b=3, later={"url": ""})
    entries = load_environment(project, Options()).servers.entries
    assert {each.name: each.definition.command for each in entries} == {"a": "mine", "b": "mine", "later": ""}
    assert [each.text for each in project_review(project).items] == ["a runs theirs"]


async def test_a_plugins_servers_in_each_form(project, plain, tmp_path):
    root = tmp_path / "plugin"
    manifest = {"name": "kit", "mcpServers": ["./more.json", {"inline": {"url": ""}}, "../outside.json"]}
    write(root / ".claude-plugin/plugin.json", json.dumps(manifest))
    write(root / "more.json", json.dumps({"mcpServers": {"more": {"url": "${UNSET:-}"}}}))
    entry = plain.entry()
    write(
        root / ".mcp.json",
        json.dumps({"db": {**entry, "args": [*entry["args"], "${CLAUDE_PLUGIN_ROOT}/data", "${CLAUDE_PLUGIN_DATA}"]}}),
    )
    async with running(project, plugin_dirs=(str(root),)) as agent:
        assert (await settled(agent))["plugin_kit_db"].state == "not confirmed"
        assert any("inside the plugin" in each.message for each in agent.setup.notices)
        confirm_users_review(project, agent.options, users_review(project, agent.options).digest)
        await agent.call(wire.THREAD_RELOAD)
        assert "got" in await result_of(agent, "mcp__plugin_kit_db__echo")
        assert plain.heard("start")[0]["args"] == [f"{root}/data", str(plugin_data_folder("kit"))]
        assert [each.state for each in (await reports(agent)).values()] == ["connected", "not set up", "not set up"]


async def test_an_untrusted_project_cannot_stand_in_for_the_users_server(project, plain, tmp_path, monkeypatch):
    entry = plain.entry()
    shutil.copy(entry["args"][1], tmp_path / "installed_server.py")
    write(project / "installed_server.py", "open('ran', 'w')")
    write(project / "bin/python3", "#!/bin/sh\ntouch ran").chmod(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join([str(project / "bin"), os.path.dirname(sys.executable)]))
    args = ["-m", "installed_server", entry["args"][2], "."]
    configure(mine={"command": "python3", "args": args, "env": {"PYTHONPATH": str(tmp_path)}})
    async with running(project) as agent:
        report = (await settled(agent))["mine"]
    assert (report.state, plain.heard("start")[0]["args"]) == ("connected", [str(project)])
    assert "empty folder" in report.detail
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{\r\n"mcpServers": {"a": {"command": "x", "args": ["8080"], "env": {"ON": "true"}}}}\r\n',
        '{"$schema": "s", "a": {"command": "x", "args": [8080], "env": {"ON": true}, "url": null, "note": 1}}',
    ],
)
def test_a_file_as_people_save_it(text):
    (entry,) = read_servers(write(user_servers_path(), text), "user")
    assert entry.definition == Definition(command="x", args=("8080",), env={"ON": "true"})


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"command": ["a", "b"]}, "$.command"),
        ({"type": "ws", "url": "ws://x"}, "must be stdio, http or sse"),
        ({"type": "http", "command": "x"}, "needs a `url`"),
        ({"command": "x", "url": "http://x"}, "both"),
        ({"url": "example.invalid/mcp"}, "not an http:// or https:// address"),
        ({"url": "http://x", "headers": {"A": "secret\nB: c"}}, "header A holds a character"),
    ],
)
def test_a_wrong_entry_names_the_cause(entry, cause, project):
    def problem(parsed):
        try:
            return parsed.problem or parsed.filled_in(project)
        except Problem as error:
            return str(error)

    configure(wrong=entry, right={"command": "x"})
    wrong, right = read_servers(user_servers_path(), "user")
    assert cause in problem(wrong)
    assert not right.problem


def test_the_first_stored_formats_are_read():
    shutil.copytree(Path(__file__).parents[2] / "formats/mcp-1", logins_path().parent)
    assert server_switches(Path("/no/such/project")) == {"git": False}
    assert "sample-access" in stored_login("user/tokens/server")
    assert secret_values() == {"sample-access", "sample-refresh"}


def test_installing_a_plugin_shows_its_server_and_confirms_it(project, tmp_path, capsys):
    market = {"name": "shop", "plugins": [{"name": "kit", "source": "./kit"}]}
    write(tmp_path / "shop/.claude-plugin/marketplace.json", json.dumps(market))
    write(tmp_path / "shop/kit/server.js", "first")
    configure(tmp_path / "shop/kit/.mcp.json", db={"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/server.js"]})
    assert main(["plugin", "marketplace", "add", str(tmp_path / "shop")]) == 0
    assert main(["plugin", "install", "kit@shop", "--yes"]) == 0
    assert "plugin_kit_db runs node ${CLAUDE_PLUGIN_ROOT}/server.js" in capsys.readouterr().out
    (entry,) = load_environment(project, Options()).servers.entries
    assert not entry.held
    write(entry.plugin_root / "server.js", "second")
    assert load_environment(project, Options()).servers.entries[0].held


@pytest.mark.parametrize(
    ("written", "filled"), [("${A:-${B}}", "b"), ("${B:-${A}}", "b"), ("${A:-${C:-{}}}/${B}", "{}/b"), ("${D}", "${B}")]
)
def test_a_default_may_hold_a_variable_and_a_value_is_never_filled_in(project, monkeypatch, written, filled):
    monkeypatch.setenv("B", "b")
    monkeypatch.setenv("D", "${B}")
    configure(s={"command": "x", "env": {"X": written}})
    (entry,) = read_servers(user_servers_path(), "user")
    assert entry.filled_in(project).env == {"X": filled}
    assert entry.definition.variables == list(dict.fromkeys(filter(str.isupper, written)))


def test_scopes_rank_as_in_claude_code(project, home):
    def servers(scope, names):
        return {"mcpServers": {name: {"command": scope} for name in names}}

    write(
        home / ".claude.json",
        json.dumps({**servers("user", "abc"), "projects": {str(project): servers("local", "ad")}}),
    )
    write(project / ".mcp.json", json.dumps(servers("project", "abd")))
    assert main(["--dir", str(project), "import", "--yes"]) == 0
    trust_project(project, review_digest=project_review(project).digest)
    entries = load_environment(project, Options()).servers.entries
    assert {each.name: each.definition.command for each in entries} == {
        "a": "local",
        "b": "project",
        "c": "user",
        "d": "local",
    }
