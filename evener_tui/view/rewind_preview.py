"""What a rewind would do, in three groups: what goes back, what the user may add, and what stays."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evener_tui.protocol.changes import FileFate, RewindPreview
from evener_tui.text import counted, listed
from evener_tui.view.styled import Line

_ROLES = {"recreate": "added", "delete": "removed", "merge": "accent", "conflict": "error", "leave": "warning"}
_ORDER = ("conflict", "leave", "delete", "merge", "recreate", "restore")  # what the user may not expect comes first
_MARK = "* changed while a command ran: if you saved it at that moment, your edit goes too."
_ROWS_OF_ONE_KIND = 5  # past that, files are counted by folder


class PreviewRow(NamedTuple):
    text: Line
    lead: Line = ()  # the text wraps under its end
    paths: tuple[str, ...] = ()  # of the unsure changes that choosing this row adds
    is_summary: bool = False

    def line(self) -> Line:
        return (*self.lead, *self.text)


def preview_rows(preview: RewindPreview, how_to_add: str, *, in_full: bool = False) -> list[PreviewRow]:
    going = [each for each in preview.files if not each.reason]
    unsure = [each for each in preview.files if each.if_added]
    staying = [each for each in preview.files if each.reason and not each.if_added]
    rows = list(_by_action(going, in_full)) or [
        PreviewRow((("No file goes back." if preview.files else "No file is changed.", ""),))
    ]
    if any(each.by_command for each in going):
        rows.append(PreviewRow(((_MARK, "muted"),)))
    if unsure:
        rows += [
            PreviewRow(()),
            PreviewRow((("May not be the agent's, so left alone.", "bold"), (f" {how_to_add}", "muted"))),
        ]
        for reason, files in _by_reason(unsure).items():
            rows += [PreviewRow(((f"{reason[0].upper()}{reason[1:]}:", "muted"),)), *_by_action(files, in_full)]
    if staying or preview.cannot_undo:
        rows += [PreviewRow(()), PreviewRow((("Cannot be undone:", "bold"),))]
        for reason, files in _by_reason(staying).items():
            rows += [row._replace(text=(*row.text, (f" · {reason}", "muted"))) for row in _by_action(files, in_full)]
        rows += [PreviewRow(((note, ""),), (("- ", ""),)) for note in preview.cannot_undo]
    if preview.remarks:
        rows += [PreviewRow(()), *(PreviewRow(((remark, "muted"),)) for remark in preview.remarks)]
    return rows


def _by_reason(files: Sequence[FileFate]) -> dict[str, list[FileFate]]:
    groups: dict[str, list[FileFate]] = defaultdict(list)
    for each in files:
        groups[each.reason].append(each)
    return groups


def _by_action(files: Sequence[FileFate], in_full: bool) -> Iterator[PreviewRow]:
    for action in _ORDER:
        alike = [each for each in files if (each.if_added or each.action) == action]
        lead = ((f"{action:9}", _ROLES.get(action, "")),)
        for name, group in ((each.path, [each]) for each in alike) if in_full else _by_folder(alike):
            mark = " *" if any(each.by_command and not each.reason for each in group) else ""
            remarks = [counted(len(group), "file")] if group[1:] else []
            remarks += ["keeps your edits"] if action == "merge" else []
            text = ((name + mark, ""), *((f" · {remark}", "muted") for remark in remarks))
            yield PreviewRow(text, lead, tuple(each.path for each in group if each.if_added), is_summary=len(group) > 1)


def _by_folder(files: Sequence[FileFate]) -> list[tuple[str, list[FileFate]]]:
    """As deep as fits in a few rows. If even the top has too many names, the smallest share the last row."""
    depth = max((each.path.count("/") for each in files), default=0)
    while len(groups := _at_depth(files, depth + 1)) > _ROWS_OF_ONE_KIND and depth:
        depth -= 1
    named = [(group[0].path if len(group) == 1 else name, group) for name, group in groups.items()]
    if len(named) <= _ROWS_OF_ONE_KIND:
        return named
    named.sort(key=lambda each: -len(each[1]))
    first, rest = named[: _ROWS_OF_ONE_KIND - 1], named[_ROWS_OF_ONE_KIND - 1 :]
    return [*first, (listed([name for name, _ in rest], 2), [each for _, group in rest for each in group])]


def _at_depth(files: Sequence[FileFate], depth: int) -> dict[str, list[FileFate]]:
    groups: dict[str, list[FileFate]] = defaultdict(list)
    for each in files:
        names = each.path.split("/", depth)
        groups["/".join(names[:depth]) + "/" if names[depth:] else each.path].append(each)
    return groups
