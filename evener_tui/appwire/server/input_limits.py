"""The limits on an input, held before anything is written."""

from __future__ import annotations

import binascii

import msgspec

from evener_tui.protocol.images import IMAGE_LIMIT, media_type_of
from evener_tui.protocol.items import CommandItem, FileItem, ImageItem, Items, SkillItem, TextItem, text_of
from evener_tui.protocol.limits import DRAFT_LIMIT
from evener_tui.protocol.methods import INVALID_PARAMS, MESSAGE_LIMIT, WireError

_ENVELOPE = 1 << 20
_SELECTION_LIMIT = 1000
_NAME_LIMIT = 1000  # far past any real name; a failure would repeat it in several events


def is_blank(items: Items) -> bool:
    return all(isinstance(item, TextItem) and not item.text.strip() for item in items)


def check_input(items: Items) -> None:
    if problem := _problem(items):
        raise WireError(INVALID_PARAMS, problem)


def _problem(items: Items) -> str:
    try:
        msgspec.json.encode(items)
    except UnicodeEncodeError:
        return "The input is not in the UTF-8 encoding. Convert it, and send it again."
    names = [item.name for item in items if isinstance(item, SkillItem | CommandItem)]
    files = [item for item in items if isinstance(item, FileItem)]
    if len(names) + len(files) > _SELECTION_LIMIT:
        return f"The input is over the limit of {_SELECTION_LIMIT:,} selections. Send fewer."
    if any(len(name) > _NAME_LIMIT for name in names):
        return f"A selection's name is over the limit of {_NAME_LIMIT:,} characters. Give its name in the catalog."
    size = len(text_of(items).encode())
    if size > DRAFT_LIMIT:
        return f"The text is over the limit of {DRAFT_LIMIT >> 20} MiB. Put it in a file, and name the file."
    size += sum(len((file.content or "").encode()) for file in files)
    if size > 2 * DRAFT_LIMIT:
        return f"With its attached text the input is over the limit of {2 * DRAFT_LIMIT >> 20} MiB. Send less."
    for image in (item for item in items if isinstance(item, ImageItem)):
        size += len(image.data)
        if size > MESSAGE_LIMIT - _ENVELOPE:
            return f"Together the images are over the limit of {MESSAGE_LIMIT >> 20} MiB for a message. Send fewer."
        try:
            data = binascii.a2b_base64(image.data, strict_mode=True)
        except ValueError:
            return "An image's `data` is not base64."
        if len(data) > IMAGE_LIMIT:
            return f"An image is over the limit of {IMAGE_LIMIT >> 20} MiB. Shrink it."
        if media_type_of(data) != image.media_type:
            return f"An image's `data` is not {image.media_type}."
    return ""
