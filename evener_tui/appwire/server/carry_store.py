"""One laptop's parcels on this host.

A parcel's place is a link into `versions/`, so one rename replaces all of it. Files wait in `incoming/` until the whole
parcel is there. Nothing is synced to disk or taken on trust: a file that lacks its digest is asked for again.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from evener_tui.extensions.carried import carried_by
from evener_tui.extensions.skills.contents import MOST_BYTES, require_within_limits
from evener_tui.extensions.skills.discovery import skill_file_in
from evener_tui.extensions.skills.switches import set_switch
from evener_tui.problem import Problem
from evener_tui.protocol.carry import PARCEL_FOLDERS, FilePiece, Parcel
from evener_tui.protocol.catalog import SkillSource
from evener_tui.session.instructions.sources import SourceWatch
from evener_tui.system.files import StoredRecord, load_record
from evener_tui.system.safe_write import make_private

_WATCH = SourceWatch(MOST_BYTES)


class _ParcelRecord(StoredRecord):
    parcel: Parcel = Parcel()


@contextmanager
def locked_store(laptop: str) -> Iterator[CarryStore]:
    """Whatever a kill left half made is removed afterwards."""
    folder = carried_by(laptop).folder
    try:
        with open(make_private(folder) / ".lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield CarryStore(laptop)
            finally:
                used = {Path(link).parent.name for link in carried_by(laptop).links.values()}
                for version in folder.glob("versions/*"):
                    if version.name not in used:
                        shutil.rmtree(version, ignore_errors=True)
    except OSError as error:
        raise Problem(f"{error.filename or folder} could not be written: {error.strerror}.") from None


class CarryStore:
    def __init__(self, laptop: str) -> None:
        carried = carried_by(laptop)
        self.folder, self._places = carried.folder, list(carried.links)
        self._incoming = self.folder / "incoming"

    def digests(self) -> dict[str, str]:
        """Of each parcel, by its place. One that was changed here has an empty one."""
        return {place: self._intact_digest(place) for place in self._places}

    def receive(self, pieces: Sequence[FilePiece]) -> None:
        """A piece that does not go on from the last one is ignored. `update` tells where to go on."""
        for piece in pieces:
            require_within_limits("A carried file", 1, piece.offset + len(piece.data))
            with open(make_private(self._incoming) / piece.digest, "ab") as file:
                if file.tell() == piece.offset:
                    file.write(piece.data)

    def update(self, parcels: Mapping[str, Parcel], removed: Sequence[str]) -> dict[str, int]:
        """Installs the parcels if all their files are here. Otherwise gives how much is here of each that is not."""
        for place, parcel in parcels.items():
            _check(place, parcel)
        wanted = {file.digest: file.size for parcel in parcels.values() for file in parcel.files}
        sources = {digest: self._incoming / digest for digest in wanted}
        for place in self._places:
            for file in self._recorded(place).files:
                if file.digest in wanted and _WATCH.digest(str(path := self.folder / place / file.name)) == file.digest:
                    sources[file.digest] = path
        missing = {}
        for digest, path in sources.items():
            if _WATCH.digest(str(path)) != digest:
                if path.exists() and path.stat().st_size >= wanted[digest]:
                    path.unlink()
                missing[digest] = path.stat().st_size if path.exists() else 0
        if not missing:  # all are built before any link moves, since one may take its files from another
            versions = {place: self._build(parcel, sources) for place, parcel in parcels.items()}
            for place, version in versions.items():
                self._link(place, parcels[place], version)
            for digest in wanted:
                (self._incoming / digest).unlink(missing_ok=True)
        for place in set(removed).intersection(self._places):
            self._keep_from_model(place, self._recorded(place), user_only=False)
            (self.folder / place).unlink()
        return missing

    def drop_incoming(self) -> None:
        shutil.rmtree(self._incoming, ignore_errors=True)

    def delete(self) -> None:
        self.update({}, self._places)
        shutil.rmtree(self.folder)

    def _recorded(self, place: str) -> Parcel:
        link = self.folder / place
        with suppress(Problem, OSError):
            return load_record((link.parent / link.readlink()).with_name("parcel.json"), _ParcelRecord).parcel
        return Parcel()

    def _intact_digest(self, place: str) -> str:
        parcel = self._recorded(place)
        intact = all(_WATCH.digest(str(self.folder / place / file.name)) == file.digest for file in parcel.files)
        return parcel.digest if intact else ""

    def _build(self, parcel: Parcel, sources: Mapping[str, Path]) -> Path:
        version = Path(tempfile.mkdtemp(dir=make_private(self.folder / "versions")))
        for file in parcel.files:
            path = version / "files" / file.name
            make_private(path.parent)
            shutil.copyfile(sources[file.digest], path)
            path.chmod(0o700 if file.runnable else 0o600)
        (version / "parcel.json").write_bytes(msgspec.json.encode(_ParcelRecord(parcel)))
        return version

    def _link(self, place: str, parcel: Parcel, version: Path) -> None:
        link = self.folder / place
        self._keep_from_model(place, parcel, user_only=parcel.user_only)
        (version / "link").symlink_to(os.path.relpath(version / "files", make_private(link.parent)))
        (version / "link").replace(link)

    def _keep_from_model(self, place: str, parcel: Parcel, *, user_only: bool) -> None:
        """A switch that was set here stays, until the laptop's changes."""
        name = skill_file_in([file.name for file in parcel.files])
        if name and user_only != self._recorded(place).user_only:
            set_switch(SkillSource("", "", str(self.folder / place / name)), "user_only" if user_only else "on")


def _check(place: str, parcel: Parcel) -> None:
    require_within_limits(place, len(parcel.files), parcel.size)
    folder, _, name = place.partition("/")
    names = [file.name for file in parcel.files]
    parts = place.split("/") if names == [""] else "/".join([place, *names]).split("/")
    is_known = place == "AGENTS.md" or (folder in PARCEL_FOLDERS and name and "/" not in name)
    if not (is_known and names) or any(part in ("", ".", "..") or "\0" in part for part in parts):
        raise Problem(f"{place[:200]!r} is no place for a parcel, or has a file with no plain, relative name.")
