"""A draft as it is stored. Pastes are written out in its text; image data is kept beside it."""

from __future__ import annotations

from collections.abc import Callable

import msgspec

from evener_tui.client.draft import Chip, Draft, Paste, Picture
from evener_tui.client.draft_items import (
    Placed,
    assembled,
    files_of,
    indexes_of,
    located,
    occurrences,
    placed_files,
    utf16_length,
)
from evener_tui.protocol.items import FileItem, ImageItem, Mention


class _StoredValue(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    pass


class StoredImage(_StoredValue, frozen=True):
    offset: int
    file: str  # the name that its image is kept under


class DraftRecord(_StoredValue, frozen=True):
    """Offsets are in UTF-16 code units."""

    text: str
    skill_names: tuple[str, ...]
    command_names: tuple[str, ...] = ()
    mentions: tuple[Mention, ...] | None = None
    pastes: tuple[tuple[int, int], ...] = ()  # the start and end of each folded stretch
    attachments: tuple[StoredImage, ...] = ()
    files: tuple[FileItem, ...] = ()  # the first release ignores these, and so reads their chips as text


def to_record(draft: Draft, keep: Callable[[ImageItem], str]) -> DraftRecord:
    atoms = list(located(draft))
    mentions = tuple(Mention(atom.kind, atom.name, at) for at, atom in atoms if isinstance(atom, Chip))
    return DraftRecord(
        draft.expanded(),
        tuple(dict.fromkeys(each.name for each in mentions if each.kind == "skill")),
        tuple(dict.fromkeys(each.name for each in mentions if each.kind == "command")),
        mentions,
        tuple((at, at + utf16_length(atom.text)) for at, atom in atoms if isinstance(atom, Paste)),
        tuple(StoredImage(at, keep(atom.image)) for at, atom in atoms if isinstance(atom, Picture)),
        files_of(draft),
    )


def from_record(record: DraftRecord, fetch: Callable[[str], ImageItem]) -> Draft:
    """A selection is kept only where its whole reference still stands in the text."""
    text, mentions = record.text, record.mentions or ()
    chips = [Chip("command", name) for name in record.command_names]
    chips += [Chip("skill", name) for name in record.skill_names]
    edges = [edge for paste in record.pastes for edge in paste]
    index = indexes_of(
        text, [*edges, *(each.offset for each in mentions), *(each.offset for each in record.attachments)]
    )
    placed: Placed = {index[each.offset]: chip for each in mentions if (chip := Chip(each.kind, each.name)) in chips}
    if record.mentions is None:  # names alone mean that every reference is a chip
        placed = {at: chip for chip in chips for at in occurrences(text, chip)}
    placed |= {index[start]: Paste(text[index[start] : index[end]]) for start, end in record.pastes if start < end}
    placed |= {index[each.offset]: Picture(fetch(each.file)) for each in record.attachments}
    return assembled(text, placed | placed_files(text, record.files))
