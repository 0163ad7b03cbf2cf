"""What has changed about a session since its first line was written: its name and its folder.

They are kept beside the journal, so that a list need not read past first lines, and a rename needs no lock.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from evener_tui.config.folders import state_folder
from evener_tui.problem import Problem
from evener_tui.protocol.events import SessionStarted
from evener_tui.system.files import StoredRecord, load_record, save_record


class Label(StoredRecord):
    title: str = ""
    cwd: str = ""


def label_path(session_id: str) -> Path:
    return state_folder() / "labels" / f"{session_id}.json"


def labelled_sessions() -> set[str]:
    return {path.stem for path in (state_folder() / "labels").glob("*.json")}


def labelled(header: SessionStarted) -> SessionStarted:
    with suppress(Problem):  # a label that cannot be read must not lock its session away
        label = load_record(label_path(header.session_id), Label)
        return replace(header, title=label.title or header.title, cwd=label.cwd or header.cwd)
    return header


def relabel(session_id: str, *, title: str = "", cwd: str = "") -> None:
    label = load_record(label_path(session_id), Label)
    save_record(label_path(session_id), Label(title or label.title, cwd or label.cwd))
