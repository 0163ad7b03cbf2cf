"""`evener-tui rewind` and `evener-tui diff`."""

from __future__ import annotations

import argparse
import asyncio
import signal
import sys
from contextlib import closing

from msgspec.structs import replace

from evener_tui.appwire.server.connection import Connection, new_host
from evener_tui.changes.versions import name_of
from evener_tui.cli.confirm import confirm
from evener_tui.cli.output import say, tell
from evener_tui.config.keys import KeyMask
from evener_tui.protocol import methods as wire
from evener_tui.sandbox.workspace import TempFolder
from evener_tui.session.environment import load_environment
from evener_tui.session.equipment import workspace_of
from evener_tui.session.opening import folder_of
from evener_tui.session.rewind.diffs import patch_from
from evener_tui.session.rewind.records import Records
from evener_tui.session.rewind.timeline import timeline_of
from evener_tui.session.store.listing import find_session
from evener_tui.session.store.store import Store
from evener_tui.text import printable
from evener_tui.view.rewinds import outcome_lines, preview_lines
from evener_tui.view.styled import plain


def rewind(arguments: argparse.Namespace) -> int:
    if arguments.redo and (arguments.turns or arguments.files or arguments.conversation):
        tell("evener-tui rewind: --redo reverses the last rewind as a whole, and takes no other choice.")
        return 2
    choice = wire.RewindChoice(
        turns=arguments.turns or 1,
        files=not arguments.conversation,
        conversation=not arguments.files,
        redo=arguments.redo,
    )
    return asyncio.run(_rewind(arguments, choice))


async def _rewind(arguments: argparse.Namespace, choice: wire.RewindChoice) -> int:
    host = new_host()
    client = Connection(host, lambda update: None)
    try:
        options = replace(arguments.options, model=None)  # no model is asked, so none is chosen
        resume = wire.Resume(arguments.cwd, options, arguments.id, moved=arguments.moved, paused=True)
        ref = (await client.call(wire.THREAD_RESUME, resume)).thread.ref
        preview = await client.call(wire.REWIND_PREVIEW, wire.PreviewRewind(ref, choice))
        say(f"{preview.summary}:")
        for line in preview_lines(preview):
            say(plain(line))
        if not arguments.yes and not _confirmed():
            tell("Nothing was changed. To go ahead without being asked, add --yes.")
            return 1
        rewound = await client.call(wire.REWIND_START, wire.StartRewind(ref, choice=choice, digest=preview.digest))
    finally:
        await client.close()
        await host.close()
    say("\n".join(("", rewound.message, *outcome_lines(rewound.left, rewound.copies))))
    return int(any(each.conflict for each in rewound.left))


def _confirmed() -> bool:
    """Asked on this thread, with Python's own handler for Ctrl+C: asyncio's would wait for the line to end."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return confirm("Go ahead?")
    finally:
        signal.signal(signal.SIGINT, previous)


def diff(arguments: argparse.Namespace) -> int:
    store = Store.read(find_session(wire.id_of(arguments.id)))
    environment = load_environment(folder_of(store.header), arguments.options)
    workspace, line = workspace_of(environment, arguments.options, TempFolder()), timeline_of(store.events)
    start = line.turns_back(arguments.turns).position if arguments.turns else 0
    with closing(Records(store.first_line)) as records, records.opened() as contents:
        patch, gaps = patch_from(start, line, workspace, contents, store.untimed)
    for remark in (*gaps, *(f"{name_of(path)} is left out: {why}." for path, why in patch.left_out.items())):
        tell(remark)
    data = b"".join(patch.files.values())
    if sys.stdout.isatty():
        sys.stdout.write(printable(KeyMask()(data.decode(errors="replace"))))
    else:
        sys.stdout.buffer.write(data)
    return 0
