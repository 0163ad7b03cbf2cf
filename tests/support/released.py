"""An earlier release, taken from git, as the other side of a link or the earlier owner of a file."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.support.files import needs

COMMITS = {"0.1.0": "653191a", "0.2.0": "3782536"}


def unpack(folder, version="0.1.0"):
    """Puts its source in `folder`. A checkout without that commit skips the test, but CI must have it."""
    command = [needs("git"), "-c", "safe.directory=*", "archive", COMMITS[version], "evener_tui", "widgets", "themes"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this checkout has no commit {COMMITS[version]}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extraction_filter = getattr(tarfile, "tar_filter", None)
        tar.extractall(folder)
    return folder


def program(folder):
    """The command that runs what `unpack` put in `folder`. The sessions that its hub starts are of that release too."""
    return ("env", f"PYTHONPATH={folder}", sys.executable, "-P", "-m", "evener_tui")
