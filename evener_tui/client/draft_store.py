"""Drafts on disk. Everything here blocks, so it is called on a worker thread."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec

from evener_tui.client.draft import Draft, typed
from evener_tui.client.draft_record import DraftRecord, from_record, to_record
from evener_tui.client.rewriting import rewritten
from evener_tui.config.folders import state_folder
from evener_tui.problem import Problem, failing_as
from evener_tui.protocol.items import ImageItem
from evener_tui.system.files import StoredRecord, load_record, read_optional_text, save_record
from evener_tui.system.safe_write import make_private, write_atomically

_EDITED = "draft.md"


class OutgoingInput(msgspec.Struct):
    """An input that has left the composer, and that no session has acknowledged yet."""

    id: str
    draft: Draft
    ref: str = ""  # the session that may have it


class FoundDrafts(msgspec.Struct):
    drafts: list[Draft] = []
    outgoing: list[OutgoingInput] = []
    problems: list[str] = []
    paths: list[Path] = []


class _Outgoing(msgspec.Struct):
    id: str
    ref: str
    draft: DraftRecord


class _DraftFile(StoredRecord):
    draft: DraftRecord = DraftRecord("", ())
    outgoing: list[_Outgoing] = []
    lent: DraftRecord | None = None  # what $EDITOR was given; if absent, that was `draft`


@cache
def project_key(host: str, cwd: str) -> str:
    return "project-" + hashlib.sha256(os.fsencode(f"{host}\0{cwd}")).hexdigest()[:16]


class DraftStore:
    """Each running TUI locks a folder of its own, so two in one project never overwrite each other."""

    def __init__(self) -> None:
        self._root = state_folder() / "drafts"
        self._own: Path | None = None
        self._locks: list[int] = []
        self._claimed: list[Path] = []
        self._images: dict[ImageItem, str] = {}
        self._editing = False

    def claim(self, key: str) -> FoundDrafts:
        """What earlier runs left under `key`. It stays on disk until it is restored and saved again."""
        found = FoundDrafts()
        for path in sorted(self._root.glob(f"{key}.*")):
            try:
                if path != self._own and self._lock(path):
                    _read(path, found)
                    found.paths.append(path)
            except (Problem, OSError, ValueError) as error:
                found.problems.append(f"A saved draft was left as it is, in {path}. {error}")
        return found

    def mark_restored(self, found: FoundDrafts) -> None:
        self._claimed += found.paths

    def begin_edit(self, key: str, text: str) -> Path:
        """A file for $EDITOR. What is saved in it is the draft, even if this program never reads it back."""
        path = self._folder(key) / _EDITED
        write_atomically(path, text.encode())
        return path

    def read_edit(self, path: Path) -> str | None:
        try:
            return read_optional_text(path)
        except Problem as error:
            raise Problem(str(error).replace(str(path), str(self.set_aside(path)))) from None

    def set_aside(self, path: Path) -> Path:
        """Keeps an edit that does not become the draft."""
        return path.rename(self._root / f"edited-{os.urandom(4).hex()}.md")

    def save(self, key: str, draft: Draft, outgoing: Sequence[OutgoingInput], lent: Draft | None = None) -> None:
        self._editing = lent is not None
        with failing_as(f"The draft could not be saved in {self._root}"):
            if draft or outgoing or self._editing:
                self._write(self._folder(key), draft, outgoing, lent)
            elif self._own:
                self._claimed.append(self._own)
                self._own, self._images = None, {}
            while self._claimed:
                path = self._claimed.pop()
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        if self._own is None:
            self.release()

    def release(self) -> None:
        """Leaves the draft to whoever claims its key next."""
        while self._locks:
            os.close(self._locks.pop())
        self._own, self._claimed, self._images = None, [], {}

    def _lock(self, path: Path) -> bool:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return False
        self._locks.append(descriptor)
        return True

    def _folder(self, key: str) -> Path:
        if self._own is None:
            self._own = make_private(self._root / f"unfiled.{os.urandom(4).hex()}")
            self._lock(self._own)
        elif self._editing:  # the editor has a path in it
            return self._own
        if self._own.stem != key:
            self._own = self._own.rename(self._own.with_stem(key))
        return self._own

    def _write(self, folder: Path, draft: Draft, outgoing: Sequence[OutgoingInput], lent: Draft | None) -> None:
        def keep(image: ImageItem) -> str:
            if image not in self._images:
                name = f"image-{len(self._images)}.json"
                write_atomically(folder / name, msgspec.json.encode(image))
                self._images[image] = name
            return self._images[image]

        waiting = [_Outgoing(each.id, each.ref, to_record(each.draft, keep)) for each in outgoing]
        file = _DraftFile(to_record(draft, keep), waiting, None if lent is None else to_record(lent, keep))
        save_record(folder / "draft.json", file)
        if lent is None:
            (folder / _EDITED).unlink(missing_ok=True)


def _read(path: Path, found: FoundDrafts) -> None:
    if not path.is_dir():  # a plain-text draft is literal text, whatever it looks like
        found.drafts.append(Draft(typed(read_optional_text(path) or "")))
        return

    def fetch(name: str) -> ImageItem:
        return msgspec.json.decode((path / Path(name).name).read_bytes(), type=ImageItem)

    file = load_record(path / "draft.json", _DraftFile)
    outgoing = [OutgoingInput(each.id, from_record(each.draft, fetch), each.ref) for each in file.outgoing]
    drafts = [from_record(each, fetch) for each in (file.draft, file.lent) if each]
    if (edited := read_optional_text(path / _EDITED)) is not None:
        drafts[-1] = rewritten(drafts[-1], edited)
    found.drafts += drafts
    found.outgoing += outgoing
