"""Which inputs and which changes of a journal still stand, and which rewinds can be reversed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.text import counted


class Input(NamedTuple):
    position: int  # of the first event that belongs to it
    event: ev.InputAdmitted


class Call(NamedTuple):
    """One that may have changed files."""

    command: str  # empty for a write
    recorded: ev.FilesRecorded | None  # none if the session stopped before its scan had ended


@dataclass
class Timeline:
    inputs: list[Input] = field(default_factory=list)
    calls: dict[int, Call] = field(default_factory=dict)  # by position; less those whose files were taken back
    rewinds: dict[int, ev.Rewound] = field(default_factory=dict)  # by position; less those that were reversed
    jobs: dict[str, tuple[str, float]] = field(default_factory=dict)  # the model's: its command, and where it ended
    before_rewind: Timeline | None = None  # if no input has come since the last of `rewinds`

    def turns_back(self, turns: int) -> Input:
        starts = [each for each in self.inputs if not each.event.steering]
        if not starts:
            raise Problem("There is no turn to take back.")
        if turns > len(starts):
            raise Problem(f"This session has only {counted(len(starts), 'turn')} to take back.")
        return starts[-turns]

    def input(self, input_id: str) -> Input:
        for each in self.inputs:
            if each.event.input_id == input_id:
                return each
        raise Problem("That input is no longer part of the conversation.")

    def inputs_from(self, position: int) -> list[ev.InputAdmitted]:
        return [each.event for each in self.inputs if each.position >= position]

    def calls_from(self, position: int) -> list[Call]:
        return [call for at, call in self.calls.items() if at >= position]


def timeline_of(events: Sequence[ev.Event]) -> Timeline:
    line, turn_began = Timeline(), 0
    for position, event in enumerate(events):
        match event:
            case ev.TurnStarted():
                turn_began = position
            case ev.InputAdmitted():
                line.inputs.append(Input(position if event.steering else turn_began, event))
                line.before_rewind = None
            case ev.RecordingStarted():
                line.calls[position] = Call(event.command, None)
                line.before_rewind = None
            case ev.FilesRecorded(began=None):
                line.calls[position] = Call("", event)
                line.before_rewind = None
            case ev.FilesRecorded(began=int(began)) if began in line.calls:
                line.calls[began] = Call(line.calls[began].command, event)
            case ev.JobStarted(by_user=False):
                line.jobs[event.job_id] = (event.command, math.inf)
            case ev.JobEnded() if event.job_id in line.jobs:
                line.jobs[event.job_id] = (line.jobs[event.job_id][0], position)
            case ev.Rewound(failed=False) if event.rewind.redo:
                line = line.before_rewind or line
            case ev.Rewound(failed=False):
                line = _rewound(line, position, event)
    return line


def _rewound(line: Timeline, position: int, event: ev.Rewound) -> Timeline:
    rewind = event.rewind
    return replace(
        line,
        inputs=[each for each in line.inputs if each.position < rewind.to or not rewind.conversation],
        calls={at: call for at, call in line.calls.items() if at < rewind.to or not rewind.files},
        rewinds={**line.rewinds, position: event},
        before_rewind=line,
    )
