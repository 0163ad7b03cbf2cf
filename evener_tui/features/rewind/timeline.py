"""Which inputs and which changes of a journal still stand, and which rewinds can be reversed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.text import counted


class RecordedInput(NamedTuple):
    position: int  # of the first event that belongs to it
    event: ev.InputAdmitted


class RecordedCall(NamedTuple):
    """What one changed, or for a job a part of that."""

    position: int  # where it began
    recorded: ev.FilesRecorded


@dataclass
class Timeline:
    inputs: list[RecordedInput] = field(default_factory=list)
    calls: list[RecordedCall] = field(
        default_factory=list
    )  # in the order of their changes; less those that were taken back
    unfinished: dict[int, ev.RecordingStarted] = field(default_factory=dict)  # by position
    rewinds: dict[int, ev.Rewound] = field(default_factory=dict)  # by position; less those that were reversed
    jobs: dict[str, tuple[int, str]] = field(default_factory=dict)  # those of format 2: where each began, its command
    running: set[str] = field(default_factory=set)  # the ids of jobs
    before_rewind: Timeline | None = None  # if no input has come since the last of `rewinds`

    def turns_back(self, turns: int) -> RecordedInput:
        starts = [each for each in self.inputs if not each.event.steering]
        if not starts:
            raise Problem("There is no turn to take back.")
        if turns > len(starts):
            raise Problem(f"This session has only {counted(len(starts), 'turn')} to take back.")
        return starts[-turns]

    def input(self, input_id: str) -> RecordedInput:
        for each in self.inputs:
            if each.event.input_id == input_id:
                return each
        raise Problem("That input is no longer part of the conversation.")

    def inputs_from(self, position: int) -> list[ev.InputAdmitted]:
        return [each.event for each in self.inputs if each.position >= position]

    def calls_from(self, position: int) -> list[RecordedCall]:
        return [call for call in self.calls if call.position >= position]


def timeline_of(events: Sequence[ev.Event]) -> Timeline:
    line, turn_began = Timeline(), 0
    for position, event in enumerate(events):
        match event:
            case ev.TurnStarted():
                turn_began = position
            case ev.InputAdmitted():
                line.inputs.append(RecordedInput(position if event.steering else turn_began, event))
                line.before_rewind = None
            case ev.RecordingStarted():
                line.unfinished[position] = event
                line.jobs.pop(event.job_id, None)
                line.before_rewind = None
            case ev.FilesRecorded(began=None):
                line.calls.append(RecordedCall(position, event))
                line.before_rewind = None
            case ev.FilesRecorded(began=int(began)):
                for each in _with_earlier(line):
                    if began in each.unfinished:
                        each.calls.append(RecordedCall(began, event))
                    if not event.goes_on:
                        each.unfinished.pop(began, None)
            case ev.JobStarted(by_user=False, delegate=""):
                line.jobs[event.job_id] = (position, event.command)
                line.running.add(event.job_id)
            case ev.JobEnded():
                line.running.discard(event.job_id)
            case ev.Rewound(failed=False) if event.rewind.redo:
                line = line.before_rewind or line
            case ev.Rewound(failed=False):
                line = _rewound(line, position, event)
    return line


def _with_earlier(line: Timeline | None) -> Iterator[Timeline]:
    """A job goes on through a rewind, and through its redo."""
    while line:
        yield line
        line = line.before_rewind


def _rewound(line: Timeline, position: int, event: ev.Rewound) -> Timeline:
    rewind = event.rewind
    return replace(
        line,
        inputs=[each for each in line.inputs if each.position < rewind.to or not rewind.conversation],
        calls=[call for call in line.calls if call.position < rewind.to or not rewind.files],
        unfinished={at: each for at, each in line.unfinished.items() if at < rewind.to or not rewind.files},
        jobs={key: job for key, job in line.jobs.items() if job[0] < rewind.to or not rewind.files},
        rewinds={**line.rewinds, position: event},
        before_rewind=line,
    )
