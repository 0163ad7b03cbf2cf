"""The file under a session: torn, damaged, locked, unwritable, or from another version."""

import errno
import os
import shutil
import stat
import time
from itertools import accumulate
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from evener_tui.appwire.server.connection import Connection, new_host
from evener_tui.config.options import Options
from evener_tui.problem import Problem, SaveFailed
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import TextItem
from evener_tui.session.store.journal import Journal, SessionBusy, journal_path, read_events, sessions_folder
from evener_tui.session.store.listing import find_session, latest_session, list_sessions
from evener_tui.session.store.store import Store
from evener_tui.view.transcript.export import as_markdown
from tests.support.files import write
from tests.support.model_server import ModelStub, Reply
from tests.support.recovery import BODIES, Player, check_request, of_kind

FORMATS = Path(__file__).parents[1] / "formats"
NOTE = ev.NotePinned("東京 \u2028\x85\r\n", 1)


def saved(session_id="abc", cwd="/project"):
    """Three lines, and the events of each."""
    lines = [
        [ev.SessionStarted(ev.FORMAT_VERSION, session_id, cwd, 1.0, "hi")],
        [ev.InputAccepted("m", "start", ()), NOTE],
        [NOTE],
    ]
    journal = Journal(session_id)
    journal.append(lines[1], lines[0][0])
    journal.append(lines[2])
    journal.close()
    return lines


def opened(session_id="abc"):
    journal = Journal(session_id)
    log = Store(journal, journal.open())
    journal.close()
    return log


def sample(version):
    return (FORMATS / f"journal-{version}/session.jsonl").read_text()


def failing(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.fixture
async def client():
    host = new_host()
    updates = []
    client = Connection(host, updates.append)
    client.updates = updates
    yield client
    await host.close()


def test_a_cut_at_any_byte_keeps_exactly_the_whole_lines():
    lines, path = saved(), journal_path("abc")
    data = path.read_bytes()
    ends = list(accumulate(len(line) + 1 for line in data.split(b"\n")[:-1]))
    for size in range(ends[0], len(data) + 1):
        path.write_bytes(data[:size])
        assert read_events(path) == [e for line, end in zip(lines, ends, strict=True) if end <= size for e in line]


@pytest.mark.parametrize("tail", [b'[{"type":"note_pi', bytes(4096), b'[{"ty\0\0\0\0":1}]\n', b"[\0\n" + bytes(9)])
def test_a_torn_tail_is_dropped_and_the_next_line_is_appended_cleanly(tail):
    saved()
    path = journal_path("abc")
    whole = path.read_bytes()
    path.write_bytes(whole + tail)
    journal = Journal("abc")
    assert len(journal.open()) == 3
    saved_at = journal.append([NOTE]).time
    journal.close()
    assert path.read_bytes() == whole + msgspec.json.encode([{"type": "time", "at": saved_at}, NOTE]) + b"\n"


@pytest.mark.parametrize(
    ("line", "why"),
    [
        (b"garbage", "damaged at line 3"),
        (b"\0\0\0", "damaged at line 3"),
        (b'[{"type":"note_pinned"}]', "damaged at line 3"),
        (b'[{"type":"unheard_of"}]', "written by a newer evener-tui: line 3.*untouched"),
        (b'[{"type":"turn_finished","status":"unheard_of"}]', "written by a newer evener-tui"),
        (b'[{"type":"input_cancelled","input_id":"never accepted"}]', "missing or out of order"),
    ],
)
def test_earlier_damage_is_reported_and_the_file_is_kept(line, why):
    saved()
    path = journal_path("abc")
    lines = path.read_bytes().split(b"\n")
    path.write_bytes(data := b"\n".join([*lines[:2], line, *lines[2:]]))
    for _ in range(2):  # the lock was let go
        with pytest.raises(Problem, match=why):
            opened()
    assert path.read_bytes() == data


def test_a_journal_that_went_through_an_editor_reads_the_same():
    saved()
    path, events = journal_path("abc"), opened().events
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert opened().events == events
    assert [each.title for each in list_sessions()] == ["hi"]


@pytest.mark.parametrize("header", ['[{"version":99,"cwd":"/project"}]', '[{"version":99,"in":"/project"},"more"]'])
def test_a_newer_version_is_refused_by_name_and_left_untouched(header):
    saved("older")
    os.utime(journal_path("older"), (1, 1))
    path = write(journal_path("abc"), data := f"{header}\nwho knows".encode())
    for attempt in (opened, lambda: latest_session(Path("/project"))):
        with pytest.raises(Problem, match="journal format 99, from a newer evener-tui"):
            attempt()
    assert path.read_bytes() == data


def test_there_is_one_writer_and_the_file_is_private():
    saved()
    first = Journal("abc")
    first.open()
    with pytest.raises(SessionBusy):
        opened()
    with pytest.raises(SaveFailed):
        Journal("abc").append([NOTE], ev.SessionStarted(2, "abc", "/project", 1.0))
    first.close()
    assert len(opened().events) == 4
    assert [stat.S_IMODE(path.stat().st_mode) for path in (first.path, first.path.parent)] == [0o600, 0o700]


def test_a_journal_that_was_deleted_while_open_acknowledges_nothing():
    saved()
    journal = Journal("abc")
    journal.open()
    journal.path.unlink()
    with pytest.raises(SaveFailed, match="deleted or replaced"):
        journal.append([NOTE])
    journal.close()


def test_the_listing_passes_over_what_is_no_session_and_a_copy_is_a_session_of_its_own(project):
    saved(cwd=str(project))
    path = journal_path("abc")
    os.utime(path, (1, 1))
    write(journal_path("empty"), "")
    write(journal_path("torn"), path.read_bytes().partition(b"\n")[0])
    shutil.copy(path, sessions_folder() / "abc (1).jsonl")
    journal_path("link").symlink_to("nowhere")
    assert [each.id for each in list_sessions()] == [latest_session(project)] == [find_session("a")] == ["abc"]

    shutil.copy(path, journal_path("abc-copy"))
    assert opened("abc-copy").header.session_id == "abc-copy"
    with pytest.raises(Problem, match="2 sessions"):
        find_session("a")


@pytest.mark.anyio
@pytest.mark.parametrize("earlier", [0, 1], ids=["first input", "later input"])
@pytest.mark.parametrize("fault", ["full disk", "failed fsync"])
async def test_an_input_that_was_not_saved_is_not_acknowledged_and_can_be_sent_again(
    client, project, monkeypatch, fault, earlier
):
    thread = (await client.call(wire.THREAD_START, wire.Start(str(project)))).thread
    player, path, pwrite = Player(client, thread.ref, set()), journal_path(thread.id), os.pwrite
    if earlier:
        await player.send(wire.TURN_START, "m0", TextItem("earlier"))
        await player.settle()
    before = path.read_bytes() if earlier else None

    def filling(descriptor, data, at):
        patch.setattr(os, "pwrite", failing(errno.ENOSPC))
        return pwrite(descriptor, data[:20], at)

    with monkeypatch.context() as patch:
        patch.setattr(os, *(("pwrite", filling) if fault == "full disk" else ("fsync", failing(errno.EIO))))
        with pytest.raises(wire.WireError, match=r"No space left|Input/output error") as caught:
            await player.send(wire.TURN_START, "m1", TextItem("precious"))
    assert caught.value.code == wire.NOT_SAVED
    assert (path.read_bytes() if path.exists() else None) == before

    await player.send(wire.TURN_START, "m1", TextItem("precious"))
    await player.settle()
    assert [event.input_id for event in of_kind(read_events(path), ev.InputAdmitted)][earlier:] == ["m1"]


@pytest.mark.anyio
async def test_a_disk_that_fills_in_mid_turn_stops_it_until_it_is_continued(client, project, monkeypatch):
    def answer(request):
        if len(stub.requests) == 1:
            patch.setattr(os, "fsync", failing(errno.ENOSPC))
            return Reply("", (("shell", {"command": "touch unrecorded"}),))
        return Reply()

    with ModelStub(answer) as stub:
        options = Options("openai-compatible/stub", stub.url, permissions="allow-all")
        with monkeypatch.context() as patch:
            thread = (await client.call(wire.THREAD_START, wire.Start(str(project), options, (TextItem("go"),)))).thread
            await (player := Player(client, thread.ref, set())).settle()
        assert "No space left" in str([update.live for update in client.updates])
        await client.call(wire.TURN_CONTINUE, wire.Mutation(thread.ref))
        await player.settle()

    assert not (project / "unrecorded").exists()
    assert read_events(journal_path(thread.id))[-1].status == "completed"


def test_the_samples_hold_every_kind_of_event_and_every_field_is_still_read():
    kinds = set()
    for sample in FORMATS.glob("journal-*/*"):
        write(journal_path(sample.stem), sample.read_bytes())
        events = opened(sample.stem).events
        kinds |= set(map(type, events))
        stored = [event for line in sample.read_bytes().splitlines() for event in msgspec.json.decode(line)]
        stored = [event for event in stored if event["type"] != "time"]
        assert set(leaves(stored)) <= set(leaves(msgspec.json.decode(msgspec.json.encode(events))))
    assert kinds == set(get_args(ev.Event))
    assert "the last word" in as_markdown(opened("session").events)


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, key))
    else:
        yield path, value


@pytest.mark.anyio
@pytest.mark.parametrize("version", range(1, ev.FORMAT_VERSION + 1))
async def test_the_sample_of_each_version_resumes(client, project, version):
    write(journal_path("session"), sample(version).replace("/project", str(project)))
    with ModelStub() as stub:
        resume = wire.Resume(str(project), Options("openai-compatible/stub", stub.url))
        player = Player(client, (await client.call(wire.THREAD_RESUME, resume)).thread.ref, set())
        await player.send(wire.TURN_START, "new", TextItem("go on"))
        await player.settle()
    (request,) = stub.requests
    check_request(request)
    assert all(part in str(request) for part in ("A summary.", BODIES["rules"], "the last word", "go on"))


def test_every_line_has_its_time():
    before = time.time()
    saved()
    journal = Journal("abc")
    times = [transaction.time for transaction in journal.open()[1:]]
    journal.close()
    assert [before - 0.001 <= each <= time.time() + 0.001 for each in times] == [True, True]


def test_version_1_is_upgraded_by_one_byte_and_only_once_something_is_written(monkeypatch):
    path, original = write(journal_path("session"), sample(1)), sample(1).encode()
    store = Store.open("session")
    assert path.read_bytes() == original
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(path.read_bytes()))
    store.commit([NOTE])
    store.journal.close()
    assert synced[0] == original.replace(b'"version":1', b'"version":%d' % ev.FORMAT_VERSION, 1)
    assert read_events(path)[1:] == store.events[1:]


@pytest.mark.parametrize("upgraded", [False, True], ids=["as released", "a crash just after the upgrade"])
def test_a_call_that_version_1_may_have_run_is_never_taken_for_one_that_has_not(upgraded):
    lines = sample(1).replace('"version":1', f'"version":{1 + upgraded}', 1).splitlines(keepends=True)
    started = {}
    for count in range(2, len(lines)):
        write(journal_path("session"), "".join(lines[:count]))
        store = opened("session")
        if calls := list(store.state.open_calls.values()):
            started[type(store.events[-1])] = calls[0].started
    assert (started[ev.ModelReplied], started[ev.ApprovalRequested], started[ev.ApprovalAnswered]) == (
        True,
        False,
        True,
    )
