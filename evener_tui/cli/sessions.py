"""`evener-tui sessions` and `evener-tui export`."""

from __future__ import annotations

import argparse
import sys
import time

from evener_tui.appwire.server.host_methods import threads
from evener_tui.cli.output import print_json, say, tell
from evener_tui.protocol.methods import id_of
from evener_tui.session.store.journal import journal_path, read_events
from evener_tui.session.store.listing import find_session
from evener_tui.text import printable
from evener_tui.view.export import as_markdown

_KEYS = ("id", "ref", "cwd", "title", "created", "updated", "live", "problem")


def sessions(arguments: argparse.Namespace) -> int:
    found = threads().threads
    if arguments.json:
        print_json([{key: getattr(thread, key) for key in _KEYS} for thread in found])
        return 0
    if not found:
        tell("There are no sessions yet.")
    for thread in found:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(thread.updated))
        about = thread.problem or f"{thread.cwd}  {thread.title}"
        say(f"{thread.id}  {when}  {'live' if thread.live else '    '}  {about}")
    return 0


def export(arguments: argparse.Namespace) -> int:
    text = as_markdown(read_events(journal_path(find_session(id_of(arguments.id)))))
    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
    return 0
