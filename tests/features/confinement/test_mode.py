"""When a session is in `auto`, and who is told."""

import os

import pytest

from evener_tui.appwire.server.connection import Connection, new_host
from evener_tui.cli.main import main
from evener_tui.config.options import Options
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.sandbox import bubblewrap
from tests.appwire.test_other_releases import Raw
from tests.support.agent import running, text_in, texts_in
from tests.support.files import write
from tests.support.program import speaking, started
from tests.support.released import program

pytestmark = pytest.mark.anyio


async def opened(target, switches=0):
    """The mode at first and after each switch, and the notices about it."""
    host = new_host()
    client = Connection(host, lambda update: None)
    try:
        method = wire.THREAD_START if isinstance(target, wire.Start) else wire.THREAD_RESUME
        thread = (await client.call(method, target)).thread
        modes = [thread.evener.status.permissions]
        for _ in range(switches):
            await client.call(wire.MODE_SET, wire.SetMode(thread.ref))
            modes.append((await client.call(wire.PERMISSIONS_READ, wire.OnThread(thread.ref))).mode)
        return modes, [each.message for each in thread.evener.notices if each.code.startswith("auto")]
    finally:
        await client.close()
        await host.close()


def preferring(folder, **options):
    return wire.Start(str(folder), Options(**options), prefers_auto=True)


@pytest.fixture
def broken_bubblewrap(home, monkeypatch):
    write(home / "bin/bwrap", "#!/bin/sh\necho 'bwrap: uid map: Permission denied' >&2; exit 1\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    monkeypatch.setattr(bubblewrap, "APPARMOR_SWITCH", write(home / "switch", "1\n"))


async def test_it_is_the_default_only_for_a_client_that_prefers_it_and_is_explained_once(project):
    modes, (said,) = await opened(preferring(project), switches=4)
    assert modes == ["auto", "ask", "accept-edits", "plan", "auto"]
    assert "/undo" in said
    assert await opened(preferring(project)) == (["auto"], [])
    assert await opened(wire.Start(str(project)), switches=3) == (["ask", "accept-edits", "plan", "ask"], [])
    assert os.listdir(project) == []


async def test_a_mode_that_is_set_anywhere_holds(project, config):
    assert await opened(preferring(project, permissions="plan"), switches=1) == (["plan", "auto"], [])
    write(project / ".evener/launch.toml", 'permissions = "ask"')
    assert await opened(preferring(project, trust=True), switches=2) == (["ask", "plan", "ask"], [])
    write(config / "launch.toml", 'permissions = "ask"')
    assert await opened(preferring(project)) == (["ask"], [])


async def test_a_project_cannot_trade_it_for_accept_edits(project, config):
    write(config / "launch.toml", 'permissions = "auto"')
    write(project / ".evener/launch.toml", 'permissions = "accept-edits"')
    assert (await opened(preferring(project, trust=True)))[0] != ["accept-edits"]


@pytest.mark.parametrize("obstacle", ["home folder", "commands = false", "/etc/apparmor.d/bwrap"])
async def test_where_it_cannot_be_enforced_the_default_is_ask_and_asking_for_it_fails(
    project, home, config, request, obstacle
):
    folder = home if "home" in obstacle else project
    if "false" in obstacle:
        write(config / "launch.toml", "[rewind]\ncommands = false")
    if "bwrap" in obstacle:
        request.getfixturevalue("broken_bubblewrap")
    modes, (said,) = await opened(preferring(folder), switches=3)
    assert "auto" not in modes
    assert obstacle in said
    with pytest.raises(Problem, match=f"cannot be enforced.*{obstacle}"):
        await opened(preferring(folder, permissions="auto"))


def test_doctor_knows_what_apparmor_needs(project, broken_bubblewrap, capsys):
    main(["doctor", "--dir", str(project)])
    assert "/etc/apparmor.d/bwrap" in capsys.readouterr().out


@pytest.mark.parametrize("mode", ["auto", None])
async def test_only_a_session_that_was_in_it_resumes_in_it(project, mode):
    async with running(project, permissions=mode) as agent:
        await agent.send("hello")
    assert (await opened(wire.Resume(ref=agent.ref, prefers_auto=True)))[0] == [mode or "ask"]
    assert (await opened(wire.Resume(ref=agent.ref)))[0] == ["ask"]


async def test_the_prompt_tells_the_model_and_stays_as_it_is_when_the_mode_changes(auto):
    await auto.turn()
    prompt, typed = texts_in(auto.agent.request)
    assert "Commands run unasked" in prompt
    assert typed == "go"
    await auto.agent.call(wire.MODE_SET, mode="ask")
    for _ in range(4):
        await auto.turn(saying="go on " * 9000)
    assert text_in(auto.agent.request).count("no longer run unasked") == 1
    await auto.agent.compact()
    await auto.turn()
    assert text_in(auto.agent.request).count("no longer run unasked") == 1
    await auto.agent.call(wire.MODE_SET, mode="auto")
    await auto.turn()
    assert texts_in(auto.agent.request)[0] == prompt
    assert "The auto mode is on" in texts_in(auto.agent.request)[-1]


async def test_a_released_client_is_told_to_upgrade(project, last_release):
    async with speaking("serve") as (_, owner), started("hub", "--stdio", program=program(last_release)) as hub:
        thread = (await owner.call(wire.THREAD_START, preferring(project))).thread
        old = Raw(hub.stdout, hub.stdin)
        await old.call("initialize")
        assert "Upgrade the client" in (await old.call("thread/resume", ref=thread.ref))["error"]["message"]


async def test_a_released_host_keeps_ask_or_is_to_be_upgraded(project, last_release):
    async with speaking("serve", program=program(last_release)) as (_, client):
        assert (await client.call(wire.THREAD_START, preferring(project))).thread.evener.status.permissions == "ask"
        with pytest.raises(wire.WireError, match="Upgrade"):
            await client.call(wire.THREAD_START, preferring(project, permissions="auto"))
