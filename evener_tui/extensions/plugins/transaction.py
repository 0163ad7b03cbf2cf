"""One change to the store at a time, prepared aside and put in place by a rename."""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from evener_tui.config.folders import plugin_store
from evener_tui.system.safe_write import make_private


@dataclass(frozen=True)
class StoreTransaction:
    """Whoever has one holds the store's lock."""

    store: Path

    @property
    def _staging(self) -> Path:
        return self.store / ".staging"

    def scratch(self) -> Path:
        """A new folder on the store's file system. It goes when this transaction ends, or the next begins."""
        return Path(tempfile.mkdtemp(dir=make_private(self._staging)))

    def discard(self, folder: Path) -> None:
        """Never leaves half a folder under its name."""
        if os.path.lexists(folder):
            folder.rename(self.scratch() / "discarded")

    def replace_marketplace(self, name: str, checkout: Path) -> Path:
        """A folder cannot be renamed over another, so the old one waits where `tidy` can bring it back."""
        place = make_private(self.store / "marketplaces") / name
        if os.path.lexists(place):
            place.rename(make_private(self._staging / "displaced") / name)
        checkout.rename(place)
        self.discard(self._staging / "displaced")
        return place

    def tidy(self) -> None:
        for displaced in self._staging.glob("displaced/*"):
            if not os.path.lexists(place := self.store / "marketplaces" / displaced.name):
                displaced.rename(place)
        shutil.rmtree(self._staging, ignore_errors=True)  # a killed install's git may still be writing there


@contextmanager
def transaction(announce: Callable[[str], None], store: Path | None = None) -> Iterator[StoreTransaction]:
    """On the plugin store, unless another is given."""
    current = StoreTransaction(make_private(store or plugin_store()))
    with open(current.store / ".lock", "a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            announce("Waiting for another plugin command to finish")
            fcntl.flock(lock, fcntl.LOCK_EX)
        current.tidy()
        try:
            yield current
        finally:
            current.tidy()
