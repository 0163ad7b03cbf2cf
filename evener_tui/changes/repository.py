"""Reading one of the user's repositories: its references, its index and its objects. Nothing in it is written."""

from __future__ import annotations

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from evener_tui.changes.project import Project
from evener_tui.changes.snapshot import signature_to_keep
from evener_tui.changes.versions import GitChange
from evener_tui.problem import Problem
from evener_tui.system.files import bytes_or_empty
from evener_tui.system.git import git_folders
from evener_tui.text import one_line

_EMPTY_TREE = b"4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_COMMIT = re.compile(rb"[0-9a-f]{40,64}")
_BRANCH, _TAG = b"refs/heads/", b"refs/tags/"
_INDEX_ENTRY = re.compile(
    rb"100\d{3} (\w+) 0\t([^\0]*)\0  ctime: (\d+):(\d+)\n  mtime: (\d+):(\d+)\n.*\n.*\n  size: (\d+)\t"
)


class RepositoryState(msgspec.Struct, frozen=True):
    """What git's commands change beside the files."""

    head: bytes = b""  # a branch's whole name, or a commit
    refs: dict[bytes, bytes] = {}  # the branches and tags
    stash: list[bytes] = []
    index: bytes = b""  # the whole file
    stamp: list[tuple[int, int, int]] = []  # if it is the same, so is all of the above

    @property
    def commit(self) -> bytes:
        return self.refs.get(self.head, b"") if self.head.startswith(b"refs/") else self.head


class ScannedRepository:
    def __init__(self, project: Project, top: bytes) -> None:
        self._git, self._top = project.git, top
        self._own, self._common = git_folders(Path(os.fsdecode(project.absolute(top))))

    def state(self, last: RepositoryState | None = None) -> RepositoryState:
        own, common = str(self._own), str(self._common)
        ref_folders = [folder for kind in ("heads", "tags") for folder, _, _ in os.walk(f"{common}/refs/{kind}")]
        files = (f"{own}/HEAD", f"{own}/index", f"{own}/reftable", f"{common}/packed-refs", f"{common}/logs/refs/stash")
        stamp = []
        for path in (*files, *ref_folders):
            with suppress(OSError):
                stamp.append(signature_to_keep(os.stat(path)))
        if last and last.stamp == stamp and all(time for time, _, _ in stamp):
            return last
        head = bytes_or_empty(self._own / "HEAD").removeprefix(b"ref:").strip()
        refs = self._refs(ref_folders)
        if tables := bytes_or_empty(self._own / "reftable/tables.list"):  # we can only see that those changed
            refs[head] = hashlib.sha1(tables, usedforsecurity=False).hexdigest().encode()
        stash = re.findall(rb"(?m)^\w+ (\w+) ", bytes_or_empty(self._common / "logs/refs/stash"))
        return RepositoryState(head, refs, stash, bytes_or_empty(self._own / "index"), stamp)

    def _refs(self, folders: Iterable[str]) -> dict[bytes, bytes]:
        packed = re.findall(rb"(?m)^(\w+) (refs/(?:heads|tags)/.*)$", bytes_or_empty(self._common / "packed-refs"))
        refs = {name: commit for commit, name in packed}
        for folder in folders:
            for path in Path(folder).glob("*"):
                if path.suffix != ".lock" and _COMMIT.fullmatch(commit := bytes_or_empty(path).strip()):
                    refs[bytes(path.relative_to(self._common))] = commit
        return refs

    def differences(self, old: RepositoryState, new: RepositoryState) -> list[GitChange]:
        if old is new:
            return []
        changes = list(self._differences(old, new))
        commits = (each.after or each.before for each in changes if each.kind != "staged")
        subjects = self._subjects(list(filter(_COMMIT.fullmatch, commits)))
        return [msgspec.structs.replace(each, subject=subjects.get(each.after or each.before, "")) for each in changes]

    def _differences(self, old: RepositoryState, new: RepositoryState) -> Iterator[GitChange]:
        if old.head != new.head:
            yield GitChange(self._top, "head", b"", old.head.removeprefix(_BRANCH), new.head.removeprefix(_BRANCH))
        changed = {name for name, _ in old.refs.items() ^ new.refs.items()}
        for name in sorted(changed and changed - self._checked_out_elsewhere()):
            kind: Literal["branch", "tag"] = "branch" if name.startswith(_BRANCH) else "tag"
            yield GitChange(self._top, kind, name.split(b"/", 2)[2], old.refs.get(name, b""), new.refs.get(name, b""))
        for commit in sorted({*old.stash} ^ {*new.stash}):
            ends = (commit, b"") if commit in old.stash else (b"", commit)
            yield GitChange(self._top, "stash", commit, *ends)
        if old.index and old.index != new.index and old.commit == new.commit:
            before, after = self._staged(old.index), self._staged(new.index)
            for name in sorted({name for name, _ in before.items() ^ after.items()}):
                yield GitChange(self._top, "staged", name, before.get(name, b""), after.get(name, b""))

    def _checked_out_elsewhere(self) -> set[bytes]:
        """Whoever works in another worktree moves that one's branch."""
        folders = {self._common.resolve(), *self._common.resolve().glob("worktrees/*")} - {self._own.resolve()}
        return {bytes_or_empty(folder / "HEAD").removeprefix(b"ref:").strip() for folder in folders}

    def _staged(self, index: bytes) -> dict[bytes, bytes]:
        listing = self._run("ls-files", "--stage", "-z", index=index)
        return {found[2]: found[1] for found in re.finditer(rb"\d+ (\w+) \d\t([^\0]*)\0", listing)}

    def _subjects(self, commits: list[bytes]) -> dict[bytes, str]:
        messages = {name: data.partition(b"\n\n")[2] for name, data in self.objects(commits[:100]).items()}
        return {
            name: one_line(text.partition(b"\n")[0].decode(errors="replace"), 72) for name, text in messages.items()
        }

    def committed_before(self, old: bytes, new: bytes) -> dict[bytes, bytes]:
        """For each path that differs between two commits, its blob in the old one. That is empty for a new path."""
        if not all(map(_COMMIT.fullmatch, (old or _EMPTY_TREE, new))):
            return {}
        raw = self._run("diff-tree", "-r", "-z", "--no-renames", (old or _EMPTY_TREE).decode(), new.decode())
        found = re.findall(rb":\d+ \d+ (\w+) \w+ \w\0([^\0]*)\0", raw)
        return {name: blob if blob.strip(b"0") else b"" for blob, name in found}

    def clean_blobs(self, statuses: Mapping[bytes, os.stat_result]) -> dict[bytes, bytes]:
        """Those of these files whose very bytes git has, each with its blob."""
        try:
            written = os.stat(self._own / "index").st_mtime_ns
        except OSError:
            return {}
        blobs = {}
        listing = self._run("ls-files", "--stage", "--debug", "-z", index=bytes_or_empty(self._own / "index"))
        for entry in _INDEX_ENTRY.finditer(listing):  # `findall` would hold up the thread that takes keys
            blob, name, changed, changed_ns, modified, modified_ns, size = entry.groups()
            status = statuses.get(name)
            noted = (int(changed) * 10**9 + int(changed_ns), int(modified) * 10**9 + int(modified_ns), int(size))
            is_as_noted = status and noted == (status.st_ctime_ns, status.st_mtime_ns, status.st_size)
            # A file as new as the index may have changed again within the same tick.
            if status and is_as_noted and status.st_mtime_ns < written and stat.S_ISREG(status.st_mode):
                blobs[name] = blob
        # A filter, or a change of line ends, makes the blob another size than the file.
        sizes = self._run("cat-file", "--batch-check", "--buffer", stdin=b"\n".join({*blobs.values()}))
        size_of = {found[1]: found[2] for found in re.finditer(rb"(\w+) blob (\d+)\n", sizes)}
        return {name: blob for name, blob in blobs.items() if size_of.get(blob) == b"%d" % statuses[name].st_size}

    def objects(self, names: list[bytes]) -> dict[bytes, bytes]:
        """The content of those that exist."""
        output = self._run("cat-file", "--batch", "--buffer", stdin=b"\n".join(names)) if names else b""
        found, at = {}, 0
        while (end := output.find(b"\n", at)) >= 0:
            name, *kind_and_size = output[at:end].split()
            at = end + 1
            if len(kind_and_size) == 2:
                found[name] = output[at : at + int(kind_and_size[1])]
                at += len(found[name]) + 1
        return found

    def _run(self, *words: str, index: bytes = b"", stdin: bytes = b"") -> bytes:
        """Empty if git fails, as for a format that our own repository lacks."""
        files = {"objects/info/alternates": bytes(self._common.resolve() / "objects") + b"\n"}
        if index:
            files["index"] = index
        with suppress(Problem), self._git.in_scratch_repository(files) as git:
            return git.run(*words, stdin=stdin).stdout
        return b""


def blob_ids(data: bytes) -> set[bytes]:
    """What git would call this content, with its line ends as they are or as a checkout may have changed them."""
    forms = {data, data.replace(b"\r\n", b"\n")}
    return {
        hashlib.sha1(b"blob %d\0%s" % (len(each), each), usedforsecurity=False).hexdigest().encode() for each in forms
    }
