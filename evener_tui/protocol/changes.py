"""What a session tells its clients about the files that it changed, and about taking them back."""

from __future__ import annotations

from evener_tui.protocol.events import LeftFile
from evener_tui.protocol.items import Items
from evener_tui.protocol.reports import Report


class RewindPoint(Report, frozen=True):
    """An input that is part of the conversation now."""

    input_id: str
    title: str
    steering: bool
    files: int  # that were changed between it and the next


class RewindPoints(Report, frozen=True):
    points: tuple[RewindPoint, ...]  # the oldest first


class FileFate(Report, frozen=True):
    path: str  # from the project's root
    action: str  # restore, merge, recreate, delete, conflict or leave
    reason: str = ""  # for the last two
    by_command: bool = False  # it changed while a command ran, which may have been the user's doing
    if_added: str = ""  # for an unsure change, which is left unless the user adds it: the action then


class RewindPreview(Report, frozen=True):
    summary: str
    files: tuple[FileFate, ...]
    cannot_undo: tuple[str, ...]
    inputs: tuple[Items, ...]  # that the user may want to send again: the chosen one, and those that steered its turn
    digest: str  # for `thread/rewind/start`, which then does this, with any unsure changes that are added, or nothing
    remarks: tuple[str, ...] = ()  # on what was not watched, or is someone else's


class RewindOutcome(Report, frozen=True):
    message: str
    left: tuple[LeftFile, ...]
    copies: str  # the folder with what it replaced or could not merge, if anything
    stays: tuple[str, ...] = ()  # as the preview's `cannot_undo`


class FileDiff(Report, frozen=True):
    path: str
    diff: str = ""  # its hunks
    remark: str = ""  # what hunks do not show: "created", "binary", or why there are none


class Diffs(Report, frozen=True):
    files: tuple[FileDiff, ...]
    gaps: tuple[str, ...]  # what was not recorded
