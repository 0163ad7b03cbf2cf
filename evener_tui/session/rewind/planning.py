"""From what a client asks for to what a rewind would do, and the preview of that. It blocks."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evener_tui.changes.contents import Contents, Pruned
from evener_tui.changes.plan import Step, by_path, plan_restore
from evener_tui.changes.pruning import KEPT_DAYS
from evener_tui.changes.versions import Change, is_file, name_of
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.changes import FileFate, RewindPreview
from evener_tui.protocol.instructions import digest_of
from evener_tui.sandbox.workspace import Workspace
from evener_tui.session.rewind.records import load, project_of
from evener_tui.session.rewind.timeline import Call, Timeline
from evener_tui.session.store.store import title_of
from evener_tui.text import counted, listed, one_line

_UNSEEN = "ignored files, commits or anything outside the project"
FORMAT_1 = "Some of these turns are from a release that did not record files, so their files cannot be restored."


@dataclass(frozen=True)
class Planned:
    to: int
    input_id: str
    redo: bool
    files: bool
    conversation: bool
    steps: list[Step]
    differing: set[str]  # the files that will not be as the conversation has them
    preview: RewindPreview


def recorded_changes(calls: Sequence[Call], workspace: Workspace, contents: Contents) -> tuple[list[Change], list[str]]:
    """What these calls changed, in order, and a sentence for each part of that which is not known."""
    changes: list[Change] = []
    gaps = []
    for command, recorded in calls:
        if recorded is None:
            gaps.append(f"What `{command}` changed was not recorded, because the session stopped first.")
            continue
        gaps += [recorded.gap] * bool(recorded.gap)
        try:
            changes += load(recorded.record, workspace, contents) if recorded.record else []
        except Pruned:
            gaps.append(f"The record of {listed(recorded.files)} is gone: records are pruned after {KEPT_DAYS} days.")
    return changes, list(dict.fromkeys(gaps))


def plan_rewind(
    line: Timeline, wanted: wire.RewindChoice, workspace: Workspace, contents: Contents, untimed: int
) -> Planned:
    """The journal's first `untimed` events are from format 1."""
    if wanted.redo:
        return _plan_redo(line, workspace, contents)
    if not (wanted.files or wanted.conversation):
        raise Problem("A rewind takes back the files, the conversation or both.")
    to, chosen = line.input(wanted.input_id) if wanted.input_id else line.turns_back(wanted.turns)
    calls, inputs = line.calls_from(to), line.inputs_from(to)
    changes, gaps = recorded_changes(calls, workspace, contents)
    steps = plan_restore(changes, project_of(workspace), contents) if wanted.files else []
    differing = {name_of(each.path) for each in steps if each.left_because or not wanted.conversation}
    if not wanted.files:
        differing = {name_of(path) for path, chain in by_path(changes).items() if chain[-1].concerns_file}
    if wanted.conversation:  # what the model was told of later rewinds goes with the rest
        differing.update(name for at, each in line.rewinds.items() if at > to for name in each.rewind.differing)

    what = _what(wanted.files, wanted.conversation)
    turns = counted(sum(not each.steering for each in inputs), "turn")
    summary = f"{what} back to before “{one_line(title_of(chosen.items), 60)}”" + f" ({turns})" * (not chosen.steering)
    notes = (
        [*[FORMAT_1] * (to < untimed), *gaps, *_out_of_reach(calls, inputs), *_by_jobs(line, to)]
        if wanted.files
        else []
    )
    next_turn = next((at for at, each in enumerate(inputs) if at and not each.steering), None)
    again = tuple(each.items for each in inputs[:next_turn]) if wanted.conversation else ()
    preview = RewindPreview(summary, _fates(steps), tuple(notes), again, digest_of(repr((to, summary, steps))))
    return Planned(to, chosen.input_id, False, wanted.files, wanted.conversation, steps, differing, preview)


def _plan_redo(line: Timeline, workspace: Workspace, contents: Contents) -> Planned:
    if line.before_rewind is None:
        raise Problem("There is nothing to redo. A rewind can be reversed until the next input.")
    to, rewound = next(reversed(line.rewinds.items()))
    rewind = rewound.rewind
    changes = load(rewind.record, workspace, contents) if rewind.record else []
    steps = plan_restore(changes, project_of(workspace), contents)
    differing = {name_of(each.path) for each in steps if each.left_because or not rewind.conversation}
    summary = f"{_what(rewind.files, rewind.conversation)} back to before the last undo or rewind"
    preview = RewindPreview(summary, _fates(steps), (), (), digest_of(repr((to, summary, steps))))
    return Planned(to, rewind.input_id, True, rewind.files, rewind.conversation, steps, differing, preview)


def _what(files: bool, conversation: bool) -> str:
    return (
        "Files and conversation" if files and conversation else "Only the files" if files else "Only the conversation"
    )


def _out_of_reach(calls: Sequence[Call], inputs: Sequence[ev.InputAdmitted]) -> Iterator[str]:
    if commands := [f"`{each.command}`" for each in calls if each.command]:
        yield f"Any change to {_UNSEEN} made by {listed(list(dict.fromkeys(commands)))}."
    if spans := {f"/{expansion.name}" for each in inputs for expansion in each.expansions if expansion.ran}:
        yield f"What the shell commands of {listed(sorted(spans))} did."


def _by_jobs(line: Timeline, to: int) -> Iterator[str]:
    for job_id, (command, ended) in line.jobs.items():
        if ended > to:
            still = " It is still running: /jobs stops it." * math.isinf(ended)
            yield f"What job {job_id} (`{one_line(command, 60)}`) did in the background.{still}"


def _fates(steps: Sequence[Step]) -> tuple[FileFate, ...]:
    shown = (each for each in steps if each.left_because or is_file(each.now) or is_file(each.then))
    return tuple(FileFate(name_of(each.path), _action(each), each.left_because, each.by_command) for each in shown)


def _action(step: Step) -> str:
    if step.left_because:
        return "conflict" if step.is_conflict else "leave"
    if not is_file(step.then):
        return "delete"
    return "recreate" if not is_file(step.now) else "merge" if step.merged else "restore"
