"""Writes the samples of the current journal format: `python -m tests.formats.make_journal_sample`.

The samples of a format that has been released are never written again.
"""

import asyncio
import os
import tempfile
from pathlib import Path

from evener_tui.appwire.server.connection import Connection, new_host
from evener_tui.protocol import methods as wire
from evener_tui.protocol.events import FORMAT_VERSION, DelegateStarted
from evener_tui.session.store.journal import journal_path, read_events
from tests.support import recovery
from tests.support.files import write
from tests.support.model_server import ModelStub


async def play(project):
    with ModelStub(recovery.model) as stub:
        host = new_host()
        client = Connection(host, lambda update: None)
        thread = (
            await client.call(wire.THREAD_START, wire.Start(str(project), recovery.prepare(project, stub.url)))
        ).thread
        await recovery.Player(client, thread.ref, set()).play()
        await host.close()
    with_role = recovery.of_kind(read_events(journal_path(thread.id)), DelegateStarted)[0].session_id
    for name, path in (("session", journal_path(thread.id)), ("delegate", journal_path(with_role))):
        text = (
            path.read_text()
            .replace(str(project), "/project")
            .replace(str(project.parent), "/state")
            .replace(path.stem, name)
        )
        write(Path(__file__).parent / f"journal-{FORMAT_VERSION}/{name}.jsonl", text)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HOME=folder, XDG_STATE_HOME=folder, XDG_CONFIG_HOME=folder)
        asyncio.run(play(Path(folder, "project")))
