"""Finding the moves among a call's changes, and the files that may be all that is left of something."""

from __future__ import annotations

import stat
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from evener_tui.changes.versions import EMPTY, ROOT, Change, Recording, is_file, is_unwatched, parents_of


def moved_files(changes: Sequence[Change]) -> Iterator[tuple[Change, Change]]:
    """Each deletion, with the change that put the same content somewhere else."""
    gone: dict[bytes, list[Change]] = defaultdict(list)
    arrived: dict[bytes, list[Change]] = defaultdict(list)
    for each in changes:
        if each.before and each.before.digest and not each.after:
            gone[each.before.digest].append(each)
        elif each.after and each.after.digest and not (each.before and each.before.digest == each.after.digest):
            arrived[each.after.digest].append(each)
    for digest, sources in gone.items():
        if len(sources) == len(arrived.get(digest, ())):
            yield from zip(sources, arrived[digest], strict=True)


def moves_in(changes: Sequence[Change]) -> list[set[bytes]]:
    """The paths of each move. All the files that went from one folder to another are one move."""
    moves: dict[tuple[bytes, bytes], set[bytes]] = defaultdict(set)
    for source, target in moved_files(changes):
        ends = _ends_of(source.path, target.path)
        # Two empty files are alike by chance, unless one name or folder ties them.
        if ends != (source.path, target.path) or (source.before and source.before.digest != EMPTY):
            moves[ends] |= {source.path, target.path}
    by_source = {source: paths for (source, _), paths in moves.items()}
    by_target = {target: paths for (_, target), paths in moves.items()}
    paired = set[bytes]().union(*moves.values())
    for each in changes:
        if moves and each.path not in paired and not (each.before and each.after):
            folders = by_target if each.after else by_source
            for folder in folders.keys() & {each.path, *parents_of(each.path)}:
                folders[folder].add(each.path)
    return list(moves.values())


def _ends_of(source: bytes, target: bytes) -> tuple[bytes, bytes]:
    """`src/a/b` and `lib/a/b` give `src` and `lib`."""
    while source and target:
        (source_folder, _, one), (target_folder, _, other) = source.rpartition(b"/"), target.rpartition(b"/")
        if one != other:
            break
        source, target = source_folder, target_folder
    return source, target


def takes_bytes_away(change: Change) -> bool:
    """Whether bytes from before it may now be only in what the call wrote, given that it does not go back."""
    before, after = change.before, change.after
    if before is None or not before.digest or before.digest == EMPTY:
        return False
    if before.is_recorded:
        return not is_file(after)
    if after is None or after.is_recorded:
        return True
    only_grows = is_unwatched(before) or change.path.endswith(b".log")
    return before.digest != after.digest and not (only_grows and after.unrecorded_size > before.unrecorded_size)


def only_copies(recordings: Sequence[Recording], losses: Sequence[tuple[int, Change]]) -> dict[bytes, bytes]:
    """By each file that a command may have made from something lost, the path of that thing.

    A loss comes with the index of its recording. A command that may read anything may have read what was lost in
    it or after it. Any other command read only its sources.
    """
    suspects: dict[bytes, bytes] = {}
    lost = {change.path: change.path for _, change in losses}
    for index, recording in enumerate(recordings if losses else ()):
        if recording.sources is None:
            later = (change.path for at, change in losses if at >= index and change.may_be_agents)
            consumed = (suspects[each.path] for each in recording.changes if each.path in suspects)
            origin = next(later, None) or next(consumed, None)
        else:
            origins = lost | suspects
            origin = next((origins[path] for path in _touched_by(recording.sources, origins)), None)
        if origin:
            suspects |= dict.fromkeys((path for path in _written(recording.changes) if path not in lost), origin)
    return suspects


def later_versions(recordings: Sequence[Recording], lost: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    """`lost` has a path for each digest. This adds what such content became when it was edited under another name."""
    origins = dict(lost)
    for each in (change for recording in recordings for change in recording.changes):
        origin = each.before and origins.get(each.before.digest)
        if origin and origin != each.path and each.after and each.after.digest not in (b"", EMPTY):
            origins.setdefault(each.after.digest, origin)
    return origins


def _written(changes: Sequence[Change]) -> Iterator[bytes]:
    """The files that got new content, and all of a new folder: a repository needs its empty folders too."""
    new = {each.path for each in changes if not each.before}
    for each in changes:
        before, after = each.before, each.after
        has_new_content = after and stat.S_ISREG(after.mode) and after.digest not in (EMPTY, before and before.digest)
        if has_new_content or each.path.rpartition(b"/")[0] in new:
            yield each.path


def _touched_by(sources: Collection[bytes], paths: Collection[bytes]) -> Iterator[bytes]:
    """Those of `paths` that are a source, in one or above one."""
    inside, above = {*sources}, {parent for source in sources for parent in parents_of(source)}
    for path in paths:
        if path in above or ROOT in inside or not inside.isdisjoint((path, *parents_of(path))):
            yield path
