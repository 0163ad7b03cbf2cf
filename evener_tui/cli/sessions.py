"""`evener-tui sessions` and `evener-tui export`."""

from __future__ import annotations

import argparse
import sys
import time
from pathlib import Path

from evener_tui.appwire.server import stored_methods as stored
from evener_tui.cli.confirm import confirm
from evener_tui.cli.output import print_json, say, tell
from evener_tui.config.folders import project_levels
from evener_tui.config.secrets import find_secrets, hide
from evener_tui.protocol import events as ev
from evener_tui.protocol.methods import id_of
from evener_tui.session.store.journal import journal_path, read_events
from evener_tui.session.store.listing import find_session

_KEYS = ("id", "ref", "cwd", "title", "created", "updated", "live", "problem", "state", "headless", "passage")
_STATES = {"working": "  (working)", "waiting": "  (waiting for you)"}


def sessions(arguments: argparse.Namespace) -> int:
    if arguments.action == "rename":
        stored.rename(arguments.id, arguments.title)
        return 0
    if arguments.action == "delete":
        return _delete(arguments)
    found = (stored.search(arguments.search) if arguments.search else stored.threads()).threads
    if arguments.json:
        print_json([{key: getattr(thread, key) for key in _KEYS} for thread in found])
        return 0
    if not found:
        tell("No session has that in it." if arguments.search else "There are no sessions yet.")
    for thread in found:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(thread.updated))
        about = thread.problem or f"{thread.cwd}  {thread.title}"
        say(f"{thread.id}  {when}  {'live' if thread.live else '    '}  {about}{_STATES.get(thread.state, '')}")
        if thread.passage:
            say(f"    {thread.passage}")
    return 0


def _delete(arguments: argparse.Namespace) -> int:
    from evener_tui.view.rewinds import deletion_question

    session_id = stored.ended_session(arguments.id)
    title = next((each.title for each in stored.threads().threads if each.id == session_id), "")
    if not (arguments.yes or confirm(deletion_question(title or session_id, stored.glimpse(session_id).saved_copies))):
        tell("Nothing was deleted. To delete without being asked, add --yes.")
        return 1
    stored.delete(session_id)
    return 0


def export(arguments: argparse.Namespace) -> int:
    from evener_tui.view.transcript.export import as_markdown

    events = read_events(journal_path(find_session(id_of(arguments.id), Path(arguments.cwd))))
    if isinstance(events[0], ev.SessionStarted):  # what the user typed is whole in the journal
        find_secrets(project_levels(Path(events[0].cwd))[0])
    sys.stdout.write(hide(as_markdown(events)))
    return 0
