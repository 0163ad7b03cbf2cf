"""Making a rewind happen. It is journalled before it begins, so one that is cut short is finished or reversed."""

from __future__ import annotations

import os
import stat
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from urllib.parse import quote_from_bytes as quote

from msgspec.structs import replace

from evener_tui.changes.contents import Contents
from evener_tui.changes.project import Project
from evener_tui.changes.records import Records, load
from evener_tui.changes.restore import apply, renames, save_copies
from evener_tui.changes.tree import Tree
from evener_tui.changes.versions import Change, Recording, Version, is_file, name_of, parents_of, same_content
from evener_tui.changes.writers import Writing
from evener_tui.config.folders import copies_folder
from evener_tui.features.rewind.planning import Planned
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.rules.effects import Footprint
from evener_tui.sandbox.workspace import Workspace
from evener_tui.text import counted, listed

_NAMES_TOLD = 50


def secure(planned: Planned, rewind_id: str, project: Project, records: Records, contents: Contents) -> ev.Rewind:
    """Saves every byte that the rewind will replace, and all that it needs. The project is not touched yet."""
    changes = [Change(each.path, each.now, each.then, in_place=each.in_place) for each in planned.steps if each.acts]
    changes += _missing_folders(changes, project)
    renamed = {path for target, source in renames(changes).items() for path in (target, source.path)}
    rewritten = [each for each in changes if each.path not in renamed and not same_content(each.before, each.after)]
    replaced = [(each.path, each.before) for each in rewritten]
    earlier = [(step.path, each) for step in planned.steps if step.left_because for each in step.earlier]
    folder = copies_folder(records.session_id) / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    try:
        _store_what_is_there([each for each in changes if each.path not in renamed], changes, project, contents)
        save_copies(folder / "replaced", replaced, contents)
        save_copies(folder / "unmerged", [each for each in earlier if contents.has(each[1].digest)], contents)
    except OSError as error:
        raise Problem(
            f"Nothing was rewound: the files could not be saved in {folder} first ({error.strerror})."
        ) from None
    record = None
    if changes:
        record = ev.Record(contents.keep(records.session_id, Recording(changes), forever=True), project.depth)
    return ev.Rewind(
        rewind_id,
        planned.to,
        planned.input_id,
        planned.files,
        planned.conversation,
        planned.redo,
        planned.preview.summary,
        record,
        planned.left,
        tuple(sorted(planned.differing)),
        str(folder),
        planned.preview.cannot_undo,
    )


def _missing_folders(changes: list[Change], project: Project) -> list[Change]:
    """Those that are made on the way are changes too, so that a redo removes them."""
    needed = {each.path.rpartition(b"/")[0] for each in changes if not each.before}
    needed |= {folder for path in needed for folder in parents_of(path)}
    missing = (path for path in needed - {each.path for each in changes} if not os.path.lexists(project.absolute(path)))
    return [Change(path, None, Version(stat.S_IFDIR | 0o755)) for path in missing]


def _store_what_is_there(needing: list[Change], changes: list[Change], project: Project, contents: Contents) -> None:
    """All that `needing` replaces or writes is in the store after this. What it lacks is in one of the files."""
    edits = (each for each in needing if not same_content(each.before, each.after))
    wanted = {version.digest for each in edits for version in (each.before, each.after) if version and is_file(version)}
    with closing(Tree(project)) as tree:
        for change in changes:
            if change.before and change.before.digest in wanted and not contents.has(change.before.digest):
                contents.put(tree.read(change.path).data)
    if not all(map(contents.has, wanted)):
        raise Problem("Nothing was rewound: a file has changed just now. Try again.")


def carry_out(rewind: ev.Rewind, workspace: Workspace, records: Records) -> list[ev.Event]:
    """Returns the events that end it. If it raises, the rewind is still open, and this can be called again."""
    project = Project(workspace)
    with records.opened() as contents:
        changes = load(rewind.record, project, contents).changes if rewind.record else []
        footprint = Footprint(frozenset(project.absolute(each.path) for each in changes))
        try:
            with closing(Writing(records.session_id, project.root, footprint, label="an undo", is_exact=True)):
                skipped = apply(changes, project, contents)
            late_ones = (each for each in changes if each.path in skipped and each.after)
            unwritten = [
                (each.path, each.after) for each in late_ones if each.after and contents.has(each.after.digest)
            ]
            save_copies(Path(rewind.copies, "unmerged"), unwritten, contents)
        except (OSError, Problem) as error:
            cause = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
            try:
                apply([each.reversed() for each in changes], project, contents)
            except (OSError, Problem):
                raise Problem(
                    f"A rewind could be neither finished nor reversed: {cause}. Fix that, then resume the session. "
                    f"The files that it replaced are in {copies_folder(records.session_id)}."
                ) from None
            return [ev.Rewound(rewind, f"Nothing was rewound: {cause}. Every file is as it was.", failed=True)]
    if not os.path.isdir(rewind.copies):
        rewind = replace(rewind, copies="")
    files = [each for each in changes if each.concerns_file]
    late = [ev.LeftFile(name_of(each.path), skipped[each.path], True) for each in files if each.path in skipped]
    done = [each for each in files if each.path not in skipped]
    left = (*rewind.left, *late)
    uris = tuple(f"file://{quote(project.absolute(each.path))}" for each in done if is_file(each.after))
    rewound = ev.Rewound(rewind, _message(rewind, done, left), left, uris)
    return [rewound, *_for_the_model(rewind, sorted({*rewind.differing, *(each.path for each in late)}))]


def _message(rewind: ev.Rewind, done: list[Change], left: tuple[ev.LeftFile, ...]) -> str:
    counts = Counter("restored" if is_file(each.after) else "deleted" for each in done)
    sentences = [f"{rewind.summary}."]
    if counts:
        sentences.append(", ".join(f"{counted(number, 'file')} {how}" for how, number in counts.items()) + ".")
    if conflicts := [each.path for each in left if each.conflict]:
        sentences.append(f"Left alone because of a conflict: {listed(conflicts)}.")
    if unsure := [each.path for each in left if each.unsure]:
        sentences.append(f"Left alone, as it may not be the agent's work: {listed(unsure)}.")
    if others := [each.path for each in left if not (each.conflict or each.unsure)]:
        sentences.append(f"Not restored: {listed(others)}.")
    return " ".join([*sentences, *rewind.stays])


def _for_the_model(rewind: ev.Rewind, differing: list[str]) -> list[ev.Event]:
    if rewind.conversation and rewind.files:
        what = "The user rewound the session, but not every file is as it was at this point."
    elif rewind.conversation:
        what = "The user took back the conversation that followed this point, but not what it did to the files."
    else:
        what = f"The user {'put back' if rewind.redo else 'took back'} changes to the files, but kept the conversation."
    if not differing and (rewind.redo or rewind.files):
        return []
    names = f" Read these again before you rely on them: {listed(differing, _NAMES_TOLD)}." if differing else ""
    return [ev.ContextAdded("notice", f"[{what}{names}]")]
