"""Applying a worktree to its checkout's files, and undoing that. The checkout's index and HEAD are never touched.

What will be replaced is saved, and the `pending` ref names it, before any file is written. After a kill each file is
old or new, and either command can be given again: the one finishes the apply, and the other takes it back.
"""

from __future__ import annotations

import os
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from evener_tui.changes import restore
from evener_tui.changes.patch import make_patch, readable
from evener_tui.changes.versions import Change, Recording, digest_of, name_of
from evener_tui.changes.writers import Writing
from evener_tui.config.folders import torn_writes_folder
from evener_tui.config.trust import hold_for_review
from evener_tui.features.worktrees.merging import CheckoutMerge, merging
from evener_tui.features.worktrees.repository import Repository, Worktree, answer
from evener_tui.features.worktrees.snapshot import WorktreeSnapshot
from evener_tui.problem import Problem
from evener_tui.protocol.changes import Diffs
from evener_tui.protocol.worktrees import CONFLICTS, ApplyOutcome, ApplyPreview
from evener_tui.rules.effects import Footprint
from evener_tui.rules.rule_lists import PROTECTED_NAMES
from evener_tui.system.in_place import finish_torn_writes
from evener_tui.text import counted, listed

_SETTINGS = (b".evener/launch.toml", b".claude/settings.json", b".claude/settings.local.json")


def preview(cwd: Path, name: str, *, undo: bool) -> ApplyPreview:
    with Repository(cwd).locked() as repository, merging(worktree := repository.find(name)) as merge:
        return _Application(worktree, merge, undo).preview()


def apply(cwd: Path, name: str, *, undo: bool, digest: str = "") -> ApplyOutcome:
    """All of it or, if it raises, none."""
    with Repository(cwd).locked() as repository, merging(worktree := repository.find(name)) as merge:
        application = _Application(worktree, merge, undo)
        if merge.conflicts:
            raise Problem("\n  ".join((CONFLICTS, *application.conflicts())))
        if digest not in ("", application.digest):
            raise Problem("Nothing was changed: the files are no longer as the preview showed them. Look again.")
        return application.take_back() if undo else application.bring()


class _Application:
    def __init__(self, worktree: Worktree, merge: CheckoutMerge, undo: bool) -> None:
        finish_torn_writes(torn_writes_folder())
        self._worktree, self._repository, self._merge = worktree, worktree.repository, merge
        self._applied, self._pending = worktree.commit("applied"), worktree.commit("pending")
        if self._pending == self._applied:  # a kill came between the two steps that end an apply, or begin an undo
            self._applied = self._pending and self._repository.commit_at(f"{self._pending}^")
        self._snapshot = None if undo else WorktreeSnapshot(worktree)
        self._unfinished = self._recorded(self._pending) if self._pending else []
        if self._snapshot:
            merge.bring(self._snapshot.tree, self._snapshot.base(), self._applied, self._unfinished)
        elif self._pending or self._applied:
            merge.take_back(self._recorded(self._pending or self._applied))
        else:
            raise Problem(f"The worktree {worktree.name} has not been applied, so there is nothing to undo.")
        self._steps = merge.with_folders(self._unfinished)
        self.digest = digest_of(msgspec.msgpack.encode(merge.changes)).decode()

    def _recorded(self, commit: str) -> list[Change]:
        record = answer(self._repository.git, "cat-file", "commit", commit).split()[-1]
        try:
            return self._merge.contents.recording(record).changes
        except Problem:
            raise Problem(f"The record of the last apply is no longer in {self._worktree.store}.") from None

    def conflicts(self) -> list[str]:
        return [f"{name_of(path)}: {why}" for path, why in sorted(self._merge.conflicts.items())]

    def preview(self) -> ApplyPreview:
        merge, place = self._merge, self._worktree.place
        patch = make_patch(merge.changes, merge.project, merge.contents)
        for each in merge.changes:
            if each.path not in patch.files:
                patch.left_out.setdefault(each.path, "only its permissions change")
        diffs, merged = readable(patch, list(self._remarks())), set(map(name_of, merge.merged))
        files = [
            msgspec.structs.replace(each, remark=", ".join(filter(None, (each.remark, "keeps your edits"))))
            if each.path in merged
            else each
            for each in diffs.files
        ]
        summary = f"Apply {place.name} to" if self._snapshot else f"Undo the last apply of {place.name} in"
        conflicts = tuple(self.conflicts())
        return ApplyPreview(f"{summary} {place.checkout}", Diffs(tuple(files), diffs.gaps), conflicts, self.digest)

    def _remarks(self) -> list[str]:
        snapshot, remarks = self._snapshot, []
        if snapshot is None:
            return []
        names = (name_of(each.path) for each in self._merge.changes)
        if protected := [name for name in names if not set(name.split("/")).isdisjoint(PROTECTED_NAMES)]:
            remarks.append(f"This changes what sessions are set up with: {listed(protected)}.")
        if snapshot.is_unmerged:
            remarks.append("The worktree has unresolved conflicts of its own, so files may hold git's markers.")
        if self._worktree.is_missing:
            remarks.append("The worktree's folder was deleted, so this is only what had been committed or staged.")
        if ignored := snapshot.ignored:
            remarks.append(f"Ignored files stay in the worktree: {listed(list(map(name_of, ignored)))}.")
        if snapshot.repositories:
            remarks.append(f"Other repositories are not applied: {listed(list(map(name_of, snapshot.repositories)))}.")
        return remarks

    def bring(self) -> ApplyOutcome:
        assert self._snapshot
        worktree, merge = self._worktree, self._merge
        if not (merge.changes or self._pending):
            return ApplyOutcome((f"Nothing to apply: {worktree.name} has no new changes.", *self._remarks()))
        changes = [*self._unfinished, *merge.changes]
        record = merge.contents.keep(worktree.name, Recording(changes), forever=True)
        commit = self._repository.new_commit(self._snapshot.tree, f"Applied by evener-tui\n\n{record}", self._applied)
        self._set_refs(self._applied, commit)
        held = self._hold_new_settings()
        self._write(then=(commit, ""), if_reversed=(self._applied, self._pending))
        done = f"Applied {worktree.name}: {counted(len({each.path for each in changes}), 'file')} changed, not staged."
        return ApplyOutcome((done, *self._remarks(), *held), can_undo=True)

    def take_back(self) -> ApplyOutcome:
        commit = self._pending or self._applied
        earlier = self._repository.commit_at(f"{commit}^")
        self._repository.change_refs(f"update {self._worktree.ref('pending')} {commit}")
        self._set_refs(earlier, commit)
        self._write(then=(earlier, ""), if_reversed=(self._applied, self._pending))
        files = counted(len(self._merge.changes), "file")
        return ApplyOutcome((f"Undid the apply of {self._worktree.name}: {files} changed back.",))

    def _set_refs(self, applied: str, pending: str) -> None:
        """In this order, one at a time, so that `pending` is there until `applied` is right."""
        for ref, commit in ((self._worktree.ref("applied"), applied), (self._worktree.ref("pending"), pending)):
            self._repository.change_refs(f"update {ref} {commit}" if commit else f"delete {ref}")

    def _hold_new_settings(self) -> list[str]:
        """A sandbox protects only what exists, so a task could have made these unasked."""
        root = self._merge.project.root
        new = [each.path for each in self._merge.changes if not each.before and each.path.endswith(_SETTINGS)]
        if new:
            hold_for_review(root, [(root / os.fsdecode(path)).parent for path in new])
        return [f"{name_of(path)} is new, so its folder's settings wait for /trust." for path in new]

    def _write(self, then: tuple[str, str], if_reversed: tuple[str, str]) -> None:
        """All of it or none. Then the refs are set."""
        project, contents = self._merge.project, self._merge.contents
        footprint = Footprint(frozenset(project.absolute(each.path) for each in self._steps))
        with closing(Writing("worktree", project.root, footprint, label="applying a worktree", is_exact=True)):
            try:
                left = restore.apply(self._steps, project, contents)
                cause = "; ".join(f"{name_of(path)}: {why}" for path, why in list(left.items())[:5])
            except OSError as error:
                cause = error.strerror or str(error)
            if not cause:
                self._set_refs(*then)
                return
            with suppress(OSError):
                restore.apply([each.reversed() for each in self._steps], project, contents)
                self._set_refs(*if_reversed)
                raise Problem(f"Nothing was changed, since not all of it could be written ({cause}).")
        raise Problem(f"It could be neither finished nor reversed ({cause}). Fix that, then apply or undo it again.")
