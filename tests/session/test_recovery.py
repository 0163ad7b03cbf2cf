"""A crash is a truncation: the session is restarted from every point at which one could have left it."""

import os
from dataclasses import dataclass
from itertools import cycle
from typing import get_args

import msgspec
import pytest

from evener_tui.appwire.server.connection import Connection, new_host
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import CommandItem, TextItem
from evener_tui.session.store.journal import Journal, journal_path, read_events, sessions_folder
from evener_tui.view.transcript.export import as_markdown
from tests.support import recovery
from tests.support.files import write
from tests.support.model_server import ModelStub, Reply
from tests.support.program import speaking, until
from tests.support.recovery import Player, of_kind

pytestmark = pytest.mark.anyio

TEARS = (
    lambda line: b"",
    lambda line: line[: len(line) // 2],
    lambda line: b"\0" * len(line),
    lambda line: line[:-1],
    lambda line: line[:9] + b"\0" * 20 + line[29:],
)


@dataclass
class Crash:
    """The world just before a line is written: every effect that the journal allowed has happened."""

    files: dict
    journal: object
    line: bytes
    acknowledged: set
    requests: list


async def in_a_new_host(method, params, act, acknowledged):
    host = new_host()
    try:
        client = Connection(host, lambda update: None)
        thread = (await client.call(method, params)).thread
        await act(Player(client, thread.ref, acknowledged))
    finally:
        await host.close()
    return thread.id


async def test_a_restart_from_every_prefix_loses_and_repeats_nothing(project, monkeypatch):
    crashes, acknowledged, effects, append = [], set(), project / recovery.EFFECTS, Journal.append

    def watched(journal, events, header=None):
        if journal.exists:
            files = {path: path.read_bytes() for path in (*sessions_folder().iterdir(), effects)}
            line = msgspec.json.encode(events) + b"\n"
            crashes.append(Crash(files, journal.path, line, set(acknowledged), list(stub.requests)))
        return append(journal, events, header)

    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # thousands of them, and no power is cut
    with ModelStub(recovery.model) as stub:
        options = recovery.prepare(project, stub.url)
        with monkeypatch.context() as patch:
            patch.setattr(Journal, "append", watched)
            start = wire.Start(str(project), options)
            session_id = await in_a_new_host(wire.THREAD_START, start, Player.play, acknowledged)
        written = [event for path in sessions_folder().iterdir() for event in read_events(path)]
        assert {type(event) for event in written} == set(get_args(ev.Event))
        assert "compaction_reload" in {event.route for event in of_kind(written, ev.SkillActivated)}
        assert any(event.delegate for event in of_kind(written, ev.JobStarted)), "no delegate in the background"
        assert any(event.position for event in of_kind(written, ev.DelegateStarted)), "no delegate was resumed"
        assert len(effects.read_text().split()) == 8

        for crash, tear in zip(crashes, cycle(TEARS)):
            for path in sessions_folder().iterdir():
                path.unlink()
            for path, data in crash.files.items():
                path.write_bytes(data + tear(crash.line) * (path == crash.journal))
            before = len(stub.requests)
            await in_a_new_host(wire.THREAD_RESUME, wire.Resume(".", options, session_id), Player.settle, set())
            journal = journal_path(session_id)
            assert journal.read_bytes().startswith(crash.files[journal])
            requests = crash.requests + stub.requests[before:]
            recovery.check_recovery(read_events(journal), crash.acknowledged, effects.read_text(), requests)


async def test_a_call_that_was_started_is_reported_as_unknown_and_neither_it_nor_the_next_is_run(project):
    calls = tuple(("shell", {"command": f"echo {name} >> {recovery.EFFECTS}"}) for name in "AB")

    async def ask(player):
        await player.send(wire.TURN_START, "m1", TextItem("go"))
        await player.settle()

    with ModelStub(lambda request: Reply("", calls) if len(stub.requests) == 1 else Reply()) as stub:
        options = msgspec.structs.replace(recovery.prepare(project, stub.url), permissions="allow-all")
        session_id = await in_a_new_host(wire.THREAD_START, wire.Start(str(project), options), ask, set())
        data = journal_path(session_id).read_bytes()
        journal_path(session_id).write_bytes(data[: data.index(b"\n", data.index(b"call_started")) + 1])
        write(project / recovery.EFFECTS, "A\n")

        await in_a_new_host(wire.THREAD_RESUME, wire.Resume(".", options, session_id), Player.settle, set())

    assert (project / recovery.EFFECTS).read_text() == "A\n"
    first, second = (message["content"] for message in stub.requests[2]["messages"][-2:])
    assert "interrupted, outcome unknown" in first
    assert "did not run" in second


async def test_a_plugin_span_cut_by_kill_9_is_not_run_again_and_its_input_shows_as_failed(project):
    items, effects = (TextItem("deploy it"), CommandItem("pkg:slow")), project / recovery.EFFECTS
    with ModelStub() as stub:
        options = recovery.prepare(project, stub.url)
        write(project / "pkg/commands/slow.md", f"!`echo ran >> {recovery.EFFECTS}; sleep 9`\n")
        async with speaking("serve") as (process, client):
            thread = (await client.call(wire.THREAD_START, wire.Start(str(project), options, items))).thread
            await client.call(wire.TURN_QUEUE, wire.Input(thread.ref, "healthy", (TextItem("and then this"),)))
            await until(effects.read_text)
            process.kill()
        async with speaking("serve") as (_, client):
            await client.call(wire.THREAD_RESUME, wire.Resume(ref=thread.ref))
            await Player(client, thread.ref, set()).settle()

    events = read_events(journal_path(thread.id))
    (failure,) = of_kind(events, ev.InputFailed)
    assert effects.read_text() == "ran\n"
    assert (failure.error_code, failure.items) == ("uncertain_expansion", items)
    assert "deploy it /pkg:slow\n\n✗ Not sent." in as_markdown(events)
    assert [request["messages"][1:] for request in stub.requests] == [[{"role": "user", "content": "and then this"}]]
