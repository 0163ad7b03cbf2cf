import asyncio
import json
import stat

import pytest

from evener_tui.cli.main import main
from evener_tui.extensions.mcp.entries import user_servers_path
from tests.features.mcp.sdk_server import Issuer, redirect_for, serving
from tests.features.mcp.servers import configure, settled
from tests.support.agent import running
from tests.support.files import write
from tests.support.program import started


def test_add_list_and_remove_keep_the_rest_of_the_file(project, plain, home, monkeypatch, capsys):
    monkeypatch.chdir(project)
    real = write(home / "dotfiles/mcp.json", '{"note": "mine", "mcpServers": {"later": {"url": "", "x": 1}}}')
    user_servers_path().parent.mkdir(parents=True)
    user_servers_path().symlink_to(real)
    write(project / "data.db", "")
    entry = plain.entry()
    command = [entry["command"], *entry["args"], "--", "data.db", "--token", "tok-0123456789"]
    assert main(["mcp", "add", "db", "--env", "A=b=c", "--", *command]) == 0
    stored = json.loads(real.read_text())["mcpServers"]["db"]
    assert (stored["args"][3:5], stored["env"]) == (["--", str(project / "data.db")], {"A": "b=c"})
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
    assert main(["mcp", "list"]) == 0
    said = capsys.readouterr().out
    assert "db: connected · 11 tools" in said
    assert "later: not set up" in said
    assert "tok-0123456789" not in said

    selections = ["--resource", "db:notes://style", "--command", "mcp__db__hello"]
    assert main(["run", "--model", "preview", "go", *selections]) == 0
    assert capsys.readouterr().err.count("delivered whole") == 2
    assert [main(["mcp", *words]) for words in (["add", "db", "--", "x"], ["login", "db"], ["remove", "db"])] == [
        1,
        1,
        0,
    ]
    assert json.loads(real.read_text()) == {"note": "mine", "mcpServers": {"later": {"url": "", "x": 1}}}


@pytest.mark.parametrize(
    "words",
    [
        ["a"],
        ["a b", "--", "x"],
        ["a", "--url", "http://x", "--", "y"],
        ["a", "-e", "A", "--", "x"],
        ["a", "--url", "x"],
    ],
)
def test_a_wrong_add_writes_nothing(words, capsys):
    assert main(["mcp", "add", *words])
    assert capsys.readouterr().err
    assert not user_servers_path().exists()


def test_add_takes_what_vendors_write_for_claude_code():
    assert (
        main(["mcp", "add", "--scope", "user", "a", "--transport", "sse", "https://example.invalid/x", "-H", "A: b"])
        == 0
    )
    entry = {"type": "sse", "url": "https://example.invalid/x", "headers": {"A": "b"}}
    assert json.loads(user_servers_path().read_text()) == {"mcpServers": {"a": entry}}


def test_a_damaged_file_is_named_and_never_replaced(capsys):
    write(user_servers_path(), text := '{"mcpServers": {"a": {"command": "x"},}}')
    assert main(["mcp", "add", "b", "--", "sh"]) == 1
    assert "comma" in capsys.readouterr().err
    assert user_servers_path().read_text() == text


@pytest.mark.anyio
async def test_a_pasted_login_reaches_a_session_that_is_running(project):
    with serving(Issuer()) as url:
        configure(web={"url": url})
        async with running(project) as agent, started("--dir", str(project), "mcp", "login", "web") as login:
            assert (await settled(agent))["web"].state == "needs login"
            async with asyncio.timeout(60):
                redirect = await redirect_for((await login.stdout.readline()).decode().strip())
                said, _ = await login.communicate(f"nonsense\n{redirect}\n".encode())
            assert b"Logged in to web: connected" in said
            await agent.send("go")
            assert "mcp__web__whoami" in json.dumps(agent.request["tools"])
