"""Changing several files, all or none. A note is saved first, and the next start finishes what a kill cut short."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import msgspec

from evener_tui.config.folders import torn_writes_folder
from evener_tui.system.in_place import FORMAT_VERSION, WriteNote, finish_abandoned
from evener_tui.system.safe_write import folder_at, held_open, make_private, write_at
from evener_tui.tools.files.disk import EDIT_LIMIT, explained, open_regular, replace
from evener_tui.tools.files.drafts import FileChange
from evener_tui.tools.tool import ToolError


class _FileStep(msgspec.Struct):
    path: bytes
    before: bytes | None
    after: bytes | None
    mode: int | None


class _PatchNote(WriteNote):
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
    finish_abandoned(torn_writes_folder().glob("*.patch"), _PatchNote, _finish)


def _finish(note: _PatchNote) -> None:
    left = [step for step in note.steps if _content(step) != step.after]
    if len(left) < len(note.steps) and all(_content(step) == step.before for step in left):
        for step in left:
            _take(step)


@contextmanager
def _noted(steps: list[_FileStep]) -> Iterator[None]:
    path = make_private(torn_writes_folder()) / f"{os.urandom(8).hex()}.patch"
    with held_open(path, os.O_WRONLY | os.O_CREAT) as note:
        try:
            fcntl.flock(note, fcntl.LOCK_EX)
            write_at(note, 0, msgspec.json.encode(_PatchNote(FORMAT_VERSION, steps)))
            os.fsync(note)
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
