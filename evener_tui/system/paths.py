"""Where a path leads."""

from __future__ import annotations

import os
from pathlib import Path


def real(path: Path | str) -> Path:
    """Unlike `Path.resolve`, this leaves a loop of links for the next `open` to report."""
    return Path(os.path.realpath(path))
