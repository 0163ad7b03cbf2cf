"""Which `Read` or `Edit` rule covers a path, under any of the names that links give it."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from evener_tui.config.worktrees import worktree_at
from evener_tui.problem import Problem
from evener_tui.rules.language.path_patterns import PathPattern
from evener_tui.rules.language.rule import Rule
from evener_tui.system.paths import link_resolver

SEARCH_LIMIT = 500_000  # files and folders
_MOST_LINKS = 40  # the system gives up there too


def spellings(path: Path | str) -> tuple[str, ...]:
    """An absolute path as it is written, and again after each link in it is followed."""
    names = [os.path.normpath(path)]
    reached, ahead = "/", str(path).split("/")
    while ahead and len(names) <= _MOST_LINKS:
        step = os.path.normpath(os.path.join(reached, ahead.pop(0)))
        try:
            target = os.readlink(step)
        except (OSError, ValueError):
            reached = step
            continue
        reached, ahead = "/" if target.startswith("/") else reached, [*target.split("/"), *ahead]
        names.append(os.path.normpath(os.path.join(reached, *ahead)))
    return tuple(dict.fromkeys("/" + name.lstrip("/") for name in names))


class PathRules:
    """Making one looks at the links on disk. After that, only `existing` does."""

    def __init__(self, rules: Iterable[Rule], cwd: Path, project: Path) -> None:
        self._by_folder: dict[str, list[tuple[PathPattern, Rule]]] = defaultdict(list)  # each key ends in a slash
        self._project = project
        worktree, resolved = worktree_at(project), link_resolver()
        for rule in rules:
            if (pattern := rule.path) is None:
                continue
            restricts = rule.action != "allow"
            folders, base = set(), rule.base or project
            for start in _starts(
                pattern, worktree.in_worktree(base) if worktree else base, cwd, project if restricts else cwd
            ):
                written = os.path.normpath(os.path.join(start, *pattern.plain))
                # A link that a rule names takes a restriction along to its target, but never a permission.
                followed = os.path.normpath(os.path.join(resolved(start), *pattern.plain))
                folders |= {written, followed, resolved(followed) if restricts else followed}
                if restricts and pattern.lone_name and os.path.islink(link := os.path.join(start, pattern.lone_name)):
                    self._by_folder[resolved(link).rstrip("/") + "/"].append((PathPattern("root", ()), rule))
            if worktree and restricts:  # it holds in both, for whichever it was written
                moves = (worktree.in_checkout, worktree.in_worktree)
                folders |= {str(move(Path(folder))) for folder in folders for move in moves}
            for folder in folders:
                self._by_folder[folder.rstrip("/") + "/"].append((pattern, rule))

    def __bool__(self) -> bool:
        return bool(self._by_folder)

    def covering(self, path: str, *, is_folder: bool = False) -> Iterator[Rule]:
        if not self._by_folder:
            return
        closed, end = path.rstrip("/") + "/", 0
        while end := closed.find("/", end) + 1:
            if entries := self._by_folder.get(closed[:end]):
                below = closed[end:] if is_folder else closed[end:-1]
                yield from (rule for pattern, rule in entries if pattern.covers(below))

    def first(self, names: Iterable[str], *, is_folder: bool = False) -> Rule | None:
        """A rule that covers any one of `names`, as it is stored or with its accents composed, as people type them."""
        forms = list(names)
        forms += [unicodedata.normalize("NFC", name) for name in forms if not name.isascii()]
        return next((rule for form in forms for rule in self.covering(form, is_folder=is_folder)), None)

    def existing(self) -> Iterator[str]:
        """The covered paths that exist now. `**` from the root or the home folder is followed only in the project."""
        project, depths = os.path.realpath(self._project), defaultdict[str, float](float)
        vast = ("/", os.path.realpath(Path.home()) + "/")
        for folder, entries in self._by_folder.items():
            for pattern, _ in entries:
                if pattern.depth is None and folder in vast:
                    depths[project + "/"] = float("inf")
                any_depth = 1 if folder in vast else float("inf")
                depths[folder] = max(depths[folder], any_depth if pattern.depth is None else pattern.depth)
        for folder, depth in depths.items():
            yield from self.existing_in(folder, depth)

    def existing_in(self, folder: str, depth: float = float("inf")) -> Iterator[str]:
        """The topmost covered paths in `folder`. Raises `Problem` past `SEARCH_LIMIT`."""
        top = os.path.normpath(folder)
        if not os.path.lexists(top):
            return
        if self.first([top], is_folder=os.path.isdir(top)):
            yield top
            return
        may_be_covered, waiting, room = self._hint().search, [(top, depth)], SEARCH_LIMIT
        while waiting:
            path, levels = waiting.pop()
            entries = _entries(path) if levels and not path.endswith("/.git/objects") else []
            if (room := room - len(entries)) < 0:
                raise Problem(
                    f"{top} has over {SEARCH_LIMIT:,} files, too many to search for those that rules deny. "
                    "Start each rule's pattern with a folder, as in Read(./config/*.pem)."
                )
            for each in entries:
                is_folder = each.is_dir(follow_symlinks=False)
                if may_be_covered(each.path) and self.first([each.path], is_folder=is_folder):
                    yield each.path
                elif is_folder:
                    waiting.append((each.path, levels - 1))

    def _hint(self) -> re.Pattern[str]:
        """It is found in every covered path and in few others, far more quickly than `covering` answers."""
        texts = {
            pattern.needle if pattern.rest else folder.rstrip("/")
            for folder, entries in self._by_folder.items()
            for pattern, _ in entries
        }
        return re.compile("|".join(map(re.escape, sorted(texts))))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _starts(pattern: PathPattern, base: Path, *working: Path) -> set[str]:
    match pattern.start:
        case "root":
            return {"/"}
        case "home":
            return {os.path.expanduser("~")}
        case "base":
            return {str(base)}
    return set(map(str, working))
