"""Making a rewind happen. It is journalled before it begins, so one that is cut short is finished or reversed."""

from __future__ import annotations

import os
import time
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from evener_tui.changes.contents import Contents
from evener_tui.changes.restore import apply, save_copies
from evener_tui.changes.tree import Tree
from evener_tui.changes.versions import Change, is_file, name_of
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.sandbox.policy import real
from evener_tui.sandbox.workspace import Workspace
from evener_tui.session.rewind.planning import Planned
from evener_tui.session.rewind.records import Records, copies_folder, depth_of, load
from evener_tui.text import counted, listed

_NAMES_TOLD = 50


def secure(planned: Planned, rewind_id: str, workspace: Workspace, records: Records, contents: Contents) -> ev.Rewind:
    """Saves every byte that the rewind will replace, and all that it needs. The project is not touched yet."""
    changes = [Change(each.path, each.now, each.then) for each in planned.steps if each.now != each.then]
    replaced = [(each.path, each.before) for each in changes]
    earlier = [(step.path, each) for step in planned.steps if step.left_because for each in step.earlier]
    folder = copies_folder(records.session_id) / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    try:
        save_copies(folder / "replaced", replaced, contents)
        save_copies(folder / "unmerged", [each for each in earlier if contents.has(each[1].digest)], contents)
    except OSError as error:
        raise Problem(
            f"Nothing was rewound: the files could not be saved in {folder} first ({error.strerror})."
        ) from None
    record = (
        ev.Record(contents.keep(records.session_id, changes, forever=True), depth_of(workspace)) if changes else None
    )
    return ev.Rewind(
        rewind_id,
        planned.to,
        planned.input_id,
        planned.files,
        planned.conversation,
        planned.redo,
        planned.preview.summary,
        record,
        tuple(
            ev.LeftFile(each.path, each.reason, each.action == "conflict")
            for each in planned.preview.files
            if each.reason
        ),
        tuple(sorted(planned.differing)),
        str(folder),
    )


def carry_out(rewind: ev.Rewind, workspace: Workspace, records: Records) -> list[ev.Event]:
    """Returns the events that end it. If it raises, the rewind is still open, and this can be called again."""
    tree = Tree(real(workspace.project))
    with records.opened() as contents:
        changes = load(rewind.record, workspace, contents) if rewind.record else []
        try:
            skipped = apply(changes, tree, contents)
            unwritten = [(each.path, each.after) for each in changes if each.path in skipped]
            save_copies(Path(rewind.copies, "unmerged"), unwritten, contents)
        except (OSError, Problem) as error:
            cause = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
            try:
                apply([each.reversed() for each in changes], tree, contents)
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
    uris = tuple(Path(tree.root, os.fsdecode(each.path)).as_uri() for each in done if is_file(each.after))
    rewound = ev.Rewound(rewind, _message(rewind, done, left), left, uris)
    return [rewound, *_for_the_model(rewind, sorted({*rewind.differing, *(each.path for each in late)}))]


def _message(rewind: ev.Rewind, done: list[Change], left: tuple[ev.LeftFile, ...]) -> str:
    counts = Counter("restored" if is_file(each.after) else "deleted" for each in done)
    sentences = [f"{rewind.summary}."]
    if counts:
        sentences.append(", ".join(f"{counted(number, 'file')} {how}" for how, number in counts.items()) + ".")
    if conflicts := [each.path for each in left if each.conflict]:
        sentences.append(f"Left alone because of a conflict: {listed(conflicts)}.")
    if others := [each.path for each in left if not each.conflict]:
        sentences.append(f"Not restored: {listed(others)}.")
    return " ".join(sentences)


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
