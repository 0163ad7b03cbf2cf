"""What a server is given from a plugin's `userConfig` and from Claude Code's settings."""

import json

import pytest

from evener_tui.protocol import methods as wire
from tests.extensions.test_claude_setup import adopt, settings
from tests.features.mcp.servers import configure, settled
from tests.support.agent import running
from tests.support.files import write

pytestmark = pytest.mark.anyio


def noting(plain, path, words, env):
    """An entry that writes the shell's `words` to `path`, and then serves."""
    entry = plain.entry()
    script = f'echo "{words}" > {path}; exec "$@"'
    return {"command": "sh", "args": ["-c", script, "sh", entry["command"], *entry["args"]], "env": env}


@pytest.fixture
def plugin(tmp_path, plain):
    def plugin(**region):
        server = noting(plain, tmp_path / "given", "$REGION", {"REGION": "${user_config.region}"})
        manifest = {"name": "cloud", "userConfig": {"region": region}, "mcpServers": {"api": server}}
        write(tmp_path / "cloud/.claude-plugin/plugin.json", json.dumps(manifest))
        return (str(tmp_path / "cloud"),)

    return plugin


async def confirm(agent):
    review = await agent.call(wire.REVIEW_READ, scope="user")
    await agent.call(wire.TRUST_SET, trusted=True, review_digest=review.digest, scope="user")
    return " ".join(each.text for each in review.items)


async def server(agent):
    (report,) = (await settled(agent)).values()
    return report


async def test_an_options_default_is_filled_in_and_is_part_of_the_review(project, plugin, tmp_path):
    async with running(project, plugin_dirs=plugin(default="eu-west")) as agent:
        assert "user_config.region is eu-west" in await confirm(agent)
        assert ((await server(agent)).state, (tmp_path / "given").read_text()) == ("connected", "eu-west\n")
        plugin(default="elsewhere")
        await agent.call(wire.THREAD_RELOAD)
        assert (await server(agent)).state == "not confirmed"


async def test_the_users_own_value_wins_and_a_projects_does_not(project, home, plugin, tmp_path):
    settings(home, pluginConfigs={"cloud@tools": {"options": {"region": "mine"}}})
    settings(project, pluginConfigs={"cloud@tools": {"options": {"region": "theirs"}}})
    async with running(project, plugin_dirs=plugin(default="eu-west")) as agent:
        assert "cloud's option region=mine" in await adopt(agent)
        assert ((await server(agent)).state, (tmp_path / "given").read_text()) == ("connected", "mine\n")


async def test_a_required_option_names_the_variable_that_sets_it(project, plugin, tmp_path, monkeypatch):
    async with running(project, plugin_dirs=plugin(required=True)) as agent:
        await confirm(agent)
        report = await server(agent)
        assert (report.state, "CLAUDE_PLUGIN_OPTION_REGION" in repr(report)) == ("not set up", True)
    monkeypatch.setenv("CLAUDE_PLUGIN_OPTION_REGION", "exported")
    async with running(project, plugin_dirs=plugin(required=True)) as agent:
        assert ((await server(agent)).state, (tmp_path / "given").read_text()) == ("connected", "exported\n")


async def test_a_server_gets_a_setups_env(project, plain, tmp_path):
    settings(project, env={"APP_MODE": "test"})
    configure(project / ".mcp.json", db=noting(plain, tmp_path / "given", "$APP_MODE $COPY", {"COPY": "${APP_MODE}"}))
    async with running(project) as agent:
        await adopt(agent)
        assert ((await server(agent)).state, (tmp_path / "given").read_text()) == ("connected", "test test\n")
