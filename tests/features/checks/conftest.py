import os

import pytest

from tests.support.files import write


@pytest.fixture(autouse=True)
def runners(home, monkeypatch):
    """A `pytest` that fails if it is given `bad`, and a `uv` that runs what follows `run`."""
    programs = {"pytest": 'echo 3 tests\ncase "$*" in *report*) date +%N > report.py;; esac\n[ "$1" != bad ]'}
    for name, script in (programs | {"uv": 'shift; exec "$@"'}).items():
        write(home / "bin" / name, f"#!/bin/sh\n{script}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
