"""This release on one side of the wire, and an earlier or a later one on the other."""

import asyncio
import json
import subprocess
from pathlib import Path

import msgspec
import pytest

from evener_tui.appwire.transport.versions import SKIPPED, decode
from evener_tui.client.follower import Follower
from evener_tui.config.options import Options
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import TextItem
from evener_tui.protocol.messages import TextDelta
from evener_tui.protocol.reports import Status
from evener_tui.session.store.journal import journal_path, read_events, read_header
from tests.appwire.links import Raw, refused
from tests.support import recovery
from tests.support.model_server import ModelStub
from tests.support.program import PROGRAM, speaking, started, until
from tests.support.released import program

pytestmark = pytest.mark.anyio


async def play(project, stub, session_program, hub_program):
    """The recovery scenario, through a hub of one release to a session of another. Returns what a follower heard."""
    options, followers = recovery.prepare(project, stub.url), []
    async with (
        speaking("serve", program=session_program) as (server, keeper),
        speaking("hub", lambda update: [each.take(update) for each in followers], hub_program) as (_, client),
    ):
        thread = (await keeper.call(wire.THREAD_START, wire.Start(str(project), options))).thread
        thread = (await client.call(wire.THREAD_RESUME, wire.Resume(ref=thread.ref))).thread
        updates = []
        followers.append(Follower(client, thread, updates.append))
        await followers[0].catch_up()
        await recovery.Player(client, thread.ref, set()).play()
        await until(lambda: len(followers[0].events) == len(read_events(journal_path(thread.id))))
        assert not any(update.lost for update in updates)

        late = Follower(client, thread, lambda update: None)
        await late.catch_up()
        assert late.events[1:] == followers[0].events[1:]
    await server.wait()
    return thread.id, late.events


async def test_a_released_client_follows_every_event_one_for_one(project, last_release):
    """The released hub decodes all that it relays, with the very code that the released TUI uses."""
    with ModelStub(recovery.model) as stub:
        session_id, heard = await play(project, stub, PROGRAM, program(last_release))
    samples = (Path(__file__).parents[1] / "formats/journal-2").iterdir()  # they have every kind of that release
    known = {type(event) for path in samples for event in read_events(path)}
    written = map(type, read_events(journal_path(session_id)))
    assert list(map(type, heard)) == [kind if kind in known else type(SKIPPED) for kind in written]


async def test_this_client_drives_a_released_session_and_then_takes_its_journal_over(project, last_release):
    with ModelStub(recovery.model) as stub:
        session_id, heard = await play(project, stub, program(last_release), PROGRAM)
        path = journal_path(session_id)
        assert (heard, read_header(path).version) == (read_events(path), 2)

        def run(command):
            words = [*command, "run", "--resume", session_id, "one more"]
            return subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL)

        assert (await asyncio.to_thread(run, PROGRAM)).returncode == 0
        assert read_events(path)[1 : len(heard)] == heard[1:]
        upgraded = path.read_bytes()
        refusal = (await asyncio.to_thread(run, program(last_release))).stderr
    assert "journal format 3, from a newer evener-tui" in refusal
    assert "damaged" not in refusal
    assert path.read_bytes() == upgraded


async def test_a_live_session_of_the_first_release_is_to_be_upgraded(project, released):
    async with (
        started("serve", "--stdio", program=program(released)) as server,
        speaking("hub") as (_, client),
    ):
        keeper = Raw(server.stdout, server.stdin)
        await keeper.call("initialize")
        ref = (await keeper.call("thread/start", cwd=str(project)))["result"]["thread"]["ref"]
        with refused(wire.FAILED, "running in evener-tui 0.1.0, which is too old to attach to. Quit it there, upgrade"):
            await client.call(wire.THREAD_RESUME, wire.Resume(ref=ref))


def test_what_a_later_release_sends_is_skipped_in_place():
    status = msgspec.to_builtins(Status("m", 1, False, 0, False, 0, "ask", "off", False, True))
    later = {
        "ref": "r",
        "serial": 1,
        "events": [
            {"type": "unheard_of"},
            {"type": "input_admitted", "input_id": "i", "items": [{"type": "text", "text": "hi"}, {"type": "film"}]},
            {"type": "turn_finished", "status": "completed", "mood": "fine"},
        ],
        "live": [{"type": "unheard_of"}, {"type": "text_delta", "text": "so far"}],
        "status": status | {"question": {"type": "riddle", "id": "q"}},
        "setup": {"options": {"model": "m", "colour": "blue"}},
    }
    update = decode(msgspec.Raw(json.dumps(later).encode()), wire.Update)
    skipped, admitted, finished = update.events
    assert (skipped, admitted.items[0], finished) == (SKIPPED, TextItem("hi"), ev.TurnFinished("completed"))
    assert "newer evener-tui" in admitted.items[1].text
    assert (update.live, update.setup.options) == ((TextDelta("so far"),), Options("m"))
    assert (update.status.question.id, "Upgrade" in update.status.question.approval.title) == ("q", True)
