"""The part of recording that blocks: scanning, judging and storing. It gives the events for the journal."""

from __future__ import annotations

import os
import stat
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import reduce
from pathlib import Path

from msgspec.structs import replace

from evener_tui.changes import under_way
from evener_tui.changes.contents import TOTAL_LIMIT, Contents, Pruned
from evener_tui.changes.ownership import Judge, Work
from evener_tui.changes.project import Project, is_in_git_folder
from evener_tui.changes.records import Records, load
from evener_tui.changes.scanner import Aside, Observation, Scanner
from evener_tui.changes.stat_index import WORTH_IT_FROM
from evener_tui.changes.tree import Tree
from evener_tui.changes.uncovered import Uncovered
from evener_tui.changes.versions import Change, Recording, Version, is_folder, name_of, parents_of
from evener_tui.changes.writers import Lookout
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.rules.effects import Footprint, Writes
from evener_tui.text import listed

_NAMES_IN_EVENT = 200
_UNWATCHED_IN_EVENT = 20
_HOME_IS_NOT_SCANNED = "The home folder and those above it are not scanned: work in a project's folder."


class Bookkeeper:
    """For one thread at a time."""

    def __init__(self, records: Records) -> None:
        self._records, self._session_id = records, records.session_id
        self._scanner: Scanner | None = None
        self._lookout: Lookout | None = None
        self._uncovered = Uncovered()

    @property
    def has_scanned(self) -> bool:
        return self._lookout is not None

    def uncovered(self, project: Project) -> tuple[Path, ...]:
        """Where no undo could take a change back, as of the latest scan."""
        if self._scanner is None or project.holds_home:
            return (project.root,)
        return tuple(
            project.root / os.fsdecode(path) for path in self._uncovered.paths(self._scanner.snapshot, project)
        )

    def recall(self, records: Sequence[ev.Record], project: Project) -> None:
        """Learns what the session's commands made in its earlier runs."""
        with self._records.opened() as contents:
            for record in records:
                with suppress(Pruned):
                    self._uncovered.note(load(record, project, contents).changes)

    def catch_up(self, project: Project, stop: threading.Event) -> list[ev.Event]:
        """Takes in what has changed, as nobody's doing."""
        with self._records.opened() as contents:
            if self._scanner is None or not self._scanner.is_valid_for(project):
                contents.keep(self._session_id, Recording([]))  # a store that no session holds is removed
                self._scanner = Scanner(project, contents, self._session_id)
            lookout = Lookout(bytes(project.root), self._session_id)
            self._scanner.catch_up(project, stop)
            self._scanner.save()
            self._lookout = lookout
            if project.holds_home:
                return [warning(f"/undo restores only the files that a command names. {_HOME_IS_NOT_SCANNED}")]
            full = f"{TOTAL_LIMIT >> 30} GiB of records is stored for this folder, which is the limit"
            return [warning(f"/undo cannot restore what commands change: {full}.")] if contents.is_full else []

    def follow(self, works: Sequence[Work], project: Project, events: int) -> None:
        """From now on these are what is being recorded."""
        with self._records.opened():
            if scanner := self._scanner:
                scanner.follow(reduce(Footprint.joined, (each.footprint for each in works), Footprint()), project)
                scanner.save()
                states = {top: replace(state, index=b"") for top, state in scanner.aside.repositories.items()}
                aside = replace(scanner.aside, repositories=states)
                under_way.save(self._session_id, under_way.UnderWay(list(works), aside, events))

    def take_up(self, aside: Aside, project: Project) -> None:
        with self._records.opened() as contents:
            scanner = Scanner(project, contents, self._session_id)
            scanner.take_up(aside)
            self._scanner = scanner if scanner.snapshot.folders or project.holds_home else None

    def have_jobs_run(self) -> bool:
        busy = self._lookout.busy(time.time_ns()) if self._lookout else []
        return any(each.writer.session_id == self._session_id and each.writer.job_id for each in busy)

    def observe(self, command: Work | None, jobs: Sequence[Work], project: Project) -> list[ev.Event]:
        """Records what has changed since the last scan."""
        with self._records.opened() as contents:
            if self._scanner is None or not self._scanner.is_valid_for(project):
                raise Problem("The scan before it is lost, or the deny rules have changed since.")
            lookout = Lookout(bytes(project.root), self._session_id)
            seen, now = self._scanner.observe(project, threading.Event()), time.time_ns()
            busy = self._lookout.busy(command.ended if command else now) if self._lookout else []
            self._lookout, judge = lookout, Judge(seen, busy, self._session_id, now)
            active = judge.active(command, jobs)
            owned = judge.by_owner(active)
            self._uncovered.note(change for changes in owned.values() for change in changes)
            events: list[ev.Event] = []
            for work in filter(None, (command, *jobs)):
                changes, in_git = owned.get(work.position, []), seen.in_git if work in active[:1] else []
                if changes or in_git or work.ended:
                    sources = work.footprint.sources
                    relative = None if sources is None else sorted(map(project.relative, sources))
                    events += self._events_for(work, Recording(changes, relative, in_git), seen, contents)
            return events

    def _events_for(self, work: Work, recording: Recording, seen: Observation, contents: Contents) -> list[ev.Event]:
        project, may_do_anything = seen.project, recording.sources is None
        recorded = replace(self._keep(recording, project, contents), began=work.position, goes_on=not work.ended)
        if may_do_anything and project.holds_home:
            recorded = replace(recorded, gap=f"Not all that {work.label} changed was recorded. {_HOME_IS_NOT_SCANNED}")
        elif may_do_anything:
            folders = [path for path, version in seen.new.uncovered().items() if is_folder(version)]
            large = (path for path in folders if not (is_in_git_folder(path + b"/") or project.is_denied(path, True)))
            names = tuple(map(name_of, sorted(large)[:_UNWATCHED_IN_EVENT]))
            recorded = replace(recorded, unwatched=names, reaches_further=True)
        moved = {each.after.digest for each in recording.changes if each.after}
        lost = [
            name_of(each.path)
            for each in recording.changes
            if each.standing == "sure"
            and each.before
            and not each.before.is_recorded
            and each.before.digest not in moved
        ]
        said = f"/undo cannot restore what {work.label} did to {listed(lost)}, which is not recorded."
        return [recorded, replace(warning(said), subject=listed(lost))] if lost else [recorded]

    def about_to_write(self, writes: Sequence[Writes], project: Project) -> tuple[list[Change], ev.FilesRecorded]:
        """What a file tool is about to do, with the folders that it makes."""
        changes: list[Change] = []
        with self._records.opened() as contents, closing(Tree(project)) as tree:
            for write in writes:
                path = project.relative(bytes(write.path))
                if not project.is_scratch(path):
                    changes += _write_changes(path, write.content, tree, contents)
            changes = list({each.path: each for each in changes}.values())
            return changes, self._keep(Recording(changes), project, contents)

    def written(self, changes: list[Change]) -> None:
        if self._scanner:
            self._scanner.note_written(changes)

    def not_written(self, changes: list[Change], project: Project) -> ev.FilesRecorded:
        with self._records.opened() as contents:
            return self._keep(Recording([each.reversed() for each in changes]), project, contents)

    def _keep(self, recording: Recording, project: Project, contents: Contents) -> ev.FilesRecorded:
        if not (recording.changes or recording.in_git):
            return ev.FilesRecorded()
        record = ev.Record(contents.keep(self._session_id, recording), project.depth)
        paths = [each.path for each in recording.changes if each.concerns_file and each.may_be_agents]
        return ev.FilesRecorded(record, tuple(map(name_of, paths[:_NAMES_IN_EVENT])), len(paths))

    @property
    def needs_preparing(self) -> bool:
        return self._scanner is not None and self._scanner.file_count >= WORTH_IT_FROM

    def prepare_next(self, project: Project) -> None:
        if self._scanner:
            self._scanner.prepare_next(project)

    def close(self) -> None:
        if self._scanner:
            with suppress(OSError, Problem), self._records.opened() as contents:
                if self._scanner.snapshot.folders and not contents.failures:
                    self._scanner.save(in_full=True)
                contents.hand_on_snapshot(self._session_id)
        self._records.close()


def _write_changes(path: bytes, content: bytes | None, tree: Tree, contents: Contents) -> list[Change]:
    found = tree.read(path)
    if found.version and found.version.is_recorded:
        contents.put(found.data)
    mode = found.version.mode if found.version else stat.S_IFREG | 0o644
    after = None if content is None else Version(mode, contents.put(content))
    changes = [Change(path, found.version, after, in_place=True)]
    for folder in parents_of(path):
        if tree.read(folder, 0).version:
            break
        changes.append(Change(folder, None, Version(stat.S_IFDIR | 0o755)))
    return changes


def warning(message: str) -> ev.Notice:
    return ev.Notice("not_restorable", message, subject=message)
