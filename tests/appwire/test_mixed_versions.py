"""The hub forwards a selection only to a session that has just said that it takes one."""

import msgspec
import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import CommandItem, FileItem, SkillItem, TextItem
from evener_tui.session.store.journal import journal_path, sessions_folder
from tests.appwire.links import kill_sessions, refused, sessions_of
from tests.support.files import write
from tests.support.program import until

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("kind", ["hub"])]

SELECTION = (TextItem("go"), SkillItem("tidy"), FileItem("a.txt"))

# The session process does not claim `fileInput`, or dies when it is asked.
_WITHOUT_FILES = """
from evener_tui.appwire.server import hosted
hosted.CAPABILITIES = hosted.wire.Capabilities(skill_input=True, command_input=True)
"""
_DYING = """
from evener_tui.appwire.server import hosted
read = hosted.Hosted.read
hosted.Hosted.read = lambda self, params: read(self, params) if params.limit else os._exit(1)
"""
FLAWS = pytest.mark.parametrize(
    ("flaw", "code", "why"),
    [
        (_WITHOUT_FILES, wire.INVALID_PARAMS, "unsupported on this target"),
        (_DYING, wire.UNREACHABLE, "could not be read"),
    ],
    ids=["older", "dying"],
)


@pytest.fixture
def install(tmp_path, project, monkeypatch):
    """Changes the session processes that are started from now on."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "version"))
    write(project / "a.txt", "Attached.")

    def install(program):
        write(
            tmp_path / "version/sitecustomize.py", f"import os, sys\nif 'serve' in sys.orig_argv:\n exec({program!r})"
        )

    return install


async def stop(client):
    kill_sessions(client.hub)
    await until(lambda: client.updates[-1].lost)


@FLAWS
async def test_a_selection_is_refused_until_the_session_is_replaced(links, stub, install, flaw, code, why):
    install(flaw)
    client = await links.start()
    await client.send("m1", "plain text needs no capability")
    await client.finished()
    journal = journal_path(client.id).read_bytes()

    with refused(code, why):
        await client.send("m2", *SELECTION)
    await stop(client)
    with refused(code, why):  # by the process that the automatic resume started
        await client.send("m2", *SELECTION)
    assert journal_path(client.id).read_bytes() == journal

    install("")
    kill_sessions(client.hub)
    await until(lambda: not sessions_of(client.hub))
    await client.send("m2", *SELECTION)
    await client.follower.catch_up()
    await client.finished(2)
    assert [event.name for event in client.events(ev.SkillActivated)] == ["tidy"]
    assert len(stub.requests) == 2


@FLAWS
async def test_the_first_input_of_a_new_thread_is_gated_too(links, stub, install, flaw, code, why):
    install(flaw)
    client, start = await links.connect(), wire.Start(str(links.project), links.options, SELECTION)
    with refused(code, why):
        await client.call(wire.THREAD_START, start)
    await until(lambda: not sessions_of(client.hub))
    assert not list(sessions_folder().glob("*"))

    install("")
    await client.follow(wire.THREAD_START, start)
    await client.finished()
    assert "The body of tidy." in str(stub.requests)


async def test_every_mutation_is_gated_and_each_kind_of_selection_on_its_own(links, stub, install):
    write(links.project / ".evener/commands/greet.md", "Say hello.")
    install(_WITHOUT_FILES)
    client = await links.start()
    for method in (wire.TURN_START, wire.TURN_QUEUE, wire.TURN_STEER, wire.TURN_DRAIN):
        with refused(wire.INVALID_PARAMS, "file input is unsupported"):
            await client.send("m1", *SELECTION, CommandItem("greet"), method=method)
    assert not list(sessions_folder().glob("*"))

    await client.send("m1", CommandItem("greet"))
    await client.finished()
    assert "Say hello." in str(stub.requests)
    with refused(wire.INVALID_PARAMS, "command input is unsupported"):
        wire.Capabilities(skill_input=True).check((CommandItem("greet"),))
    with refused(wire.INVALID_PARAMS, "skill input is unsupported"):
        msgspec.convert({"commandInput": True}, wire.Capabilities).check((SkillItem("tidy"),))
