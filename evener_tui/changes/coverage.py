"""What is recorded, and what is left out. That depends on names and sizes alone, never on the clock."""

from __future__ import annotations

import fnmatch
import os
import re
import stat
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

from evener_tui.changes.versions import parents_of
from evener_tui.system.paths import ALWAYS_DISPOSABLE

FILE_LIMIT = 16 << 20
# What one scan copies, which takes about two seconds.
COPY_BYTES, COPY_FILES = 64 << 20, 30_000
WATCHED_NAMES = 200_000  # past so many, a scan goes into no more folders
# A folder that git ignores is recorded only up to this size.
IGNORED_BYTES, IGNORED_NAMES = 16 << 20, 1000
# Of all that one command names beside what the scan records.
NAMED_BYTES, NAMED_NAMES = 64 << 20, 5000
# What a rewind reads in order to remove or move a file, and fetches from git's objects for one command.
LARGE_LIMIT = 256 << 20
_SMALL_FILE = 4 << 10

# `ALWAYS_DISPOSABLE` counts as ignored unless git tracks it. These can be someone's work, so git must ignore them.
_DISPOSABLE_IF_IGNORED = (
    *("build", "_build", "dist", "target", "obj", "cmake-build-*", "*.egg-info", "coverage", "htmlcov", ".coverage.*"),
    *(".cache", ".gradle", ".next", ".nuxt", ".nyc_output", ".parcel-cache", ".svelte-kit", ".turbo", ".vite"),
    *("*.o", "*.a", "*.so", "*.class", "*.tsbuildinfo"),
)
_DISPOSABLE = re.compile("|".join(map(fnmatch.translate, ALWAYS_DISPOSABLE + _DISPOSABLE_IF_IGNORED)).encode())
_CACHE_MARKERS = (b"/CACHEDIR.TAG", b"/pyvenv.cfg")


def has_disposable_name(name: bytes) -> bool:
    return _DISPOSABLE.match(name) is not None


def is_marked_as_cache(folder: bytes) -> bool:
    return any(os.path.lexists(folder + marker) for marker in _CACHE_MARKERS)


def listing_within(folder: bytes, most_names: int, most_bytes: int) -> dict[bytes, os.stat_result] | None:
    """All that is below `folder`, or nothing if that is too much. It does not go into a `.git` folder."""
    found: dict[bytes, os.stat_result] = {}
    waiting = [folder]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                status = found[entry.path] = entry.stat(follow_symlinks=False)
                if not stat.S_ISDIR(status.st_mode):
                    most_bytes -= status.st_size
                elif entry.name.lower() != b".git":
                    waiting.append(entry.path)
                if len(found) > most_names or most_bytes < 0:
                    return None
    return found


def too_much_to_copy(sizes: Mapping[bytes, int]) -> set[bytes]:
    """Which of these files a scan leaves out: whole folders if they are too many, then all above some size."""
    left_out = _in_crowded_folders(sizes)
    limit, kept = FILE_LIMIT, [size for path, size in sizes.items() if path not in left_out]
    while limit > _SMALL_FILE and sum(size for size in kept if size <= limit) > COPY_BYTES:
        limit //= 4
    return left_out | {path for path, size in sizes.items() if size > limit}


def _in_crowded_folders(sizes: Mapping[bytes, int]) -> set[bytes]:
    """As few folders as will do, so that the sandbox needs few mounts to protect them."""
    if len(sizes) <= COPY_FILES:
        return set()
    kept = Counter(path.rpartition(b"/")[0] for path in sizes)  # by folder, the files directly in it
    if kept[b""] > COPY_FILES:
        del kept[b""]
    while (excess := kept.total() - COPY_FILES) > 0:
        totals: Counter[bytes] = Counter()
        for folder in filter(None, kept):
            totals.update(dict.fromkeys((folder, *parents_of(folder)), kept[folder]))
        enough = [(count, folder) for folder, count in totals.items() if count >= excess]
        dropped = {min(enough)[1]} if enough else _largest_top_folders(totals, excess)
        kept = Counter({key: n for key, n in kept.items() if dropped.isdisjoint((key, *parents_of(key)))})
    return {path for path in sizes if path.rpartition(b"/")[0] not in kept}


def _largest_top_folders(counts: Mapping[bytes, int], excess: int) -> set[bytes]:
    chosen = set()
    for count, folder in sorted(((count, folder) for folder, count in counts.items() if b"/" not in folder))[::-1]:
        if excess > 0:
            chosen.add(folder)
            excess -= count
    return chosen
