"""Changing several files, all or none. A note is saved first, and the next start finishes what a kill cut short."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import msgspec

from evener_tui.config.folders import torn_writes_folder
from evener_tui.system.safe_write import folder_at, make_private, write_at
from evener_tui.tools.files.disk import EDIT_LIMIT, explained, open_regular, replace
from evener_tui.tools.files.drafts import FileChange
from evener_tui.tools.tool import ToolError

FORMAT_VERSION = 1


class _FileStep(msgspec.Struct):
    path: bytes
    before: bytes | None
    after: bytes | None
    mode: int | None


class _PatchNote(msgspec.Struct):
    version: int
    steps: list[_FileStep]


def write_together(changes: Sequence[FileChange]) -> None:
    """If one cannot be made, those before it are taken back. Deletions come last, so a move never loses its file."""
    changes = sorted(changes, key=lambda each: each.after is None)
    steps = [_FileStep(bytes(each.place.path), each.before, each.after, each.mode) for each in changes]
    new_folders = {folder for each in changes for folder in each.place.path.parents if not os.path.exists(folder)}
    with _noted(steps) if len(steps) > 1 else nullcontext():
        for done, (change, step) in enumerate(zip(changes, steps, strict=True)):
            try:
                with explained(change.place, "written"):
                    _take(step)
            except ToolError:
                for taken in reversed(steps[:done]):
                    _take(_FileStep(taken.path, taken.after, taken.before, taken.mode))
                for folder in sorted(new_folders, reverse=True):
                    with suppress(OSError):
                        folder.rmdir()
                raise


def finish_torn_patches() -> None:
    """One that had not begun is dropped. If someone has changed one of its files since, all are left as they are."""
    for note_path in torn_writes_folder().glob("*.patch"):
        with suppress(OSError), note_path.open("rb") as saved:  # the note stays for a later start
            fcntl.flock(saved, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with suppress(msgspec.DecodeError):  # the kill came while the note was saved
                note = msgspec.json.decode(saved.read(), type=_PatchNote)
                if note.version > FORMAT_VERSION:
                    continue
                left = [step for step in note.steps if _content(step) != step.after]
                if len(left) < len(note.steps) and all(_content(step) == step.before for step in left):
                    for step in left:
                        _take(step)
            note_path.unlink()


@contextmanager
def _noted(steps: list[_FileStep]) -> Iterator[None]:
    path = make_private(torn_writes_folder()) / f"{os.urandom(8).hex()}.patch"
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb", 0) as note:
        try:
            fcntl.flock(note, fcntl.LOCK_EX)
            write_at(note.fileno(), 0, msgspec.json.encode(_PatchNote(FORMAT_VERSION, steps)))
            os.fsync(note.fileno())
            yield
        finally:
            path.unlink(missing_ok=True)


def _take(step: _FileStep) -> None:
    path = Path(os.fsdecode(step.path))
    if step.after is None:
        with folder_at(path.parent) as folder:
            os.unlink(path.name, dir_fd=folder)
    else:
        replace(path, step.before, step.after, step.mode)


def _content(step: _FileStep) -> bytes | None:
    with suppress(FileNotFoundError), open_regular(Path(os.fsdecode(step.path))) as file:
        return file.read(EDIT_LIMIT + 1)
    return None
