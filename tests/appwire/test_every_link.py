"""One suite for a client in the session's process, on its socket, and behind a hub."""

import base64
from threading import Event

import pytest
from msgspec.structs import replace

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import ImageItem, Mention, SkillItem, TextItem
from evener_tui.protocol.limits import DRAFT_LIMIT
from evener_tui.protocol.reports import ApprovalAnswer, QueuedInput
from evener_tui.session.store.journal import journal_path, read_events, sessions_folder
from tests.appwire.links import refused
from tests.support.files import needs, write
from tests.support.model_server import Reply
from tests.support.program import until

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("kind", ["in_process", "socket", "hub"])]

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def said(request):
    contents = [message["content"] for message in request["messages"] if message["role"] == "user"]
    return [part["text"] for each in contents for part in ([{"text": each}] if isinstance(each, str) else each)]


async def test_a_selection_is_delivered_once_however_often_its_mutation_is_sent(links, stub):
    client = await links.connect()
    start = wire.Start(str(links.project), links.options, (TextItem("first"), SkillItem(" tidy ")), "m1")
    await client.follow(wire.THREAD_START, start)
    await client.finished()
    assert (await client.call(wire.THREAD_START, start)).thread.ref == client.ref

    answers = [await client.send("m2", "second") for _ in range(2)]
    await client.finished(2)
    answers.append(await client.send("m2", "second"))

    assert answers == [wire.Applied(client.ref, "m2")] * 3
    assert [event.input_id for event in client.events(ev.InputAccepted)] == ["m1", "m2"]
    first, body, second = said(stub.requests[-1])
    assert (first, second, len(stub.requests)) == ("first", "second", 2)
    assert "\nThe body of tidy.\n" in body
    assert client.follower.events == read_events(journal_path(client.id))


async def test_a_bad_input_is_refused_before_anything_is_written(links):
    client = await links.start()
    for item, why in [
        (" \n", "empty"),
        ("x" * (DRAFT_LIMIT + 1), "limit of 4 MiB"),
        (SkillItem("x" * 1001), "limit of 1,000 characters"),
        (ImageItem("image/png", "not base64"), "base64"),
        (ImageItem("image/gif", base64.b64encode(PNG).decode()), "not image/gif"),
    ]:
        with refused(wire.INVALID_PARAMS, why):
            await client.send("m1", item)
    with refused(wire.INVALID_PARAMS, "limit of 1,000 selections"):
        await client.send("m1", *[SkillItem("tidy")] * 1001)
    for ref in ("local:0000000000", "local:../trust", ""):
        with refused(wire.INVALID_PARAMS, "evener-tui sessions"):
            await client.call(wire.THREAD_READ, wire.Read(ref))
    await client.call(wire.THREAD_LEAVE, wire.Leave(client.ref))

    assert not list(sessions_folder().glob("*"))


async def test_pages_add_up_to_the_journal_whether_the_session_is_live_or_has_ended(links):
    client = await links.start()
    for turn in (1, 2):
        await client.send(f"m{turn}", f"question {turn}")
        await client.finished(turn)

    async def pages():
        read = [await client.call(wire.THREAD_READ, wire.Read(client.ref, 0, 3))]
        while read[-1].more:
            read.append(await client.call(wire.THREAD_READ, wire.Read(client.ref, read[-1].cursor, 3)))
        assert {len(page.events) for page in read[:-1]} == {3}
        assert [event for page in read for event in page.events] == read_events(journal_path(client.id))
        return read[-1].thread

    live = await pages()
    await client.call(wire.THREAD_LEAVE, wire.Leave(client.ref))
    ended = await pages()
    (listed,) = (await client.call(wire.THREAD_LIST, wire.Nothing())).threads

    assert (live.live, ended.live, listed.live, listed.title) == (True, False, False, "question 1")
    assert live.evener.capabilities == wire.Capabilities(True, True, True)
    assert ended.evener.capabilities == listed.evener.capabilities == wire.Capabilities(False, False)
    await client.send("m3", "again", SkillItem("tidy"))  # which resumes it
    await until(lambda: b"skill_activated" in journal_path(client.id).read_bytes())


async def test_a_client_that_attaches_in_mid_stream_gets_the_answer_so_far_and_the_queue(links, stub):
    rest, answer = Event(), "An answer that comes in several pieces."
    stub.replies = [Reply(answer, hold=rest)]
    queued = (TextItem("🙂 /tidy, not /tidy", (Mention("skill", "tidy", 3),)), SkillItem("tidy"))
    first = await links.start()
    await first.send("m1", "go")
    await until(first.streamed)
    await first.send("m2", *queued, method=wire.TURN_QUEUE)
    await first.send("m3", "never mind", method=wire.TURN_QUEUE)

    late = await links.attach(first.ref)
    assert late.streamed() == answer[:16]
    assert late.follower.queue[0] == QueuedInput("m2", "queue", queued)
    with refused(wire.CONFLICT, "A turn is running"):
        await late.send("m4", "too soon")
    await late.call(wire.TURN_CANCEL, wire.OnQueued(late.ref, input_id="m3"))
    await until(lambda: len(first.follower.queue) == 1)
    await late.send("m5", "and this", method=wire.TURN_DRAIN)
    rest.set()
    for client in (first, late):
        await client.finished()
        assert client.streamed() == answer + "ok"
        assert client.follower.events[1:] == read_events(journal_path(client.id))[1:]

    go, prose, body, steering = said(stub.requests[1])
    assert (go, prose, steering) == ("go", queued[0].text, "and this")
    assert "The body of tidy." in body


async def test_the_first_answer_to_an_approval_wins(links, stub):
    stub.replies = [Reply("", (("shell", {"command": "touch made"}),))]
    first = await links.start()
    await first.send("m1", "go")
    question = await first.question()
    second = await links.attach(first.ref)
    assert await second.question() == question

    await second.call(wire.THREAD_ANSWER, wire.Reply(second.ref, question.id, ApprovalAnswer("deny", "Not now.")))
    with refused(wire.CONFLICT, "no longer open"):
        await first.call(wire.THREAD_ANSWER, wire.Reply(first.ref, question.id, ApprovalAnswer("once")))
    await first.finished()

    assert "Not now." in stub.requests[1]["messages"][-1]["content"]
    assert not (links.project / "made").exists()


async def test_a_turn_and_its_queue_go_on_when_the_client_leaves(links, stub):
    rest = Event()
    stub.replies = [Reply("A long answer, of which little is seen.", hold=rest)]
    client = await links.start()
    await client.send("m1", "go")
    await client.send("m2", "then this", method=wire.TURN_QUEUE)
    await until(client.streamed)
    await client.call(wire.THREAD_LEAVE, wire.Leave(client.ref))
    rest.set()
    await until(lambda: journal_path(client.id).read_bytes().count(b"turn_finished") == 2)

    await client.follow(wire.THREAD_RESUME, wire.Resume(str(links.project)))
    assert [event.message.text for event in client.events(ev.ModelReplied)] == [
        "A long answer, of which little is seen.",
        "ok",
    ]
    assert len(stub.requests) == 2

    await client.follow(wire.THREAD_RESUME, wire.Resume(".", replace(links.options, sandbox="read-only"), client.id))
    assert "keeps its own sandbox." in client.follower.setup.notices[-1].message


async def test_paths_and_images_are_the_hosts(links):
    needs("git")
    cwd = str(links.project)
    for name in ("src/client.py", "src/cli/entry.py", "build/client.py", "docs/東京.md"):
        write(links.project / name, "")
    write(links.project / ".gitignore", "build/\n")
    write(links.project / "shot.jpg", PNG)
    client = await links.connect()

    async def completed(path):
        return (await client.call(wire.PATH_COMPLETE, wire.PathQuery(cwd, path))).lines

    assert await completed("client") == ("src/client.py", "src/cli/entry.py")
    assert await completed("東") == ("docs/東京.md",)
    assert await completed("./bu") == ("./build/",)
    assert await completed("./missing/") == ()
    image = await client.call(wire.IMAGE_READ, wire.PathQuery(cwd, "shot.jpg"))
    assert (image.media_type, base64.b64decode(image.data)) == ("image/png", PNG)
    for path, why in (("gone.png", "does not exist"), (".gitignore", "not a PNG"), ("src", "not a regular file")):
        with refused(wire.FAILED, why):
            await client.call(wire.IMAGE_READ, wire.PathQuery(cwd, path))
    preview = await client.call(wire.CATALOG_READ, wire.Target(cwd))
    assert "tidy" in [skill.name for skill in preview.setup.diagnostics.skills]
