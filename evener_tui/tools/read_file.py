"""The read_file tool."""

from __future__ import annotations

import base64
import io
import os
import threading
from functools import partial
from typing import Annotated, BinaryIO

from msgspec import Meta
from msgspec.structs import replace

from evener_tui.config.secrets import find_secrets_in, hide
from evener_tui.protocol.images import IMAGE_LIMIT, media_type_of
from evener_tui.protocol.messages import Image
from evener_tui.protocol.results import Result
from evener_tui.text import counted
from evener_tui.tools.files.access import reading
from evener_tui.tools.files.disk import EDIT_LIMIT, SNIFF_SIZE, digest, explained, is_binary, line_count, open_regular
from evener_tui.tools.files.places import Place, locate
from evener_tui.tools.files.threads import in_thread
from evener_tui.tools.page import OutputPage
from evener_tui.tools.tool import Arguments, Call, Plan, Tool, ToolError

_CHUNK = 1 << 20


class ReadFile(Arguments):
    file_path: Annotated[str, Meta(description="Absolute, or relative to the working directory.")]
    offset: Annotated[int, Meta(ge=0, description="The first line to show, counting from 1.")] = 1
    limit: Annotated[int, Meta(ge=1, description="The most lines to show.")] = 2000


def _prepare(arguments: ReadFile, call: Call) -> Plan:
    place = locate(call.workspace, arguments.file_path)
    return Plan((reading(call.workspace, place),), partial(in_thread, partial(_read, arguments, call, place)))


def _read(arguments: ReadFile, call: Call, place: Place, abandoned: threading.Event) -> Result:
    with explained(place, "read"), open_regular(place.path) as file:
        size = os.fstat(file.fileno()).st_size
        start = file.read(SNIFF_SIZE)
        file.seek(0)
        if media_type := media_type_of(start):
            return _image(place, media_type, file.read(IMAGE_LIMIT + 1))
        if is_binary(start):
            raise ToolError(
                f"{place.name} is binary or UTF-16 ({counted(size, 'byte')}). "
                "Inspect or convert it with shell: file, xxd, iconv, pdftotext."
            )
        find_secrets_in(place.path)
        if size > EDIT_LIMIT:
            return _page(arguments, place, file, None, call.output_limit, abandoned)
        data = file.read(EDIT_LIMIT)
    result = Result(f"[{place.name} is empty.]", brief="empty")
    if data:
        result = _page(arguments, place, io.BytesIO(data), line_count(data), call.output_limit, abandoned)
    return replace(result, seen={place.path.as_uri(): digest(data)})


def _image(place: Place, media_type: str, data: bytes) -> Result:
    if len(data) > IMAGE_LIMIT:
        raise ToolError(f"{place.name} is over the limit of {IMAGE_LIMIT >> 20} MiB for an image. Shrink it.")
    image = Image(media_type, base64.b64encode(data).decode(), place.name)
    return Result(f"{place.name}: {media_type}, {counted(len(data), 'byte')}.", brief="image", images=(image,))


def _page(
    arguments: ReadFile, place: Place, file: BinaryIO, total: int | None, limit: int, abandoned: threading.Event
) -> Result:
    """`total` is the number of lines, unless the file is too large to count them."""
    first = max(1, arguments.offset)
    passed = _skip_lines(file, first - 1, abandoned)
    page, notes = OutputPage(limit), []
    lines, is_unfinished = _next_lines(file, page.room, at_start=first == 1)
    if not lines:
        raise ToolError(f"offset {first} is past the end: {place.name} has {counted(passed, 'line')}.")
    for number, line in enumerate(lines[: min(arguments.limit, len(lines) - is_unfinished)], first):
        page.add(f"{number}\t{line}")
    shown_whole = len(page.lines)
    if not shown_whole:  # no other page would hold it either
        page.lines.append(f"{first}\t{lines[0]}".encode()[: page.room - 1].decode(errors="ignore"))
        notes.append(f"Line {first} is cut. See the rest with shell: sed -n {first}p, then cut -b.")
        _skip_lines(file, is_unfinished, abandoned)
    following = first + len(page.lines)
    if any("\ufffd" in line for line in page.lines):
        notes.append("\ufffd may stand for bytes that are not UTF-8.")
    if len(lines) > len(page.lines) or file.read(1):
        whole = total or f"a file of {file.seek(0, os.SEEK_END):,} bytes"
        notes.append(f"Lines {first}-{following - 1} of {whole}. Continue with offset {following}.")
    unread = tuple((a, b) for a, b in ((1, first - 1), (first + shown_whole, total or 0)) if a <= b)
    return Result(page.text(*notes), brief=counted(len(page.lines), "line"), unread=unread)


def _next_lines(file: BinaryIO, room: int, *, at_start: bool) -> tuple[list[str], bool]:
    """Enough lines to fill `room`, with their secrets hidden, and whether the last of them goes on."""
    data = file.read(room)
    rest = b"" if data.endswith(b"\n") else file.readline(_CHUNK)
    text = hide((data + rest).decode("utf-8-sig" if at_start else "utf-8", errors="replace"))
    lines = [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if data else []
    return lines, len(rest) == _CHUNK and not rest.endswith(b"\n")


def _skip_lines(file: BinaryIO, count: int, abandoned: threading.Event) -> int:
    """Moves past `count` lines, however long they are, and says how many there were."""
    passed, unfinished = 0, False
    while passed < count and not abandoned.is_set() and (chunk := file.read(_CHUNK)):
        ends = chunk.count(b"\n")
        if passed + ends >= count:
            file.seek(-len(chunk.split(b"\n", count - passed)[-1]), os.SEEK_CUR)
            return count
        passed, unfinished = passed + ends, not chunk.endswith(b"\n")
    return passed + unfinished


READ_FILE = Tool(
    "read_file",
    "Read a text file, each line after its number and a tab, or look at an image (PNG, JPEG, GIF, WebP). "
    "A long file comes in pages; the result says how to continue.",
    ReadFile,
    _prepare,
    side_by_side=True,
)
