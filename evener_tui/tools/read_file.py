"""The read_file tool."""

from __future__ import annotations

import asyncio
import base64
import io
import os
import threading
from functools import partial
from itertools import accumulate
from typing import Annotated, BinaryIO

from msgspec import Meta
from msgspec.structs import replace

from evener_tui.config.secrets import find_secrets_in, known_secrets
from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol.images import IMAGE_LIMIT, media_type_of
from evener_tui.protocol.messages import Image
from evener_tui.protocol.results import Result
from evener_tui.text import counted
from evener_tui.tools.converters.pdf import LAST_PAGE, is_pdf, pdf_pages
from evener_tui.tools.converters.running import NotConverted
from evener_tui.tools.files.access import reading
from evener_tui.tools.files.contents import CONVERSION_LIMIT, NotText, contents_of
from evener_tui.tools.files.disk import EDIT_LIMIT, SNIFF_SIZE, digest, explained, line_count, open_regular
from evener_tui.tools.files.excerpt import USUAL_LINES, Excerpt
from evener_tui.tools.files.listing import list_folder
from evener_tui.tools.files.notebook import is_notebook
from evener_tui.tools.files.places import Place, legible_name, locate
from evener_tui.tools.files.threads import in_thread
from evener_tui.tools.page import NOTE_ROOM, OutputPage
from evener_tui.tools.tool import Arguments, Call, Plan, Tool, ToolError

_TABLES = (".csv", ".tsv", ".psv", ".jsonl", ".ndjson")
_PAGES = lazy_regex(r" *(\d{1,9}) *(?:(-) *(\d{0,9}) *)?")


class ReadFile(Arguments):
    file_path: Annotated[str, Meta(description="Absolute, or relative to the working directory.")]
    offset: Annotated[int, Meta(ge=0, description="The first line to show, counting from 1.")] = 1
    limit: Annotated[int, Meta(ge=0, le=1 << 40, description="The most lines to show.")] = 0
    column: Annotated[int, Meta(ge=0, description="To go on in a line that was cut.")] = 0
    pages: Annotated[str | int, Meta(description="Of a PDF, such as 3-5.")] = ""

    def __post_init__(self) -> None:
        self.offset = max(1, self.offset)


def _prepare(arguments: ReadFile, call: Call) -> Plan:
    place = locate(call.workspace, arguments.file_path)
    return Plan((reading(call.workspace, place),), partial(_run, arguments, call, place))


async def _run(arguments: ReadFile, call: Call, place: Place) -> Result:
    found = await in_thread(partial(_read, arguments, call, place))
    return found if isinstance(found, Result) else await _pdf(arguments, call, place, found)


def _read(arguments: ReadFile, call: Call, place: Place, abandoned: threading.Event) -> Result | bytes:
    """Or the bytes of a PDF."""
    if os.path.isdir(place.path):
        return _folder(arguments, call, place)
    with explained(place, "read"), open_regular(place.path) as file:
        size = os.fstat(file.fileno()).st_size
        start = file.read(SNIFF_SIZE)
        file.seek(0)
        if media_type := media_type_of(start):
            return _image(place, media_type, file.read(IMAGE_LIMIT + 1))
        if is_pdf(start):
            if size > CONVERSION_LIMIT:
                raise ToolError(f"{place.name} is over the limit of {CONVERSION_LIMIT >> 20} MiB. Use pdftotext.")
            return file.read(CONVERSION_LIMIT)
        find_secrets_in(place.path)
        try:
            if size > EDIT_LIMIT:
                return _text(arguments, call, place, file, abandoned)
            data = file.read(EDIT_LIMIT)
            result = _text(arguments, call, place, io.BytesIO(data), abandoned)
        except NotText as reason:
            raise ToolError(
                f"{place.name} is {reason} ({counted(size, 'byte')}). Use shell: file, xxd, iconv."
            ) from None
    return replace(result, seen={place.path.as_uri(): digest(data)})


def _text(arguments: ReadFile, call: Call, place: Place, stored: BinaryIO, abandoned: threading.Event) -> Result:
    file, notebook = contents_of(stored, place.path)
    total = None
    if isinstance(file, io.BytesIO):
        text = file.getvalue().decode("utf-8-sig", errors="replace")
        if not text:
            return Result(f"[{place.name} is empty.]", brief="empty")
        known_secrets(text)  # a page may start in the middle of a private key
        total = line_count(file.getvalue())
    excerpt = Excerpt(place.name, file, total, call.output_limit, abandoned)
    is_big = file.seek(0, os.SEEK_END) > call.output_limit * 3 // 4 or (total or 0) > USUAL_LINES
    is_open_ended = not (arguments.limit or arguments.column)
    if is_open_ended and notebook:
        excerpt.show_cells(arguments.offset, notebook.output_prefix)
    elif is_open_ended and is_big and arguments.offset == 1 and place.path.suffix.lower() in _TABLES:
        excerpt.show_table()
    else:
        _show_as_asked(excerpt, arguments)
    notes = ["pages is only for a PDF, so it was not used."] if arguments.pages else []
    if notebook:  # its cells are not all that it holds
        return replace(excerpt.result(*notes, notebook.how_to_edit), unread=((1, total or 1),))
    if is_notebook(place.path):
        notes.append("This cannot be read as cells: it is damaged, very large, or older than format 4.")
    return excerpt.result(*notes)


def _show_as_asked(excerpt: Excerpt, arguments: ReadFile) -> None:
    # A model that fills in every argument writes column 1 beside its limit.
    if arguments.column > 1 or (arguments.column and arguments.limit == 1):
        excerpt.show_rest_of_line(arguments.offset, arguments.column)
    else:
        excerpt.show_lines(arguments.offset, arguments.limit or USUAL_LINES)


def _image(place: Place, media_type: str, data: bytes) -> Result:
    if len(data) > IMAGE_LIMIT:
        raise ToolError(f"{place.name} is over the limit of {IMAGE_LIMIT >> 20} MiB for an image. Shrink it.")
    image = Image(media_type, base64.b64encode(data).decode(), place.name)
    return Result(f"{place.name}: {media_type}, {counted(len(data), 'byte')}.", brief="image", images=(image,))


def _folder(arguments: ReadFile, call: Call, place: Place) -> Result:
    with explained(place, "listed"):
        listing = list_folder(call.workspace, place)
    page, notes, total = OutputPage(call.output_limit), listing.notes, len(listing.files)
    if arguments.offset > max(1, total):
        raise ToolError(f"offset {arguments.offset} is past the end: {place.name} has {counted(total, 'name')}.")
    for name in listing.files[arguments.offset - 1 :][: arguments.limit or USUAL_LINES]:
        page.add(legible_name(name))
    if (following := arguments.offset + len(page.lines)) <= total:
        notes.append(f"Names {arguments.offset}-{following - 1} of {total}. Continue with offset {following}.")
    return Result(page.text(*notes) or f"[{place.name} is an empty folder.]", brief=counted(total, "name"))


async def _pdf(arguments: ReadFile, call: Call, place: Place, data: bytes) -> Result:
    """As many whole pages as fit. One that is longer than a result goes on by `offset`."""
    first, last = _page_range(str(arguments.pages or "1-"))
    room = call.output_limit - 2 * NOTE_ROOM
    try:
        total, texts = await pdf_pages(data, call.workspace, room, first, last)
    except NotConverted as reason:
        raise ToolError(f"{place.name} cannot be read as a PDF: {reason}.") from None
    if not texts:
        raise ToolError(f"Page {first} is past the end: {place.name} has {counted(total, 'page')}.")
    sizes = accumulate(len(each.encode()) + each.count("\n") * len("9999\t") for each in texts)
    count = max(1, sum(size <= room for size in sizes))
    text = "".join(texts[:count]).encode()
    excerpt = Excerpt(place.name, io.BytesIO(text), line_count(text), call.output_limit, threading.Event())
    await asyncio.to_thread(_show_as_asked, excerpt, arguments)
    notes = ["Give the same pages with an offset."] if excerpt.goes_on and arguments.pages else []
    if first + count <= min(last, total) and not excerpt.goes_on:
        notes.append(f"Continue with pages {first + count}-{min(last, total)}, and no offset.")
    return Result(excerpt.result(*notes).text, brief=counted(count, "page"))


def _page_range(written: str) -> tuple[int, int]:
    if found := _PAGES.fullmatch(written):
        first = int(found[1])
        last = int(found[3] or LAST_PAGE) if found[2] else first
        if 1 <= first <= last:
            return first, last
    raise ToolError("pages is one page or a range, counting from 1: 3, 3-5 or 3-.")


READ_FILE = Tool(
    "read_file",
    "Read text, a notebook or a PDF, each line after its number and a tab; list a folder; or look at an image "
    "(PNG, JPEG, GIF, WebP). A long file comes in parts; the result says how to continue.",
    ReadFile,
    _prepare,
    side_by_side=True,
)
