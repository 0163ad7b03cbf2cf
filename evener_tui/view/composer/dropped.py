"""A file that is dropped on a terminal arrives as a paste of its path, quoted in that terminal's own way."""

from __future__ import annotations

import re
import shlex
from contextlib import suppress

from evener_tui.lazy_regex import lazy_regex

IMAGE_NAME = lazy_regex(r".*\.(?:png|jpe?g|gif|webp)", re.I)
_FILE_URL = lazy_regex(r"file://[^/]*(/.*)")
_LONGEST = 8192


def dropped_images(pasted: str) -> list[str]:
    """The paths, if `pasted` is nothing but absolute paths of images."""
    if len(pasted) > _LONGEST:
        return []
    readings = [[line.strip() for line in pasted.strip().splitlines()]]
    with suppress(ValueError):
        readings.insert(0, shlex.split(pasted))
    for words in readings:
        paths = list(map(_path, words))
        if all(path.startswith(("/", "~/")) and IMAGE_NAME.fullmatch(path) for path in paths):
            return paths
    return []


def _path(word: str) -> str:
    from urllib.parse import unquote

    return unquote(url[1]) if (url := _FILE_URL.fullmatch(word)) else word
