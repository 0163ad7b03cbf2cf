"""What the session's own journal holds for checks, its delegates' included."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from evener_tui.protocol import events as ev
from evener_tui.session.store.slices import Slice

T = TypeVar("T")


class LoadedChecks(NamedTuple):
    position: int
    event: ev.ChecksLoaded


class CheckRecord(Slice):
    """A skill and its verdicts go back with the conversation. A call goes back with the files, which it changed."""

    def __init__(self) -> None:
        self.rules: dict[str, None] = {}  # of every check that was ever loaded
        self.turn_began = 0
        self.commands: dict[int, str] = {}  # by the position of each `RecordingStarted`
        self.job_endings: dict[str, ev.JobEnded] = {}
        self._length = 0
        self._loaded: list[tuple[int, ev.ChecksLoaded]] = []
        self._verdicts: list[tuple[int, ev.SkillChecked]] = []
        self._calls: list[tuple[int, ev.CallMatched | ev.FilesRecorded]] = []
        self._rewinds: list[tuple[int, ev.Rewind]] = []

    def fold(self, event: ev.Event) -> None:
        at, self._length = self._length, self._length + 1
        match event:
            case ev.ChecksLoaded():
                self._loaded.append((at, event))
                self.rules.update(dict.fromkeys(rule for check in event.checks for rule in check.rules))
            case ev.TurnStarted(input_id=str()):
                self.turn_began = at
            case _ if not self._loaded:
                pass
            case ev.SkillChecked():
                self._verdicts.append((at, event))
            case ev.CallMatched():
                self._calls.append((at, event))
            case ev.RecordingStarted():
                self.commands[at] = event.command
            case ev.FilesRecorded(began=int(began)) if event.count:
                self._calls.append((began, event))
            case ev.JobEnded():
                self.job_endings[event.job_id] = event
            case ev.Rewound(failed=False):
                self._rewinds.append((at, event.rewind))

    def skills(self, delegate: str) -> dict[str, LoadedChecks]:
        """By name: those that the session itself has loaded, or that one delegate."""
        standing = self._standing(self._loaded, lambda rewind: rewind.conversation)
        return {each.name: LoadedChecks(at, each) for at, each in standing if each.delegate == delegate}

    def verdicts(self) -> dict[tuple[str, str], ev.SkillChecked]:
        """The latest, by the skill's name and the delegate."""
        standing = self._standing(self._verdicts, lambda rewind: rewind.conversation)
        return {(each.name, each.delegate): each for _, each in standing}

    def calls(self) -> list[tuple[int, ev.CallMatched | ev.FilesRecorded]]:
        """Less those that were undone. What a command changed has the position at which the command began."""
        return list(self._standing(self._calls, lambda rewind: rewind.files))

    def _standing(
        self, entries: Sequence[tuple[int, T]], takes_back: Callable[[ev.Rewind], bool]
    ) -> Iterator[tuple[int, T]]:
        """A rewind, or a redo, goes back to how things stood just before a position."""
        stretches, end = [], self._length
        for at, rewind in reversed(self._rewinds):
            if at < end and takes_back(rewind):
                stretches.append(range(at, end))
                end = rewind.to
        stretches.append(range(end))
        return (each for each in entries if any(each[0] in stretch for stretch in stretches))
