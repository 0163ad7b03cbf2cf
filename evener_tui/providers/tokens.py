"""Counting tokens: a cautious guess that costs nothing, and tiktoken for when a decision is close."""

from __future__ import annotations

import asyncio
import json
import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from evener_tui.config.folders import cache_folder
from evener_tui.system.capture import capture
from evener_tui.system.safe_write import make_private

DEADLINE_SECONDS = 15.0

# What the worker needs to start and to download, and nothing that holds a key.
_PASSED_ON = (
    *("HOME", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH"),
    *("HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"),
)

_failed: set[tuple[Path, bool]] = set()


def estimate(text: str, characters_per_token: float = 3.5) -> int:
    """`characters_per_token` is for ASCII. Each other character counts as a token."""
    plain = len(text) if text.isascii() else len(text.encode("ascii", "ignore"))
    return math.ceil(plain / characters_per_token) + len(text) - plain


def vocabulary_path() -> Path:
    return cache_folder() / "o200k_base.msgpack"


async def count_exactly(texts: Sequence[str], *, may_download: bool) -> list[int] | None:
    """Each text's length in o200k_base, or None if that cannot be had. A failure holds until restart.

    tiktoken downloads without a timeout, and holds the GIL and 80 MB for its vocabulary. So it gets a
    process of its own, which can be killed.
    """
    path = vocabulary_path()
    if (path, may_download) in _failed or not (may_download or os.path.exists(path)):
        return None
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            counts: list[int] = json.loads(await _run_worker(path, texts, may_download))
    except (OSError, ValueError):  # the deadline, or a worker that died without an answer
        _failed.add((path, may_download))
        return None
    return counts


async def _run_worker(path: Path, texts: Sequence[str], may_download: bool) -> bytes:
    # -P and the folder keep an untrusted project off the import path.
    words = [sys.executable, "-P", "-m", "evener_tui.providers.token_worker"]
    variables = {name: value for name, value in os.environ.items() if name.upper() in _PASSED_ON}
    job = {"path": str(path), "may_download": may_download, "texts": list(texts)}
    return (await capture(words, make_private(path.parent), variables, json.dumps(job).encode())).stdout
