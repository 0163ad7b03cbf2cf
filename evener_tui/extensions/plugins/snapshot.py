"""Copying a plugin's files so that the copy stands alone, with no link that leads out of it."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from evener_tui.config.folders import plugin_store


def copy_plugin(folder: Path, tree: Path, copy: Path) -> list[str]:
    """Copies `folder`, a real path in `tree`, and returns what was left out.

    A link to elsewhere in `tree` becomes what it points at, since plugins of one repository share files that way.
    """
    tree, store = tree.resolve(), plugin_store().resolve()
    copies = {folder: copy}
    waiting = [(folder, copy)]
    left_out = []
    while waiting:
        path, place = waiting.pop()
        real = Path(os.path.realpath(path))
        if not (real.is_relative_to(tree) and real.exists()) or ".git" in real.relative_to(tree).parts:
            left_out.append(f"{place.relative_to(copy)} is left out: it is a link that is broken or leads outside.")
        elif real != path and (holder := next((each for each in (real, *real.parents) if each in copies), None)):
            place.symlink_to(os.path.relpath(copies[holder] / real.relative_to(holder), place.parent))
        elif real.is_dir():
            copies.setdefault(real, place)
            place.mkdir()
            waiting += [(each, place / each.name) for each in real.iterdir() if each.name != ".git" and each != store]
        elif real.is_file():
            shutil.copyfile(real, place)
            place.chmod(0o755 if real.stat().st_mode & 0o100 else 0o644)
        else:
            left_out.append(f"{place.relative_to(copy)} is left out: it is not a regular file.")
    return sorted(left_out)


def digest_of(folder: Path) -> str:
    """As long as a commit's id, and stands in for one."""
    return hashlib.sha256(repr(sorted(_contents(folder))).encode()).hexdigest()[:40]


def _contents(folder: Path) -> Iterator[tuple[str, str]]:
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in folders + files):
            name = str(path.relative_to(folder))
            if path.is_symlink():
                yield name, f"link {os.readlink(path)}"
            elif path.is_file():
                with path.open("rb") as file:
                    yield name, f"{path.stat().st_mode & 0o100} {hashlib.file_digest(file, 'sha256').hexdigest()}"
