"""Files for output that is too long for a result. They are kept with a stored session, and go with it."""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from evener_tui.sandbox.workspace import TempFolder
from evener_tui.system.safe_write import make_private, write_at

FILE_LIMIT = 8 << 20
# Past these the oldest files are removed.
TOTAL_LIMIT = 64 << 20  # for one session
ALL_SESSIONS_LIMIT = 512 << 20

_NAMES = "output-*.txt"


class OutputFiles:
    def __init__(self, temp_folder: TempFolder) -> None:
        self.kept_in: Path | None = None  # without it they are in the temporary folder
        self._temp_folder = temp_folder
        self._open: set[Path] = set()
        self._has_tidied = False

    def create(self) -> tuple[int, Path]:
        """In the folder itself, under a new name: a sandboxed command can put links below the temporary one."""
        if self.kept_in:
            make_private(self.kept_in)
        descriptor, name = tempfile.mkstemp(".txt", "output-", self.kept_in or self._temp_folder.path)
        self._open.add(Path(name))
        return descriptor, Path(name)

    def completed(self, path: Path) -> None:
        self._open.discard(path)
        _keep_within(TOTAL_LIMIT, set(path.parent.glob(_NAMES)) - self._open)
        if self.kept_in and not self._has_tidied:
            self._has_tidied = True
            _keep_within(ALL_SESSIONS_LIMIT, set(self.kept_in.parent.glob(f"*/{_NAMES}")) - self._open)


def _keep_within(limit: int, paths: set[Path]) -> None:
    with suppress(OSError):  # another session is doing the same
        statuses = {path: path.lstat() for path in paths}
        for path in sorted(paths, key=lambda each: -statuses[each].st_mtime_ns):
            limit -= statuses[path].st_size
            if limit < 0:
                path.unlink()


class OutputFile:
    """It is made only once more than `threshold` bytes have come. When it is full, its middle gives way."""

    def __init__(self, files: OutputFiles, threshold: int) -> None:
        self.path: Path | None = None
        self.problem = ""  # why there is no file, although one is needed
        self.size = 0
        self.left_out = 0  # bytes
        self._files, self._threshold = files, threshold
        self._waiting = bytearray()
        self._descriptor: int | None = None
        self._marker = b""

    def add(self, data: bytes) -> None:
        if self.problem:
            return
        self._waiting += data
        if self.path is None and len(self._waiting) <= self._threshold:
            return
        try:
            if self._descriptor is None:
                self._descriptor, self.path = self._files.create()
            if self.size + len(self._waiting) > FILE_LIMIT:
                self._drop_middle(self._descriptor)
            self._write(self._descriptor, self._waiting)
        except OSError as error:
            self.discard(error.strerror or str(error))
        self._waiting = bytearray()

    def close(self) -> None:
        self._waiting = bytearray()
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
            if self.path:
                self._files.completed(self.path)

    def discard(self, why: str) -> None:
        if self.path:
            with suppress(OSError):
                self.path.unlink()
        self.path, self.problem, self.size = None, why, 0

    def _drop_middle(self, descriptor: int) -> None:
        kept = FILE_LIMIT // 4  # of each end
        ending = os.pread(descriptor, kept, self.size - kept)
        self.left_out += self.size - 2 * kept - len(self._marker)
        self._marker = f"\n[… {self.left_out:,} bytes left out …]\n".encode()
        self.size = kept
        os.ftruncate(descriptor, kept)
        self._write(descriptor, self._marker)
        self._write(descriptor, ending)

    def _write(self, descriptor: int, data: bytes | bytearray) -> None:
        write_at(descriptor, self.size, bytes(data))
        self.size += len(data)
