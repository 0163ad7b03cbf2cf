import errno
import os

import pytest

from evener_tui.providers.served_model import PATIENCE


@pytest.fixture(autouse=True)
def short_delays(monkeypatch):
    monkeypatch.setattr(PATIENCE, "delays", (0.001, 0.002))


@pytest.fixture
def skills(project):
    return project / "skills"


class Disk:
    """Fails one save: the first after `skipping` others whose line holds `marker`."""

    def __init__(self, write):
        self._write = write
        self.repair()

    def fail(self, marker="", skipping=0):
        self._marker, self._skipping = marker.encode(), skipping

    def repair(self):
        self._marker = None

    def pwrite(self, descriptor, data, offset):
        if self._marker is not None and self._marker in data:
            self._skipping -= 1
            if self._skipping < 0:
                self.repair()
                self._write(descriptor, data[: len(data) // 2], offset)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return self._write(descriptor, data, offset)


@pytest.fixture
def disk(monkeypatch):
    disk = Disk(os.pwrite)
    monkeypatch.setattr(os, "pwrite", disk.pwrite)
    return disk
