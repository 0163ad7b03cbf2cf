"""The apply_patch tool, which OpenAI's models get in place of edit_file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from evener_tui.lazy_regex import lazy_regex
from evener_tui.tools.files.changes import plan_changes
from evener_tui.tools.files.diffs import unified_diff
from evener_tui.tools.files.disk import missing
from evener_tui.tools.files.drafts import FileChange, FileDraft, in_place_of, require_encodable
from evener_tui.tools.files.hunks import patched
from evener_tui.tools.files.patch_format import Section, parse_patch
from evener_tui.tools.files.places import Place, locate
from evener_tui.tools.tool import Arguments, Call, Plan, Tool, ToolError

_TRAINED_ON_PATCHES = lazy_regex(r"[/.](gpt-(4\.1|[5-9]|\d\d+\b(?!-turbo))|o[3-9]\b|codex)[^/]*$", re.IGNORECASE)


class ApplyPatch(Arguments):
    input: str


def prefers_patches(model: str) -> bool:
    """By the name in PROVIDER/NAME, so also through a gateway."""
    return bool(_TRAINED_ON_PATCHES.search(model))


def _prepare(arguments: ApplyPatch, call: Call) -> Plan:
    sections = parse_patch(arguments.input)
    places = {path: locate(call.workspace, path) for each in sections for path in (each.path, each.move_to) if path}
    distinct = list({place.path: place for place in places.values()}.values())
    return plan_changes(call, distinct, partial(_work_out, call, sections, places))


def _work_out(call: Call, sections: list[Section], places: Mapping[str, Place]) -> tuple[list[FileChange], str]:
    by_file: dict[Path, list[Section]] = {}
    for section in sections:
        by_file.setdefault(places[section.path].path, []).append(section)
    try:
        changes = [change for group in by_file.values() for change in _changes(call, group, places)]
        if len({each.place.path for each in changes}) < len(changes):
            raise ToolError("A file is moved to a path that the patch also changes. Use two patches.")
    except ToolError as error:
        raise ToolError(f"No file was changed. {error}") from None
    return changes, "\n".join(map(_in_words, changes))


def _changes(call: Call, sections: list[Section], places: Mapping[str, Place]) -> list[FileChange]:
    """What the sections about one file come to. Deleting it and adding it again replaces it, as write_file does."""
    place = target = places[sections[0].path]
    draft = FileDraft(call, place, is_whole=any(each.action == "Add" for each in sections))
    text = draft.text
    for section in sections:
        if section.action == "Add":
            content = "".join(f"{line}\n" for hunk in section.hunks for line in hunk.side("+"))
            text = in_place_of(place, draft.text, content)
        elif text is None:
            raise missing(place)
        elif section.action == "Delete":
            text = None
        else:
            require_encodable(place, text, "".join(line for hunk in section.hunks for line in hunk.side("+")))
            text = patched(place.name, text, section.hunks, call.output_limit)
            target = places.get(section.move_to, target)
    if text is not None and target.path == place.path:
        return [draft.changed_to(text)]
    if draft.text is None:
        raise missing(place)
    if any(os.path.islink(place.cwd / os.path.expanduser(each.path)) for each in sections):
        raise ToolError(f"{sections[0].path} is a link to {place.name}. Remove or move a link with shell.")
    return [draft.deleted()] if text is None else _moved(draft, text, target)


def _moved(draft: FileDraft, text: str, target: Place) -> list[FileChange]:
    if os.path.lexists(target.path):
        raise ToolError(f"{target.name} exists, so {draft.place.name} cannot be moved there.")
    if draft.holds_secrets:
        raise ToolError(f"{draft.place.name} holds secrets, which a patch puts in no other file. Move it with shell.")
    changed, deleted = draft.changed_to(text), draft.deleted()
    diff = unified_diff(target.name, None, changed.after)
    return [deleted, replace(changed, place=target, before=None, diff=diff, mode=deleted.mode)]


def _in_words(change: FileChange) -> str:
    if change.before == change.after:
        return f"{change.place.name} already has this content."
    verb = "Created" if change.before is None else "Deleted" if change.after is None else "Edited"
    return f"{verb} {change.place.name}."


APPLY_PATCH = Tool(
    "apply_patch",
    "Edit files with a patch, which applies whole or not at all. Line ends and encoding are kept.\n"
    "*** Begin Patch\n*** Update File: PATH\n*** Move to: PATH (optional)\n@@ a line above, such as def f():\n"
    " context, 3 lines each side\n-old\n+new\n*** Add File: PATH\n+line\n*** Delete File: PATH\n*** End Patch",
    ApplyPatch,
    _prepare,
)
