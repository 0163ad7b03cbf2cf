"""Forking, renaming and deleting stored sessions. All of it blocks."""

from __future__ import annotations

import secrets
import shutil
import time
from contextlib import closing, suppress

import msgspec

from evener_tui.changes import writers
from evener_tui.changes.contents import Contents, store_path
from evener_tui.changes.pruning import prune
from evener_tui.config.folders import copies_folder, exports_path, outputs_folder, under_way_path
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.items import TITLE_LIMIT
from evener_tui.session.store.journal import (
    Journal,
    journal_path,
    read_header,
    session_exists,
    sessions_folder,
)
from evener_tui.session.store.labels import label_path, labelled, relabel
from evener_tui.session.store.progress import progress_path
from evener_tui.session.store.store import Store
from evener_tui.session.turn.pipeline import abandoned
from evener_tui.system.safe_write import write_atomically
from evener_tui.text import counted, one_line


def _header_of(session_id: str) -> ev.SessionStarted:
    if not session_exists(session_id):
        raise Problem("This session is not stored yet. Send a message first.")
    header = read_header(journal_path(session_id))
    if header.parent:
        raise Problem(f"{session_id} is a delegate, and so a part of session {header.parent}.")
    return header


def rename(session_id: str, title: str) -> str:
    title = one_line(title[: 4 * TITLE_LIMIT], TITLE_LIMIT + 1)
    if not 0 < len(title) <= TITLE_LIMIT:
        raise Problem(f"A session's name has 1 to {TITLE_LIMIT} characters.")
    relabel(_header_of(session_id).session_id, title=title)
    return title


def fork(session_id: str) -> str:
    """A copy that shares the original's records. What the original has yet to do is left to the original."""
    header, fork_id = _header_of(session_id), secrets.token_hex(5)
    label, history = labelled(header), journal_path(session_id).read_bytes().partition(b"\n")[2]
    title = one_line(f"Fork of {label.title.removeprefix('Fork of ')}", TITLE_LIMIT)
    first = msgspec.structs.replace(
        header, version=ev.FORMAT_VERSION, session_id=fork_id, created=time.time(), title=title, headless=False
    )
    try:
        write_atomically(journal_path(fork_id), msgspec.json.encode([first]) + b"\n" + history)
        store = Store.open(fork_id)
        with closing(store.journal):
            store.commit(_parting(store, session_id))
        if label.cwd != header.cwd:
            relabel(fork_id, cwd=label.cwd)
        if exports_path(session_id).exists():
            write_atomically(exports_path(fork_id), exports_path(session_id).read_bytes())
        if (path := store_path(header.cwd)).exists():
            with closing(Contents(path)) as contents:
                contents.share(session_id, fork_id)
    except (OSError, Problem) as error:
        journal_path(fork_id).unlink(missing_ok=True)
        cause = f"{error.strerror}." if isinstance(error, OSError) else str(error).replace(fork_id, session_id)
        raise Problem(f"The session was not forked: {cause}") from None
    return fork_id


def _parting(store: Store, original: str) -> list[ev.Event]:
    state = store.state
    if state.rewinding:
        raise Problem("it is in the middle of a rewind. Resume it first.")
    events = abandoned(state, "The session was forked before this call ran.")
    events += [ev.InputCancelled(input_id) for input_id in state.inputs]
    events += [ev.JobEnded(job_id, "left to the original") for job_id, (_, ended) in state.jobs.items() if not ended]
    if state.turn:
        events.append(ev.TurnFinished("interrupted"))
    queued = f" The original keeps {counted(len(state.inputs), 'queued input')}." if state.inputs else ""
    return [
        *events,
        ev.Notice("forked", f"This is a fork of session {original}. Both work on the same files.{queued}", "info"),
    ]


def saved_copies(session_id: str) -> int:
    return sum(path.is_file() for path in copies_folder(session_id).rglob("*"))


def delete(session_id: str) -> None:
    """With its delegates, label and long outputs, the copies that its rewinds saved, and the records no fork needs."""
    header = None
    with suppress(Problem):  # a damaged session can be deleted too
        header = read_header(journal_path(session_id))
    if header and header.parent and session_exists(header.parent):
        _header_of(session_id)
    with closing(Journal(session_id)) as journal:
        journal.claim()
        if is_in_a_rewind(session_id):
            raise Problem(
                f"Session {session_id} was stopped in the middle of a rewind, and has what is needed to finish it. "
                f"Run `evener-tui rewind {session_id}` first."
            )
        for delegate in _delegates_of(session_id):
            journal_path(delegate).unlink(missing_ok=True)
        journal.path.unlink()
    for path_of in (label_path, progress_path, exports_path, under_way_path):
        path_of(session_id).unlink(missing_ok=True)
    writers.tidy(session_id)
    shutil.rmtree(copies_folder(session_id), ignore_errors=True)
    shutil.rmtree(outputs_folder(session_id), ignore_errors=True)
    if header and (path := store_path(header.cwd)).exists():
        prune(path, session_exists)


def is_in_a_rewind(session_id: str) -> bool:
    """By the journal's bytes, so that a damaged one can answer too. Inside a string these quotes would be escaped."""
    data = journal_path(session_id).read_bytes()
    committed = data[: data.rfind(b"\n")]
    return committed.rfind(b'{"type":"rewind_started"') > committed.rfind(b'{"type":"rewound"')


def _delegates_of(session_id: str) -> list[str]:
    parents = {}
    for path in sessions_folder().glob("*.jsonl"):
        with suppress(Problem, OSError):
            parents[path.stem] = read_header(path).parent
    family = [session_id]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member and child not in family]
    return family[1:]
