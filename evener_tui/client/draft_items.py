"""A draft as input items, and back. UTF-16 offsets exist only here."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from evener_tui.client.draft import JOINS_AFTER, JOINS_BEFORE, Atom, Chip, Draft, FileChip, Picture, Reference
from evener_tui.protocol.items import (
    CommandItem,
    FileItem,
    ImageItem,
    Items,
    Mention,
    SkillItem,
    TextItem,
    selected,
    text_of,
)

Placed = dict[int, Atom]  # by the index at which the atom's text starts


def utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


def indexes_of(text: str, offsets: Iterable[int]) -> dict[int, int]:
    """The index in `text` of each UTF-16 offset."""
    encoded = text.encode("utf-16-le")
    indexes, index, last = {}, 0, 0
    for offset in sorted(set(offsets)):
        index += len(encoded[2 * last : 2 * offset].decode("utf-16-le", "surrogatepass"))
        indexes[offset], last = index, offset
    return indexes


def located(draft: Draft) -> Iterator[tuple[int, Atom]]:
    """Each atom, with its UTF-16 offset in the expanded text."""
    offset = 0
    for run in draft.runs():
        if not isinstance(run, str):
            yield offset, run
        offset += utf16_length(run if isinstance(run, str) else run.text)


def files_of(draft: Draft) -> tuple[FileItem, ...]:
    """Each attached file once, with the offsets of its chips."""
    offsets: dict[FileItem, list[int]] = {}
    for at, atom in located(draft):
        if isinstance(atom, FileChip):
            offsets.setdefault(atom.file, []).append(at)
    return tuple(replace(file, offsets=tuple(places)) for file, places in offsets.items())


def file_chip(file: FileItem) -> FileChip:
    return FileChip(replace(file, offsets=()))


def placed_files(text: str, files: Iterable[FileItem]) -> Placed:
    chips = {offset: file_chip(file) for file in files for offset in file.offsets}
    return {index: chips[offset] for offset, index in indexes_of(text, chips).items()} if chips else {}


def to_items(draft: Draft) -> Items:
    """The text, then the images, then the files, then each selection once."""
    mentions = tuple(Mention(atom.kind, atom.name, at) for at, atom in located(draft) if isinstance(atom, Chip))
    images = (atom.image for atom in draft.atoms if isinstance(atom, Picture))
    selections = ((SkillItem if each.kind == "skill" else CommandItem)(each.name) for each in mentions)
    return (TextItem(draft.expanded(), mentions), *images, *files_of(draft), *dict.fromkeys(selections))


def stands_at(text: str, index: int, atom: Atom) -> bool:
    """Whether the atom's whole text is there and, for a chip, is not part of a longer name or a path."""
    if not text.startswith(atom.text, index):
        return False
    joined = JOINS_AFTER.match(text, index + len(atom.text)) or (index and JOINS_BEFORE.match(text, index - 1))
    return not (isinstance(atom, Reference) and joined)


def occurrences(text: str, atom: Atom) -> list[int]:
    found, index = [], text.find(atom.text)
    while index >= 0:
        if stands_at(text, index, atom):
            found.append(index)
        index = text.find(atom.text, index + len(atom.text))
    return found


def assembled(text: str, placed: Placed) -> Draft:
    """`text`, with each atom that really stands at its index in place of its text."""
    runs: list[str | Atom] = []
    end = 0
    for index, atom in sorted(placed.items(), key=lambda pair: pair[0]):
        if index >= end and stands_at(text, index, atom):
            runs += [text[end:index], atom]
            end = index + len(atom.text)
    return Draft.of([*runs, text[end:]])


def from_items(items: Items) -> Draft:
    """An input, ready to edit. Whatever it carries is visible; a mention alone selects nothing."""
    text = text_of(items)
    chips = [Chip("skill", name) for name in selected(items, SkillItem)]
    chips += [Chip("command", name) for name in selected(items, CommandItem)]
    pictures = [Picture(item) for item in items if isinstance(item, ImageItem)]
    files = [item for item in items if isinstance(item, FileItem)]
    if not (chips or pictures or files):
        return Draft.of([text])
    mentions = list(_mentions(items))
    indexes = indexes_of(text, (offset for offset, _ in mentions))
    placed: Placed = {indexes[offset]: chip for offset, chip in mentions if chip in chips}
    for chip in [] if mentions else chips:
        # With no locations, only a reference that can mean nothing else becomes the chip.
        found = occurrences(text, chip)
        if found and (len(found) == 1 or found[0] == 0) and sum(each.name == chip.name for each in chips) == 1:
            placed[found[0]] = chip
    placed |= placed_files(text, files)
    for picture in pictures:
        placed |= dict.fromkeys([at for at in occurrences(text, picture) if at not in placed][:1], picture)
    draft = assembled(text, placed)
    carried: list[Atom] = [*pictures, *map(file_chip, files), *chips]
    for atom in carried:
        if atom not in draft.atoms:
            draft += Draft.of([" " if re.match(r"\S", draft.text[-1:]) else "", atom])
    return draft


def _mentions(items: Items) -> Iterator[tuple[int, Chip]]:
    start = 0
    for item in items:
        if isinstance(item, TextItem):
            yield from ((start + each.offset, Chip(each.kind, each.name)) for each in item.mentions)
            start += utf16_length(item.text) + 1
