"""From what a client asks for to what a rewind would do, and the preview of that. It blocks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from evener_tui.changes.contents import Contents, Pruned
from evener_tui.changes.git_changes import what_stays_in_git
from evener_tui.changes.plan import Planner, Step
from evener_tui.changes.project import Project
from evener_tui.changes.pruning import KEPT_DAYS
from evener_tui.changes.records import load
from evener_tui.changes.versions import Recording, digest_of, is_file, is_folder, name_of
from evener_tui.features.rewind.timeline import Timeline
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.changes import FileFate, RewindPreview
from evener_tui.protocol.items import title_of
from evener_tui.text import counted, listed, one_line

_FORMAT_1 = "Some of these turns are from a release that did not record files, so their files cannot be restored."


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

    @property
    def left(self) -> tuple[ev.LeftFile, ...]:
        fates = (each for each in self.preview.files if each.reason)
        return tuple(
            ev.LeftFile(each.path, each.reason, each.action == "conflict", bool(each.if_added)) for each in fates
        )


@dataclass(frozen=True)
class _Files:
    steps: list[Step]
    fates: tuple[FileFate, ...] = ()
    digest: bytes = b""  # the same whichever unsure changes are added


def recordings_from(
    position: int, line: Timeline, project: Project, contents: Contents, untimed: int
) -> tuple[list[Recording], list[str]]:
    """What the calls from there on changed, in order, and a sentence for each part of that which is not known.

    The journal's first `untimed` events are from format 1.
    """
    recordings, gaps = [], [_FORMAT_1] if position < untimed else []
    for _, recorded in line.calls_from(position):
        if recorded.gap:
            gaps.append(recorded.gap)
        try:
            if recorded.record:
                recordings.append(load(recorded.record, project, contents))
        except Pruned:
            gaps.append(f"The record of {listed(recorded.files)} is gone: records are pruned after {KEPT_DAYS} days.")
    for started in (each for at, each in line.unfinished.items() if at >= position):
        if started.job_id in line.running:
            gaps.append(f"Job {started.job_id} (`{started.command}`) is still running: /jobs stops it.")
        else:
            gaps.append(f"What `{started.command}` changed was not recorded, because the session stopped first.")
    return recordings, list(dict.fromkeys(gaps))


def plan_rewind(
    line: Timeline, wanted: wire.RewindChoice, project: Project, contents: Contents, untimed: int
) -> Planned:
    if wanted.redo:
        return _plan_redo(line, project, contents)
    if not (wanted.files or wanted.conversation):
        raise Problem("A rewind takes back the files, the conversation or both.")
    to, chosen = line.input(wanted.input_id) if wanted.input_id else line.turns_back(wanted.turns)
    inputs = line.inputs_from(to)
    recordings, gaps = recordings_from(to, line, project, contents, untimed)
    if wanted.files:
        files = _plan_files(recordings, wanted, project, contents)
        differing = {name_of(each.path) for each in files.steps if each.left_because or not wanted.conversation}
        stays, remarks = (*what_stays_in_git(recordings), *gaps), tuple(_remarks(to, line, recordings))
    else:
        files, stays, remarks = _Files([]), (), ()
        changes = (change for each in recordings for change in each.changes)
        differing = {name_of(each.path) for each in changes if each.concerns_file and each.may_be_agents}
    if wanted.conversation:  # what the model was told of later rewinds goes with the rest
        differing.update(name for at, each in line.rewinds.items() if at > to for name in each.rewind.differing)

    title = one_line(title_of(chosen.items), 60)
    summary = f"{_what(wanted.files, wanted.conversation)} back to before “{title}”"
    if not chosen.steering:
        summary += f" ({counted(sum(not each.steering for each in inputs), 'turn')})"
    next_turn = next((at for at, each in enumerate(inputs) if at and not each.steering), None)
    again = tuple(each.items for each in inputs[:next_turn]) if wanted.conversation else ()
    preview = RewindPreview(summary, files.fates, stays, again, _digest(to, summary, files), remarks)
    return Planned(to, chosen.input_id, False, wanted.files, wanted.conversation, files.steps, differing, preview)


def _plan_redo(line: Timeline, project: Project, contents: Contents) -> Planned:
    if line.before_rewind is None:
        raise Problem("There is nothing to redo. A rewind can be reversed until the next input.")
    to, rewound = next(reversed(line.rewinds.items()))
    rewind = rewound.rewind
    recordings = [load(rewind.record, project, contents)] if rewind.record else []
    files = _plan_files(recordings, wire.RewindChoice(), project, contents)
    differing = {name_of(each.path) for each in files.steps if each.left_because or not rewind.conversation}
    summary = f"{_what(rewind.files, rewind.conversation)} back to before the last undo or rewind"
    preview = RewindPreview(summary, files.fates, (), (), _digest(to, summary, files))
    return Planned(to, rewind.input_id, True, rewind.files, rewind.conversation, files.steps, differing, preview)


def _plan_files(
    recordings: Sequence[Recording], wanted: wire.RewindChoice, project: Project, contents: Contents
) -> _Files:
    planner, added = Planner(recordings, project, contents), set(wanted.added)
    everything = steps = planner.steps(lambda path: True)
    if planner.unsure and not wanted.add_all:
        steps = planner.steps(lambda path: planner.name_of(path) in added)
    fates = tuple(_fates(steps, everything, planner))
    shown = {each.path for each in fates}
    kept = [step for step in steps.values() if step.acts or planner.name_of(step.path) in shown]
    return _Files(kept, fates, digest_of(msgspec.msgpack.encode((planner.versions_now, list(everything.values())))))


def _digest(to: int, summary: str, files: _Files) -> str:
    return digest_of(repr((to, summary, files.digest)).encode()).decode()


def _what(files: bool, conversation: bool) -> str:
    if files and conversation:
        return "Files and conversation"
    return "Only the files" if files else "Only the conversation"


def _remarks(to: int, line: Timeline, recordings: Sequence[Recording]) -> Iterator[str]:
    """What the user should know, although nothing of the agent's is known to stay."""
    changes = [each for recording in recordings for each in recording.changes]
    agents = {(each.path, each.after) for each in changes if each.may_be_agents}
    foreign = (each for each in changes if each.standing == "foreign" and (each.path, each.after) not in agents)
    others = {each.path: each.reason for each in foreign}
    for reason in dict.fromkeys(others.values()):
        names = [name_of(path) for path, its_reason in others.items() if its_reason == reason]
        yield f"Not the agent's, so left alone: {listed(names)} ({reason})."
    calls = [each.recorded for each in line.calls_from(to)]
    if unwatched := sorted({f"{name}/" for each in calls for name in each.unwatched}):
        yield f"Too large to watch, so a change deep inside is not seen: {listed(unwatched)}."
    if any(each.reaches_further for each in calls):
        yield "What programs did outside the project or over the network is not seen."
    if spans := {f"/{one.name}" for each in line.inputs_from(to) for one in each.expansions if one.ran}:
        yield f"What the shell commands of {listed(sorted(spans))} did is not recorded."
    for job_id, (position, command) in line.jobs.items():
        if position >= to:
            yield f"What job {job_id} (`{one_line(command, 60)}`) did is not recorded."


def _fates(steps: Mapping[bytes, Step], everything: Mapping[bytes, Step], planner: Planner) -> Iterator[FileFate]:
    """A folder that is only made or removed with its files is not listed."""
    for path, step in steps.items():
        fullest, name = everything.get(path, step), planner.name_of(path)
        changes_mode = is_folder(fullest.now) and is_folder(fullest.then) and fullest.acts
        if planner.is_bare_folder(path) and not changes_mode:
            continue
        if step.acts:
            yield FileFate(name, _action(step), by_command=step.by_command)
        if step.then != fullest.then:
            yield FileFate(name, "leave", step.left_because, step.by_command, _action(fullest))
        elif step.left_because:
            cause = fullest if fullest.left_because else step
            yield FileFate(name, "conflict" if cause.is_conflict else "leave", cause.left_because, step.by_command)


def _action(step: Step) -> str:
    if is_folder(step.now) and is_folder(step.then):
        return "restore"
    if not is_file(step.then):
        return "delete"
    return "recreate" if not is_file(step.now) else "merge" if step.merged else "restore"
