"""Recorded changes as a patch, made by git itself so that `git apply` takes it."""

from __future__ import annotations

import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from evener_tui.changes.chains import MergeConflict, by_path, joined, without
from evener_tui.changes.contents import Contents, Pruned
from evener_tui.changes.project import Project
from evener_tui.changes.versions import Change, Version, is_file, name_of
from evener_tui.config.secrets import hide
from evener_tui.protocol.changes import Diffs, FileDiff

_SHOWN_BYTES = 8 << 20  # in all, so that the answer fits a message
_REMARKS = {
    rb"^new file mode": "created",
    rb"^deleted file mode": "deleted",
    rb"^new mode 100755": "made executable",
    rb"^new mode 100644": "no longer executable",
    rb" 120000$": "link",
    rb"^GIT binary patch": "binary",
}


@dataclass
class Patch:
    files: dict[bytes, bytes] = field(default_factory=dict)  # by path
    left_out: dict[bytes, str] = field(default_factory=dict)  # by path: why
    unsure: dict[bytes, str] = field(default_factory=dict)  # by path: why the change may be someone else's


def make_patch(changes: Iterable[Change], project: Project, contents: Contents) -> Patch:
    """What the user edited between two of the changes is not part of it, unless the edits overlap."""
    patch, sides = Patch(), ([b""], [b""])
    for path, unjoined in by_path(each for each in changes if each.may_be_agents).items():
        chain = joined(unjoined)
        if not any(each.concerns_file for each in chain) or project.is_denied(path, False):
            continue
        if doubt := next((each.reason for each in unjoined if each.standing == "unsure"), ""):
            patch.unsure[path] = doubt
        if any(each.with_head for each in chain):
            patch.left_out[path] = "the command that changed it moved HEAD"
        elif path.startswith(b"/") or b".git" in path.lower().split(b"/"):
            patch.left_out[path] = "it is not one of the project's files"
        elif not all(each.is_recorded for each in chain):
            patch.left_out[path] = "it was too large to be recorded"
        else:
            try:
                entries = [_entry(path, version, contents) for version in _ends(chain, project, contents)]
            except Pruned as error:
                patch.left_out[path] = str(error)
            else:
                for side, entry in zip(sides, entries, strict=True):
                    side.append(entry)
    if len(sides[0]) > 1:
        patch.files = dict(_compared(b"".join(sides[0]), b"".join(sides[1]), project))
    return patch


def readable(patch: Patch, gaps: list[str]) -> Diffs:
    files, room = [], _SHOWN_BYTES
    for path, part in patch.files.items():
        header, found, hunks = part.partition(b"\n@@ ")
        remarks = [remark for pattern, remark in _REMARKS.items() if re.search(pattern, header, re.M)]
        if path in patch.unsure:
            remarks.append(f"may not be the agent's: {patch.unsure[path]}")
        if len(hunks) > room:
            remarks, found, hunks = [*remarks, "too long to show: `evener-tui diff` prints it"], b"", b""
        room -= len(hunks)
        text = re.sub(r"(?m)^(@@ [^@]* @@).*", r"\1", (found[1:] + hunks).decode(errors="replace"))
        files.append(FileDiff(name_of(path), hide(text), ", ".join(remarks)))
    files += [FileDiff(name_of(path), remark=reason) for path, reason in patch.left_out.items()]
    return Diffs(tuple(files), tuple(gaps))


def _ends(chain: list[Change], project: Project, contents: Contents) -> tuple[Version | None, Version | None]:
    after = chain[-1].after
    try:
        return without(chain, after, contents, project.git), after
    except MergeConflict:
        return chain[0].before, after


def _entry(path: bytes, version: Version | None, contents: Contents) -> bytes:
    """A file, as `git fast-import` reads it."""
    if version is None or not is_file(version):
        return b""
    mode = b"120000" if stat.S_ISLNK(version.mode) else b"755" if version.mode & stat.S_IXUSR else b"644"
    quoted, data = b"".join(b"\\%03o" % byte for byte in path), contents.get(version.digest)
    return b'M %s inline "%s"\ndata %d\n%s\n' % (mode, quoted, len(data), data)


def _compared(before: bytes, after: bytes, project: Project) -> Iterator[tuple[bytes, bytes]]:
    commit = b"commit refs/heads/%s\ncommitter evener <> 0 +0000\ndata 0\n%s\n"
    with project.git.in_scratch_repository() as git:
        git.run("fast-import", "--quiet", stdin=commit % (b"old", before) + commit % (b"new", after))
        compare = ("diff-tree", "-r", "--no-renames", "refs/heads/old", "refs/heads/new")
        paths = git.run(*compare, "--name-only", "-z").stdout.split(b"\0")[:-1]
        whole = git.run(*compare, "--patch", "--binary").stdout
    # A file that became a link has two parts under the same first line.
    parts: dict[bytes, bytes] = {}
    for part in re.split(rb"(?m)^(?=diff --git )", whole)[1:]:
        first = part.partition(b"\n")[0]
        parts[first] = parts.get(first, b"") + part
    return zip(paths, parts.values(), strict=True)
