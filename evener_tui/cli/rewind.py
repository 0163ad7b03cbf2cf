"""`evener-tui rewind` and `evener-tui diff`."""

from __future__ import annotations

import argparse
import asyncio
import sys
from contextlib import closing

from msgspec.structs import replace

from evener_tui.appwire.server.connection import Connection, new_host
from evener_tui.changes.project import Project
from evener_tui.changes.records import Records
from evener_tui.changes.versions import name_of
from evener_tui.cli.confirm import confirm, on_interrupt
from evener_tui.cli.output import say, tell
from evener_tui.config.secrets import hide
from evener_tui.extensions.environment.loading import load_environment
from evener_tui.features.rewind.diffs import patch_from
from evener_tui.features.rewind.timeline import timeline_of
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.changes import RewindOutcome
from evener_tui.sandbox.workspace import TempFolder
from evener_tui.session.configuration import workspace_of
from evener_tui.session.managing import is_in_a_rewind
from evener_tui.session.opening import folder_of
from evener_tui.session.store.journal import session_exists
from evener_tui.session.store.listing import find_session
from evener_tui.session.store.store import Store
from evener_tui.text import printable
from evener_tui.view.rewind_preview import preview_rows
from evener_tui.view.rewinds import outcome_lines
from evener_tui.view.styled import plain


def rewind(arguments: argparse.Namespace) -> int:
    if arguments.redo and (arguments.turns or arguments.files or arguments.conversation or arguments.all):
        tell("evener-tui rewind: --redo reverses the last rewind as a whole, and takes no other choice.")
        return 2
    choice = wire.RewindChoice(
        turns=arguments.turns or 1,
        files=not arguments.conversation,
        conversation=not arguments.files,
        redo=arguments.redo,
        add_all=arguments.all,
    )
    return asyncio.run(_rewind(arguments, choice))


async def _rewind(arguments: argparse.Namespace, choice: wire.RewindChoice) -> int:
    session_id = find_session(wire.id_of(arguments.id))
    was_cut_short, host = is_in_a_rewind(session_id), new_host()
    client = Connection(host, lambda update: None)
    try:
        options = replace(arguments.options, model=None)  # no model is asked, so none is chosen
        resume = wire.Resume(arguments.cwd, options, arguments.id, moved=arguments.moved, paused=True)
        ref = (await client.call(wire.THREAD_RESUME, resume)).thread.ref
        if was_cut_short:  # opening the session has finished it, and taking back another turn would be a surprise
            say("The last rewind had been cut short. It is finished now, and nothing more was taken back.")
            last = next(each for each in reversed(Store.read(session_id).events) if isinstance(each, ev.Rewound))
            code = _report(RewindOutcome(last.message, last.left, last.rewind.copies, last.rewind.stays))
            return 1 if last.failed else code
        preview = await client.call(wire.REWIND_PREVIEW, wire.PreviewRewind(ref, choice))
        say(f"{preview.summary}:")
        for row in preview_rows(preview, "Add --all to take them back too."):
            say(plain(row.line()))
        if not (arguments.yes or confirm("Go ahead?")):
            tell("Nothing was changed. To go ahead without being asked, add --yes.")
            return 1
        with on_interrupt(lambda *_: tell("It goes on, so that the files are not left half way.")):
            rewound = await client.call(wire.REWIND_START, wire.StartRewind(ref, choice=choice, digest=preview.digest))
    finally:
        await client.close()
        await host.close()
    return _report(rewound)


def _report(outcome: RewindOutcome) -> int:
    """Returns the exit code."""
    say("\n".join(("", outcome.message, *outcome_lines(outcome.left, outcome.copies))))
    if any(each.unsure for each in outcome.left):
        say("To take those back too, run this again with --redo, and then with --all.")
    return int(bool(outcome.left or outcome.stays))


def diff(arguments: argparse.Namespace) -> int:
    store = Store.read(find_session(wire.id_of(arguments.id)))
    environment = load_environment(folder_of(store.header), arguments.options)
    workspace, line = workspace_of(environment, arguments.options, TempFolder()), timeline_of(store.events)
    start = line.turns_back(arguments.turns).position if arguments.turns else 0
    with closing(Records(store.first_line, session_exists)) as records, records.opened() as contents:
        patch, gaps = patch_from(start, line, Project(workspace), contents, store.untimed)
    gaps += [f"{name_of(path)} may not be the agent's: {why}." for path, why in patch.unsure.items()]
    for remark in (*gaps, *(f"{name_of(path)} is left out: {why}." for path, why in patch.left_out.items())):
        tell(remark)
    data = b"".join(patch.files.values())
    if sys.stdout.isatty():
        sys.stdout.write(printable(hide(data.decode(errors="replace"))))
    else:
        sys.stdout.buffer.write(data)
    return 0
