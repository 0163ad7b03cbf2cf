"""What was done, in order: from the calls that matched a rule, and undo's records of what commands changed."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace

from evener_tui.changes.ignoring import Ignoring
from evener_tui.changes.project import Project
from evener_tui.changes.records import load
from evener_tui.changes.versions import Change
from evener_tui.extensions.skills.checks_file import CODE_EDIT
from evener_tui.features.checks.judging import Deed
from evener_tui.features.checks.matching import Matcher
from evener_tui.features.checks.record import CheckRecord
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.checks import CallOutcome, MatchedPart
from evener_tui.session.runtime import Runtime

Calls = Sequence[tuple[int, ev.CallMatched | ev.FilesRecorded]]


def deeds_in(session: Runtime, record: CheckRecord, calls: Calls, delegate: str) -> list[Deed]:
    """All of them in order, or only one delegate's. Blocks."""
    workspace = session.workspace
    matcher = Matcher(record.rules, workspace.cwd, workspace.project)
    latest = {each.id: (at, each) for at, each in calls if isinstance(each, ev.CallMatched)}
    recorded = [(at, each) for at, each in calls if isinstance(each, ev.FilesRecorded)]
    scratch = _scratch_files(session, sorted([*latest.values(), *recorded], key=lambda each: each[0]))
    deeds: list[Deed] = []
    by_recording = {}
    for at, call in latest.values():
        if (ended := record.job_endings.get(call.job_id)) and ended.parts:
            call = replace(call, parts=matcher.of_parts(ended.parts))
        by_recording.update(dict.fromkeys(call.recordings, (at, call)))
        if not delegate or delegate in call.delegates:
            deeds += _of_call(at, call, scratch)
    changed = [(at, name) for at, each in recorded for name in _names(session, each)]
    edits = {name: matcher.of_edit(workspace.project / name) for name in {name for _, name in changed}}
    ignored = _ignored(session, [name for name, rules in edits.items() if rules])
    for began, name in changed:
        if edits[name] and name not in ignored:
            label = f"`{record.commands.get(began, 'a command')}` changed {name}"
            at, maker = by_recording.get(began, (began, None))
            matches: Mapping[str, CallOutcome] = dict.fromkeys(edits[name], "passed")
            for step, part in _makers(maker, name):
                own = _less_code_edit(matches) if part.changes == "layout" or name in scratch else matches
                deeds.append(Deed((at, step), label, own, {} if part.changes == "targets" else part.matches))
    return sorted(deeds, key=lambda each: each.position)


def _of_call(at: int, call: ev.CallMatched, scratch: set[str]) -> Iterator[Deed]:
    """What matches the call but none of its parts, such as a read, comes first. What was not reached comes last."""
    if not call.parts:
        is_scratch = call.written and scratch.issuperset(call.written)
        yield Deed((at, 0), call.label, _less_code_edit(call.matches) if is_scratch else call.matches)
        return
    yield from (Deed((at, step), call.label, each.matches) for step, each in enumerate(call.parts) if each.matches)
    for rule, outcome in call.matches.items():
        if not any(rule in each.matches for each in call.parts):
            yield Deed((at, len(call.parts) if outcome == "tried" else -1), call.label, {rule: outcome})


def _makers(call: ev.CallMatched | None, name: str) -> list[tuple[int, MatchedPart]]:
    """The parts that name the file as a target, else the first that may have changed it, else a formatter."""
    if not (call and call.parts):
        return [(-1, MatchedPart(call.matches if call else {}, changes="anything"))]
    parts, names = list(enumerate(call.parts)), name.split("/")
    named = [(at, part) for at, part in parts if any(fnmatchcase(a, b) for a in names for b in part.targets)]
    others = [(at, part) for kind in ("anything", "layout") for at, part in parts if part.changes == kind]
    return named or others[:1] or [(-1, MatchedPart({}))]


def _less_code_edit(matches: Mapping[str, CallOutcome]) -> Mapping[str, CallOutcome]:
    return {rule: outcome for rule, outcome in matches.items() if rule != CODE_EDIT}


def _scratch_files(session: Runtime, calls: Calls) -> set[str]:
    """Those that were made and then removed. `calls` are in order."""
    changers = defaultdict(list)
    for _, each in calls:
        for name in each.written if isinstance(each, ev.CallMatched) else each.files:
            changers[name].append(each)
    return {
        name
        for name, (first, *later) in changers.items()
        if later and not os.path.lexists(session.workspace.project / name) and _made(session, first, name)
    }


def _made(session: Runtime, call: ev.CallMatched | ev.FilesRecorded, name: str) -> bool:
    if isinstance(call, ev.CallMatched):
        return call.written[name]
    return any(os.fsdecode(each.path) == name and each.before is None for each in _changes(session, call))


def _names(session: Runtime, recorded: ev.FilesRecorded) -> Sequence[str]:
    """The event has only the first of them."""
    changes = _changes(session, recorded) if recorded.count > len(recorded.files) else []
    return [os.fsdecode(each.path) for each in changes] or recorded.files


def _changes(session: Runtime, recorded: ev.FilesRecorded) -> list[Change]:
    try:
        with session.recorder.records.opened() as contents:
            changes = load(recorded.record, Project(session.workspace), contents).changes if recorded.record else []
    except (OSError, Problem):  # it has been pruned
        return []
    return [each for each in changes if each.concerns_file and each.may_be_agents]


def _ignored(session: Runtime, names: list[str]) -> set[str]:
    inside = [os.fsencode(name) for name in names if not os.path.isabs(name)]
    if not inside:
        return set()
    project = Project(session.workspace)
    return set(map(os.fsdecode, Ignoring(project.git, project.root).among(inside)))
