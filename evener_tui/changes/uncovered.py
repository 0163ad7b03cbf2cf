"""What a command in `auto` may not write in the project, since no undo could take that back."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator

from evener_tui.changes.hard_links import DependencyFolders, with_names_elsewhere
from evener_tui.changes.project import Project
from evener_tui.changes.snapshot import Snapshot
from evener_tui.changes.versions import Change, Version, parents_of

MOUNT_LIMIT = 100  # each path is a mount, and the cost of mounts grows with the square of their number


class Uncovered:
    def __init__(self) -> None:
        self._made: dict[bytes, Version] = {}  # by the session: not recorded, but nobody else's work is in it
        self._dependencies = DependencyFolders()

    def note(self, changes: Iterable[Change]) -> None:
        """Takes in what the session's commands changed."""
        changes = list(changes)
        others = {each.before for each in changes if each.before and not self._is_covered(each.path, each.before)}
        for each in changes:
            is_new_content = each.before not in others and each.after not in others
            if each.after and not each.after.is_recorded and is_new_content and each.standing in ("sure", "unsure"):
                self._made[each.path] = each.after

    def _is_covered(self, path: bytes, version: Version) -> bool:
        return version.is_recorded or self._made.get(path) == version

    def paths(self, snapshot: Snapshot, project: Project) -> list[bytes]:
        """From the project's root, which is the empty path. The project's own `.git` is left to the sandbox."""
        found = [path for path, version in snapshot.uncovered().items() if not self._is_covered(path, version)]
        found += (os.path.join(path, name) for path, each in snapshot.folders.items() for name in each.protected)
        found += map(project.relative, self._shared(snapshot, project))
        return within_limit({path for path in found if path != b".git"})

    def _shared(self, snapshot: Snapshot, project: Project) -> Iterator[bytes]:
        linked: list[bytes] = []
        for path, folder in snapshot.folders.items():
            linked += (project.absolute(os.path.join(path, name)) for name in folder.linked)
            for name in folder.left_out:
                if name == b"__pycache__":  # there are many, and Python never writes to a file in one
                    continue
                inner = os.path.join(path, name)
                absolute = project.absolute(inner)
                is_ours = project.is_scratch(inner) or inner == project.config_folder
                if not is_ours and os.path.isdir(absolute) and not os.path.islink(absolute):
                    yield from self._dependencies.unshare(absolute)
        yield from with_names_elsewhere(linked)


def within_limit(paths: set[bytes]) -> list[bytes]:
    """Where there are too many, folders stand for all that is in them: the fullest and deepest first."""
    while len(paths) > MOUNT_LIMIT:
        below = Counter(parent for path in paths for parent in parents_of(path))
        most = max(below.values(), default=0)
        if most < 2:
            return [b""]
        enough = min(most, len(paths) - MOUNT_LIMIT + 1)
        _, _, folder = min((count, -len(folder), folder) for folder, count in below.items() if count >= enough)
        paths = {folder, *(path for path in paths if not path.startswith(folder + b"/"))}
    return sorted(paths)
