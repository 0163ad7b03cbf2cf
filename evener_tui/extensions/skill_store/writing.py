"""Changing a shelf's folders and its lock together, and knowing which folders may be replaced.

The new folders are made ready beside the old. Writing the lock decides the change: whoever next holds the store
moves the folders if the lock has been written, and otherwise throws them away.
"""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from evener_tui.config.folders import state_folder
from evener_tui.extensions.plugins.transaction import StoreTransaction, transaction
from evener_tui.extensions.skill_store.fetching import FetchedSkill, copy_files
from evener_tui.extensions.skills.contents import list_contents
from evener_tui.extensions.skills.lock import LockEntry, exact_digest, files_in, lock_text, read_lock
from evener_tui.extensions.skills.shelves import SkillShelf
from evener_tui.problem import Problem
from evener_tui.system.files import FILE_LIMIT, StoredRecord, load_record, save_record
from evener_tui.system.paths import real
from evener_tui.system.safe_write import folder_at, replace_file


class _Move(Struct):
    was: str  # the folder's fingerprint before
    becomes: str = ""  # and afterwards
    digest: str = ""  # that the lock then has for it; empty if it is removed


class _UnfinishedChange(Struct):
    lock: str
    staging: str  # in the shelf's folder, so that a rename reaches it
    moves: dict[str, _Move] = {}  # by name, once all is ready


class _AddedSkills(StoredRecord):
    # By folder, the fingerprint of what was last put there: it tells a skill that is outdated from one that is edited.
    folders: dict[str, str] = {}
    unfinished: _UnfinishedChange | None = None


@dataclass(frozen=True)
class SkillStep:
    name: str
    old: LockEntry | None  # what the lock has now
    was: str  # the folder's fingerprint now
    new: FetchedSkill | None = None  # none to remove it


def store_folder() -> Path:
    return state_folder() / "skill-store"


def _record_path() -> Path:
    return store_folder() / "added.json"


def fingerprint(folder: Path) -> str:
    """Empty if nothing there could be lost. A link or a repository is never one that was installed."""
    if folder.is_symlink() or os.path.lexists(folder / ".git"):
        return "not installed"
    if files := files_in(folder):
        with suppress(Problem):
            if any(Path(name).name == ".git" for name in list_contents(folder).ignored):
                return "not installed"
    return fingerprint_of(files)


def fingerprint_of(files: Mapping[str, str]) -> str:
    return hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest() if files else ""


def last_installed(folder: Path) -> str:
    return load_record(_record_path(), _AddedSkills).folders.get(str(real(folder.parent) / folder.name), "")


def require_inside(shelf: SkillShelf) -> None:
    """A cloned project's links must not lead a write elsewhere. The user's own may."""
    for path in (shelf.folder, shelf.lock) if shelf.scope == "project" else ():
        if not real(path).is_relative_to(top := real(shelf.top)) or ".git" in real(path).relative_to(top).parts:
            raise Problem(f"{path} leads to {real(path)}, outside the project's files. Replace that link.")
    if shelf.scope == "project" and real(shelf.lock).name != shelf.lock.name:
        raise Problem(f"{shelf.lock} is a link to another file. Replace that link.")


def write_change(held: StoreTransaction, shelf: SkillShelf, steps: Sequence[SkillStep], *, keep_files: bool) -> None:
    require_inside(shelf)
    folder, lock = real(shelf.folder), real(shelf.lock)
    before = read_lock(lock)
    entries = {name: entry for name, entry in before.items() if all(name != step.name for step in steps)}
    entries |= {step.name: step.new.entry for step in steps if step.new and step.new.entry}
    if len(text := lock_text(entries).encode()) > FILE_LIMIT:
        raise Problem(f"{lock} would be over its limit of {FILE_LIMIT >> 20} MiB. Add fewer skills.")
    record, staging = load_record(_record_path(), _AddedSkills), folder / f".evener-{os.urandom(6).hex()}"
    record.unfinished = change = _UnfinishedChange(str(lock), str(staging))
    save_record(_record_path(), record)
    try:
        (staging / ".old").mkdir(parents=True)
        (staging / ".gitignore").write_text("*\n")
        for step in steps:
            if step.new:
                copy_files(list_contents(step.new.copy), staging / ".new" / step.name)
            if not _is_as_shown(step, before.get(step.name), folder, staging):
                raise Problem(f"{step.name} has changed since it was shown, so nothing was done. Look again.")
            if keep_files:
                record.folders.pop(str(folder / step.name), None)
            elif entry := entries.get(step.name):
                change.moves[step.name] = _Move(step.was, fingerprint_of(entry.files), entry.digest)
            else:
                change.moves[step.name] = _Move(step.was)
        save_record(_record_path(), record)
        if entries != before:
            with folder_at(lock.parent, create=True) as parent:
                replace_file(parent, os.fsencode(lock.name), text, scratch=os.fsencode(staging.name))
    finally:
        finish_change(held)


def _is_as_shown(step: SkillStep, locked: LockEntry | None, folder: Path, staging: Path) -> bool:
    entry = step.new.entry if step.new else None
    if entry and exact_digest(list_contents(staging / ".new" / step.name)) != entry.digest:
        return False
    return locked == step.old and fingerprint(folder / step.name) == step.was


def finish_change(_: StoreTransaction) -> None:
    """Can be killed and called again. A folder that was edited since the change began stays as it is."""
    record = load_record(_record_path(), _AddedSkills)
    if (change := record.unfinished) is None:
        return
    staging, lock = Path(change.staging), Path(change.lock)
    try:
        digests = {name: entry.digest for name, entry in read_lock(lock).items()}
        for name, move in change.moves.items():
            if digests.get(name, "") == move.digest and staging.is_dir():
                _move(record, staging, name, move)
    except (Problem, OSError) as error:
        raise Problem(f"A change to {staging.parent} could not be finished: {error} Then run `skill sync`.") from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        with suppress(OSError):
            lock.with_name(staging.name).unlink()
        record.unfinished = None
        save_record(_record_path(), record)


def _move(record: _AddedSkills, staging: Path, name: str, move: _Move) -> None:
    place, new = staging.parent / name, staging / ".new" / name
    if (new.is_dir() or not move.digest) and fingerprint(place) in (move.was, ""):
        if os.path.lexists(place):
            place.rename(staging / ".old" / name)
        if move.digest:
            new.rename(place)
    record.folders.pop(str(place), None)
    if move.digest and fingerprint(place) == move.becomes:
        record.folders[str(place)] = move.becomes


def finish_interrupted() -> None:
    """For a command that only reads. A change that is still under way is left to its own process."""

    def leave(_: str) -> None:
        raise BlockingIOError

    if load_record(_record_path(), _AddedSkills).unfinished:
        with suppress(BlockingIOError), transaction(leave, store_folder()) as held:
            finish_change(held)
