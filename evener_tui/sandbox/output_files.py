"""Files for output that is too long for a result. They are in the session's temporary folder, and go with it."""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from evener_tui.sandbox.workspace import TempFolder

FILE_LIMIT = 8 << 20
TOTAL_LIMIT = 64 << 20  # of the files that are complete; past it the oldest are removed


class OutputFiles:
    def __init__(self, folder: TempFolder) -> None:
        self._folder = folder
        self._complete: list[OutputFile] = []

    def create(self) -> tuple[int, Path]:
        """In the folder itself, under a new name: a sandboxed command can put links anywhere below it."""
        descriptor, name = tempfile.mkstemp(".txt", "output-", self._folder.path)
        return descriptor, Path(name)

    def completed(self, file: OutputFile) -> None:
        self._complete.append(file)
        while sum(each.size for each in self._complete) > TOTAL_LIMIT:
            self._complete.pop(0).discard("newer output took its room")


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
            self._files.completed(self)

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
        rest = memoryview(data)
        while rest:
            written = os.pwrite(descriptor, rest, self.size)
            self.size, rest = self.size + written, rest[written:]
