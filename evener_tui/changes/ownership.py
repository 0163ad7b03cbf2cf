"""Whose doing a change is that a scan found."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec

from evener_tui.changes.moves import moved_files
from evener_tui.changes.scanner import Observation
from evener_tui.changes.snapshot import clock_tick
from evener_tui.changes.versions import ROOT, Change, Standing, is_file, parents_of
from evener_tui.changes.writers import Busy, Writer
from evener_tui.rules.effects import Footprint
from evener_tui.text import duration

QUICK_NS = 2 * 10**9  # in so short a time the user is unlikely to save a file
_REPOSITORY_FILES = (b".git", b".gitmodules")


class Work(msgspec.Struct):
    """A command or a job of the agent's that is being recorded."""

    position: int  # of its `RecordingStarted` among the session's events
    label: str  # "`make`", or "job 1"
    footprint: Footprint
    began: int  # nanoseconds since the epoch
    ended: int = 0
    job_id: str = ""
    was_killed: bool = False  # with its session, so its end is known only roughly, and other writers not at all


class _When(NamedTuple):
    time: int
    tick: int
    is_its_own: bool  # otherwise it is that of a folder, which any other name in it also changes


class Judge:
    def __init__(self, seen: Observation, busy: Sequence[Busy], session_id: str, now: int) -> None:
        self._seen, self._busy, self._session_id, self._now = seen, busy, session_id, now

    def active(self, command: Work | None, jobs: Sequence[Work]) -> list[Work]:
        """Those that may have changed something, the likeliest first: a job that the command became, or the command."""
        busy = {each.writer.job_id for each in self._busy if each.writer.session_id == self._session_id}
        works = [job for job in reversed(jobs) if job.job_id in busy or job.was_killed]
        return sorted([*works, command] if command else works, key=lambda work: -work.began)

    def by_owner(self, works: Sequence[Work]) -> dict[int, list[Change]]:
        """The changes, judged, by the position of the one of these that may have made them."""
        owned: dict[int, list[Change]] = {}
        for change in self._seen.changes if works else ():
            owner = works[0]
            if len(works) > 1:
                owner = next((work for work in works if work.footprint.covers(self._where_it_went(change))), owner)
            owned.setdefault(owner.position, []).append(self._judged(change, owner))
            if owner is not works[0]:  # a rewind that does not go back to that job's turn still names the path
                owned.setdefault(works[0].position, []).append(change.judged("foreign", f"{owner.label} changed it"))
        return owned

    def _judged(self, change: Change, work: Work) -> Change:
        standing, reason = self._whose(change, work)
        seen = self._seen
        if seen.old.is_disposable(change.path) or seen.new.is_disposable(change.path):
            return change if standing == "sure" and change.is_recorded else change.judged("unlisted", "")
        if standing != "foreign" and (why := self._why_it_stays(change, work)):
            return change.judged("kept", why)
        return change.judged(standing, reason) if reason else change

    def _whose(self, change: Change, work: Work) -> tuple[Standing, str]:
        absolute, when = self._seen.project.absolute(change.path), self._when(change, work)
        is_target, ended = work.footprint.covers(absolute), work.ended or self._now
        others = [each for each in self._busy if not self._is_same(each.writer, work)]
        if other := next((each.writer for each in others if each.writer.footprint.covers(absolute)), None):
            who = self._name(other)
            if is_target or not other.footprint.covers(self._where_it_went(change)):
                return "unsure", f"{who} also changed it"
            return "foreign", f"{who} changed it"
        # A time that is still to come is from another clock, such as a file server's.
        if when and ended < when.time:
            is_certain = when.is_its_own and when.time <= self._now and not is_target
            return "foreign" if is_certain else "unsure", f"it changed after {work.label} ended"
        if change.path in self._seen.changed_again:
            return "unsure", f"it changed again after {work.label} ended"
        if work.job_id:
            return "unsure", f"it changed while {work.label} ran"
        if other := next(
            (each.writer for each in others if each.wrote and _may_write(each.writer, absolute, when)), None
        ):
            return "unsure", f"it changed while {work.label} ran, but so did {self._name(other)}"
        # Most commands write at their start or their end. In between, the user has time to save the same file.
        if is_target and not (when and work.began + QUICK_NS < when.time < ended - QUICK_NS):
            return "sure", ""
        if change.path in self._seen.with_head:
            return "unsure", f"it changed as {work.label} moved HEAD, which stays where it is"
        if work.was_killed:
            return "unsure", f"it changed while {work.label} ran, until the session was killed"
        if ended - work.began >= QUICK_NS:
            return "unsure", f"it changed while {work.label} ran, for {duration((ended - work.began) // 10**9)}"
        if other := next((each.writer for each in others if each.wrote), None):
            return "unsure", f"it changed while {work.label} ran, but so did {self._name(other)}"
        if when and when.is_its_own and when.time < work.began - when.tick:
            return "unsure", f"it changed just before {work.label} began"
        return "sure", ""

    def _where_it_went(self, change: Change) -> bytes:
        """Both halves of a move are judged by its destination, so that it has one owner."""
        return self._seen.project.absolute(self._destinations.get(change.path, change.path))

    @cached_property
    def _destinations(self) -> dict[bytes, bytes]:
        return {source.path: target.path for source, target in moved_files(self._seen.changes)}

    def _is_same(self, writer: Writer, work: Work) -> bool:
        return bool(work.job_id) and (writer.session_id, writer.job_id) == (self._session_id, work.job_id)

    def _name(self, writer: Writer) -> str:
        return writer.label if writer.session_id == self._session_id else f"session {writer.session_id}"

    def _when(self, change: Change, work: Work) -> _When | None:
        """A deletion has only its folder's time. So has a file that came in a folder that was moved."""
        seen = self._seen
        parents = [*parents_of(change.path), b""]
        own = seen.statuses.get(b"" if change.path == ROOT else change.path) if change.after else None
        if own and own.st_ctime_ns < work.began - clock_tick(own):
            arrived = [each for each in parents if seen.old.inode_of(each) != seen.new.inode_of(each)]
            if arrived and arrived[-1] in seen.statuses:
                return _time_of(seen.statuses[arrived[-1]], is_its_own=False)
        if own:
            return _time_of(own, is_its_own=is_file(change.after))
        nearest = next((each for each in parents if each in seen.new.folders), None)
        if nearest in seen.statuses and seen.new.knows_of(change.path):
            return _time_of(seen.statuses[nearest], is_its_own=False)
        return None

    def _why_it_stays(self, change: Change, work: Work) -> str:
        if self._adds_repository and change.after and change.path.rpartition(b"/")[2] in _REPOSITORY_FILES:
            return "git has put a repository here"
        status = self._seen.statuses.get(change.path)
        if work.footprint.sources is None and status and change.after and is_file(change.after) and not change.in_place:
            is_older = status.st_mtime_ns < work.began - clock_tick(status)
            if is_older and change.after.digest not in self._known_content:
                return (
                    f"it is older than {work.label}, so it may have been moved here from a place that is not recorded"
                )
        return ""

    @cached_property
    def _adds_repository(self) -> bool:
        return any(each.path.rpartition(b"/")[2] == b".git" and not each.before for each in self._seen.changes)

    @cached_property
    def _known_content(self) -> set[bytes]:
        everywhere = (version for folder in self._seen.old.folders.values() for version in folder.files.values())
        replaced = (each.before for each in self._seen.changes if each.before)
        return {version.digest for versions in (everywhere, replaced) for version in versions}


def _may_write(writer: Writer, absolute: bytes, when: _When | None) -> bool:
    """Even a path that a command names. What runs in the background is not suspected, or a server would blur all."""
    if when and when.time + when.tick < writer.began:
        return False
    is_in_background = bool(writer.label) and not writer.job_id.startswith("!")
    return absolute in writer.footprint.mentioned or (writer.footprint.sources is None and not is_in_background)


def _time_of(status: os.stat_result, *, is_its_own: bool) -> _When:
    return _When(status.st_ctime_ns, clock_tick(status), is_its_own)
