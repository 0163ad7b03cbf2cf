"""How long a session lives, who can reach it, and what it leaves behind."""

import asyncio
import signal
import socket
import stat
from functools import partial
from threading import Event

import psutil
import pytest
from msgspec.structs import replace

from evener_tui.appwire.server import connection, hosted
from evener_tui.appwire.transport import sockets, stream_server
from evener_tui.config.folders import sockets_folder
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import TextItem
from evener_tui.protocol.reports import ApprovalAnswer
from evener_tui.session.opening import resume
from evener_tui.session.store.journal import Journal, journal_path, read_events
from tests.appwire.links import has_ended, kill_sessions, refused, sessions_of
from tests.support.model_server import Reply
from tests.support.program import speaking, until

pytestmark = pytest.mark.anyio
by_socket = pytest.mark.parametrize("kind", ["socket"])
by_hub = pytest.mark.parametrize("kind", ["hub"])


async def ended_session(links):
    client = await links.start()
    await client.send("m1", "go")
    await client.finished()
    await client.call(wire.THREAD_LEAVE, wire.Leave(client.ref))
    await until(lambda: not links.host._closing)
    return client


@by_socket
@pytest.mark.parametrize("moment", ["reading", "listening"])
async def test_a_cancelled_resume_leaves_no_lock_and_no_socket(links, moment, monkeypatch):
    session_id = wire.id_of((await ended_session(links)).ref)
    host = connection.new_host()
    locked, go_on, open_journal = Event(), Event(), Journal.open

    def open_and_wait(journal):
        transactions = open_journal(journal)
        locked.set()
        go_on.wait(30)
        return transactions

    monkeypatch.setattr(Journal, "open", open_and_wait)
    opening = asyncio.create_task(host.open(partial(resume, session_id, links.options), lambda _: None))
    await until(locked.is_set)
    go_on.set()  # the worker thread has the lock, and this loop hears of that only at a later `await`
    while moment == "listening" and not host.sessions:
        await asyncio.sleep(0)
    assert opening.cancel()
    await asyncio.wait([opening])
    assert (host.sessions, sockets.is_live(session_id)) == ({}, False)
    assert wire.id_of((await links.attach(wire.ref_of(session_id))).ref) == session_id


@pytest.mark.parametrize("kind", ["socket", "hub"])
@pytest.mark.parametrize(("client_id", "goes_on"), [("laptop", False), ("another", True)])
async def test_a_client_that_is_back_replaces_its_dead_connection(links, stub, client_id, goes_on):
    rest = Event()
    stub.script = lambda _: Reply("first half second half", chunk_chars=11, hold=rest)
    start = wire.Start(str(links.project), links.options, client_id="laptop")
    dead = await (await links.connect()).follow(wire.THREAD_START, start)
    await dead.send("m1", "go")
    back = await (await links.connect()).follow(wire.THREAD_RESUME, wire.Resume(ref=dead.ref, client_id=client_id))
    await back.call(wire.THREAD_LEAVE, wire.Leave(back.ref, interrupt=True))
    assert back.follower.status.busy == goes_on
    rest.set()


@by_hub
async def test_a_session_outlives_its_hub_and_exits_when_idle(links, stub):
    rest = Event()
    stub.replies = [Reply("An answer that outlives its connection.", hold=rest)]
    client = await links.start()
    await client.send("m1", "go")
    await until(client.streamed)
    (session,) = sessions_of(client.hub)
    assert not [each for each in session.net_connections("inet") if each.status == psutil.CONN_LISTEN]

    client.hub.kill()
    session.send_signal(signal.SIGHUP)
    await client.hub.wait()
    assert sockets.live_sessions() == {client.id}
    rest.set()
    await until(lambda: has_ended(session))

    *_, reply, finish = read_events(journal_path(client.id))
    assert (reply.message.text, finish.status) == ("An answer that outlives its connection.", "completed")
    assert (len(stub.requests), list(sockets_folder().iterdir())) == (1, [])


async def test_serve_exits_when_its_input_ends_and_the_turn_is_over(project):
    async with speaking("serve") as (process, client):
        thread = (await client.call(wire.THREAD_START, wire.Start(str(project), input=(TextItem("go"),)))).thread
        await client.close()
        assert await asyncio.wait_for(process.wait(), 30) == 0
    assert read_events(journal_path(thread.id))[-1].status == "completed"


@by_hub
async def test_an_automatic_resume_keeps_the_permissions_that_the_client_chose(links):
    client = await links.start(replace(links.options, permissions="accept-edits"))
    await client.send("m1", "go")
    await client.finished()
    kill_sessions(client.hub)
    await until(lambda: client.updates[-1].lost)

    await client.send("m2", "again")
    await client.follower.catch_up()
    await client.finished(2)
    assert client.follower.status.permissions == "accept-edits"
    assert client.follower.events[1:] == read_events(journal_path(client.id))[1:]


@by_hub
async def test_a_killed_session_that_had_no_input_is_unknown(links):
    client = await links.start()
    kill_sessions(client.hub)
    await until(lambda: client.updates[-1].lost and not sessions_of(client.hub))
    with refused(wire.INVALID_PARAMS, "No sessions have an id or a name like"):
        await client.call(wire.THREAD_RESUME, wire.Resume(ref=client.ref))


@by_socket
async def test_an_unanswered_approval_is_never_granted_and_is_asked_again_on_resume(links, stub, monkeypatch):
    monkeypatch.setattr(hosted, "UNANSWERED_SECONDS", 0.01)
    stub.replies = [Reply("", (("shell", {"command": "touch made"}),))]
    client = await links.start()
    await client.send("m1", "go")
    asked = await client.question()
    await client.link.close()
    await until(lambda: client.id not in sockets.live_sessions())

    client = await links.attach(client.ref)
    again = await client.question()
    assert (again.approval, (links.project / "made").exists()) == (asked.approval, False)
    await client.call(wire.THREAD_ANSWER, wire.Reply(client.ref, again.id, ApprovalAnswer("once")))
    await client.finished()
    assert (links.project / "made").exists()


@pytest.mark.parametrize("kind", ["socket", "hub"])
async def test_a_client_that_does_not_read_cannot_stall_a_turn(links, stub):
    stub.replies = [Reply("word " * 200_000, chunk_chars=50_000)]  # more than any pipe holds
    client, stuck = await links.start(), await links.raw()
    await stuck.call("initialize")
    await stuck.call("thread/resume", ref=client.ref)
    stuck.reader._transport.pause_reading()

    await client.send("m1", "go")
    await client.finished()
    assert len(client.streamed()) == 1_000_000
    stuck.reader._transport.resume_reading()


@by_socket
async def test_a_client_that_is_too_far_behind_is_dropped(links, stub, monkeypatch):
    monkeypatch.setattr(stream_server, "_BACKLOG_LIMIT", 1000)
    stub.replies = [Reply("word " * 200_000, chunk_chars=50_000)]
    stuck = await links.raw()
    await stuck.call("initialize")
    options = {"model": links.options.model, "baseUrl": stub.url}
    started = await stuck.call("thread/start", cwd=str(links.project), options=options)
    thread = started["result"]["thread"]
    await stuck.call("turn/start", ref=thread["ref"], input=[{"type": "text", "text": "go"}])
    stuck.writer.transport.pause_reading()

    await until(lambda: thread["id"] not in sockets.live_sessions())
    assert read_events(journal_path(thread["id"]))[-1].status == "completed"


@by_socket
@pytest.mark.parametrize("depth", ["short", "long" * 40])
async def test_only_its_user_can_open_a_sessions_socket(links, tmp_path, monkeypatch, depth):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / depth))
    sockets_folder().mkdir(mode=0o755, parents=True)
    client = await links.start()
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (sockets_folder(), sockets.socket_path(client.id))]
    assert modes == [0o700, 0o600]


@by_socket
async def test_a_stale_socket_is_cleaned_up_and_does_not_block_a_resume(links, monkeypatch):
    client = await ended_session(links)
    monkeypatch.chdir(sockets_folder())
    for name in (client.id, "killed"):
        with socket.socket(socket.AF_UNIX) as stale:
            stale.bind(f"{name}.sock")

    assert (await links.attach(client.ref)).events(ev.ModelReplied)
    (listed,) = (await client.call(wire.THREAD_LIST, wire.Nothing())).threads
    assert listed.live
    assert not sockets.socket_path("killed").exists()


@by_socket
async def test_a_resume_waits_briefly_for_a_process_that_holds_the_journal(links, monkeypatch):
    client = await ended_session(links)
    holder = Journal(client.id)
    holder.open()
    with monkeypatch.context() as patch, refused(wire.CONFLICT, "open in another process"):
        patch.setattr(connection, "HANDOVER_SECONDS", 0)
        await links.attach(client.ref)

    asyncio.get_running_loop().call_later(0.1, holder.close)
    assert (await links.attach(client.ref)).follower.thread.live


@by_socket
async def test_two_clients_that_resume_at_once_share_one_session(links):
    ref = (await ended_session(links)).ref
    first, second = await asyncio.gather(links.attach(ref), links.attach(ref))
    await first.send("m2", "again")
    await second.finished(2)


@by_socket
async def test_a_follower_that_missed_events_is_told_to_read_on(links):
    client = await ended_session(links)
    other = await links.attach(client.ref)
    await other.send("m2", "unseen")
    await other.finished(2)
    await client.send("m3", "seen")
    await until(lambda: client.updates[-1].lost)

    await asyncio.gather(client.follower.catch_up(), client.follower.catch_up())
    await client.finished(3)
    assert client.follower.events[1:] == read_events(journal_path(client.id))[1:]
