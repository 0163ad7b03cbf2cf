"""The grep tool."""

from __future__ import annotations

import math
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from msgspec import Meta

from evener_tui.config.secrets import find_secrets_in, hide
from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol.results import Result
from evener_tui.rules.effects import Reads
from evener_tui.rules.path_rules import spellings
from evener_tui.system.paths import real
from evener_tui.system.secret_files import is_secrets_file
from evener_tui.text import counted
from evener_tui.tools.converters.pdf import NO_TEXT, is_pdf, pdf_pages
from evener_tui.tools.converters.running import NotConverted
from evener_tui.tools.files.access import credentials, read_rules, reading
from evener_tui.tools.files.contents import CONVERSION_LIMIT, NotText, contents_of
from evener_tui.tools.files.disk import SNIFF_SIZE, explained, missing, open_regular
from evener_tui.tools.files.listing import list_files
from evener_tui.tools.files.places import Place, locate
from evener_tui.tools.files.threads import in_thread
from evener_tui.tools.files.wildcards import selector
from evener_tui.tools.page import OutputPage
from evener_tui.tools.tool import Arguments, Call, Plan, Tool, ToolError

if TYPE_CHECKING:
    import regex

SEARCH_SECONDS = 30.0
MOST_COUNTED = 100_000  # matches; past these, a result that is full already is not worth the wait
MATCH_SECONDS = 2.0  # for one attempt, which nothing can interrupt
_BLOCK = 1 << 20
_LONGEST_LINE = 16 << 20
_SHOWN_WIDTH = 300
_MOST_REPEATS = 100_000
_REPEAT = lazy_regex(r"(\)?)\{(\d{1,20})[,}]")
# Constructs that would mean something else, or take far longer, if they could see past a line's end.
_LINE_BOUND = lazy_regex(r"\[\^|\\[AZz]|\(\?(?:<?[=!]|[a-z]*s)")
_ESCAPE_OR_EXCLUSION = lazy_regex(r"\\.|\[\^(?:\\.|[^\]\\])*+\]|\n")


class Grep(Arguments):
    pattern: Annotated[str, Meta(description="A Perl-style regular expression.")]
    path: Annotated[str, Meta(description="The file or folder to search.")] = "."
    glob: Annotated[str, Meta(description="Only files that match this, such as *.py or src/** !*.md.")] = "*"
    context: Annotated[int, Meta(ge=0, le=100, description="Lines around each match.")] = 0
    ignore_case: bool = False
    files_only: bool = False
    multiline: Annotated[bool, Meta(description="A match, and its dots, may span lines.")] = False

    @property
    def spans_lines(self) -> bool:
        """A pattern that asks for a line end could match in no other way."""
        return self.multiline or not {"\\n", "\n"}.isdisjoint(_ESCAPE_OR_EXCLUSION.findall(self.pattern))


class _Line(NamedTuple):
    number: int
    text: str
    matches: bool = True
    starts: int = 0  # the number of matches that start in it; a search within lines counts one at most


class _Enough(Exception):
    pass


class _Skipped(Exception):
    """The message is the reason."""


def _prepare(arguments: Grep, call: Call) -> Plan:
    pattern = _compile(arguments.pattern, ignore_case=arguments.ignore_case, dot_all=arguments.multiline)
    wanted = selector(arguments.glob or "*")
    place = locate(call.workspace, arguments.path)
    return Plan((reading(call.workspace, place),), partial(_run, arguments, call, place, pattern, wanted))


async def _run(
    arguments: Grep, call: Call, place: Place, pattern: regex.Pattern[str], wanted: Callable[[str], bool]
) -> Result:
    if not os.path.exists(place.path):
        raise missing(place)

    files: Iterable[tuple[str, Path | str]]
    if os.path.isdir(place.path):
        listing = await list_files(call.workspace, place, wanted)
        files, notes = ((listing.name(file), place.path / file) for file in listing.files), listing.notes
        if not listing.files:
            notes.append("There was no file to search: check path and glob.")
    else:
        with explained(place, "searched"), open_regular(place.path) as file:
            files, notes = [(place.name, place.path)], []
            has_pages = is_pdf(file.read(SNIFF_SIZE))
        if has_pages:
            files, notes = await _pages(place, call)
    return await in_thread(partial(_search, arguments, call, place, pattern, files, notes))


async def _pages(place: Place, call: Call) -> tuple[list[tuple[str, str]], list[str]]:
    """The name and text of each page of a PDF, with the line numbers that read_file gives that page; and notes."""

    def read(_: threading.Event) -> bytes:
        with explained(place, "searched"), open_regular(place.path) as file:
            return file.read(CONVERSION_LIMIT + 1)

    data = await in_thread(read)
    if len(data) > CONVERSION_LIMIT:
        raise ToolError(f"{place.name} is over the limit of {CONVERSION_LIMIT >> 20} MiB. Use pdftotext.")
    try:
        total, texts = await pdf_pages(data, call.workspace, CONVERSION_LIMIT)
    except NotConverted as reason:
        raise ToolError(f"{place.name} cannot be searched as a PDF: {reason}.") from None
    pages = [
        (f"{place.name}, page {number}", text[text.index("\n") :])  # its heading's line is left blank
        for number, text in enumerate(texts, 1)
        if NO_TEXT not in text
    ]
    left_out = total - len(pages)
    return pages, [f"Not searched: {counted(left_out, 'page')} of {total}, such as scans."] if left_out else []


def _compile(pattern: str, *, ignore_case: bool = False, dot_all: bool = False) -> regex.Pattern[str]:
    import regex

    # Compiling unrolls counted repeats, and those of groups can multiply into gigabytes.
    repeats = [(bool(of_group), max(1, int(count))) for of_group, count in _REPEAT.findall(pattern)]
    innermost = max((count for of_group, count in repeats if not of_group), default=1)
    if innermost * math.prod(count for of_group, count in repeats if of_group) > _MOST_REPEATS:
        raise ToolError(f"pattern repeats more than {_MOST_REPEATS:,} times. Use smaller counts, or + or *.")
    flags = regex.MULTILINE | (regex.IGNORECASE if ignore_case else 0) | (regex.DOTALL if dot_all else 0)
    try:
        return regex.compile(pattern, flags)
    except (regex.error, ValueError, RecursionError) as error:
        raise ToolError(
            f"pattern is not a regular expression: {error}. Put a backslash before a literal ( [ {{ * + or ?."
        ) from None


def _search(
    arguments: Grep,
    call: Call,
    place: Place,
    pattern: regex.Pattern[str],
    files: Iterable[tuple[str, Path | str]],
    notes: list[str],
    abandoned: threading.Event,
) -> Result:
    page, skipped = OutputPage(call.output_limit), Counter[str]()
    deadline = time.monotonic() + SEARCH_SECONDS
    names: set[str] = set()  # of the files that match
    count, shown, cut_in, stopped = 0, 0, "", ""
    context = 0 if arguments.files_only else arguments.context
    for name, source in files:
        try:
            wanted_context = 0 if page.full else context
            spans = arguments.spans_lines
            blocks = [(1, source)] if isinstance(source, str) else _blocks(_permitted(call, place, source), whole=spans)
            lines = _lines(blocks, pattern, wanted_context, spans, deadline, abandoned)
            for line in islice(lines, 1 if arguments.files_only else None):
                starts = 1 if arguments.files_only else line.starts
                if page.full or not page.add(_row(name, line, arguments, is_first=name not in names)):
                    cut_in = cut_in or name
                else:
                    shown += starts
                names.add(name)
                count += starts
                if page.full and count >= MOST_COUNTED:
                    raise _Enough
        except _Enough:
            stopped = "Counting stopped there."
            break
        except TimeoutError:
            stopped = f"The search took too long and stopped in {name}. Simplify pattern, or narrow path."
            break
        except (_Skipped, NotText) as reason:
            skipped[str(reason)] += 1
        except OSError:
            skipped["unreadable"] += 1

    if stopped:
        notes.insert(0, stopped)
    one, several = ("file", "files") if arguments.files_only else ("match", "matches")
    brief = f"{count:,}{'+' if stopped else ''} {one if count == 1 and not stopped else several}"
    if cut_in:
        total = brief if arguments.files_only else f"{brief} in {counted(len(names), 'file')}"
        ways = "context, pattern" if context else "pattern"
        notes.insert(
            0, f"{total}; {shown:,} shown. The rest is left out, from {cut_in} on. Narrow {ways}, path or glob."
        )
    if not count and not stopped:
        hint = " Ignored folders are searched only when named in path." if os.path.isdir(place.path) else ""
        notes.insert(0, f"No matches.{hint}")
    if skipped:
        kinds = (f"{counted(number, 'file')} ({why})" for why, number in sorted(skipped.items()))
        notes.append(f"Skipped: {', '.join(kinds)}.")
    return Result(page.text(*notes).lstrip("\n"), is_error=bool(stopped) and not count, brief=brief)


def _row(name: str, line: _Line, arguments: Grep, *, is_first: bool) -> str:
    """A file's first brings the file's name with it, so that a cut cannot part them."""
    if arguments.files_only:
        return name
    row = f"{line.number}{':' if line.matches else '-'}{line.text}"
    return f"\n{name}\n{row}" if is_first else row


def _permitted(call: Call, place: Place, path: Path) -> Path:
    """Permission to search a folder does not cover the files that its links lead to."""
    if not path.is_symlink():
        return path
    target = real(path)
    reads = Reads(target, aliases=spellings(path))
    closed = any(read_rules(call.workspace, action).first(reads.names) for action in ("deny", "ask"))
    known = credentials()
    is_covered = target.is_relative_to(place.path) and known.holding(reads.names) == known.holding([str(place.path)])
    allowed = not closed and (is_covered or call.allows(reads))
    if not allowed or place.policy.access(target) == "none" or target.is_dir():
        raise _Skipped("behind a link")
    return target


def _lines(
    blocks: Iterable[tuple[int, str]],
    pattern: regex.Pattern[str],
    context: int,
    spans: bool,
    deadline: float,
    abandoned: threading.Event,
) -> Iterator[_Line]:
    """The lines that match and those within `context` of one, in order and each once."""
    given = wanted = 0  # the number of the last line given, and of the last that the latest match wants
    near: dict[int, str] = {}  # by number: the block's lines, and the last of the block before

    def between(after: int, before: int) -> Iterator[_Line]:
        return (_Line(n, _around(near[n], 0), matches=False) for n in range(after + 1, before))

    for first, block in blocks:
        if abandoned.is_set() or time.monotonic() > deadline:
            raise TimeoutError
        ended, block = block, block.removesuffix("\n")
        if context:
            near = {n: near[n] for n in range(max(1, first - context), first)}
            near.update(enumerate(block.split("\n"), first))
        for index, text, count in _spanning_hits(pattern, ended) if spans else _hits(pattern, block, abandoned):
            number = first + index
            yield from between(given, min(wanted + 1, number))
            yield from between(max(wanted, number - context - 1), number)
            yield _Line(number, text, starts=count)
            given, wanted = number, number + context
        if wanted > given:
            last = min(wanted, max(near))
            yield from between(given, last + 1)
            given = last


def _blocks(path: Path, *, whole: bool) -> Iterator[tuple[int, str]]:
    """Runs of whole lines, each with the number of its first. Secrets are hidden, or a pattern could spell one out."""
    if is_secrets_file(path.name):
        find_secrets_in(path)
    with open_regular(path) as stored:
        if is_pdf(stored.read(SNIFF_SIZE)):
            raise _Skipped("PDF, searched only when named in path")
        stored.seek(0)
        file, number = contents_of(stored, path).file, 1
        while data := file.read(_BLOCK):
            rest = file.read(_LONGEST_LINE) if whole and len(data) == _BLOCK else file.readline(_LONGEST_LINE)
            if len(rest) == _LONGEST_LINE:
                raise _Skipped(f"{'' if whole else 'from a line '}over {_LONGEST_LINE >> 20} MiB")
            text = hide((data + rest).decode("utf-8-sig", errors="replace").replace("\r\n", "\n"))
            yield number, text
            number += text.count("\n")


def _hits(pattern: regex.Pattern[str], block: str, abandoned: threading.Event) -> Iterator[tuple[int, str, int]]:
    """The matching lines, by index. Searching the block finds candidates far faster than a loop would."""
    candidates = _compile("^") if _LINE_BOUND.search(pattern.pattern) else pattern
    search = partial(candidates.search, timeout=MATCH_SECONDS, concurrent=True)
    position = index = 0
    while position <= len(block) and not abandoned.is_set() and (found := search(block, position)):
        start = block.rfind("\n", 0, found.start()) + 1
        end = block.find("\n", found.start())
        end = len(block) if end < 0 else end
        index += block.count("\n", position, start)
        line = block[start:end]
        if found := pattern.search(line, timeout=MATCH_SECONDS, concurrent=True):
            yield index, _around(line, found.start()), 1
        position, index = end + 1, index + 1


def _spanning_hits(pattern: regex.Pattern[str], text: str) -> Iterator[tuple[int, str, int]]:
    """Each line that a match touches, by index, with the number of matches that start in it."""
    lines, counts = text.removesuffix("\n").split("\n"), Counter[int]()
    columns: dict[int, int] = {}
    position = index = 0
    for found in pattern.finditer(text, timeout=MATCH_SECONDS, concurrent=True):
        index += text.count("\n", position, found.start())
        position = found.start()
        counts[index] += 1
        if index not in columns:
            columns[index] = position - text.rfind("\n", 0, position) - 1
        for below in range(found[0].count("\n", 0, -1)):
            columns.setdefault(index + below + 1, 0)
    return ((at, _around(lines[at], column), counts[at]) for at, column in columns.items() if at < len(lines))


def _around(line: str, column: int) -> str:
    if len(line) <= _SHOWN_WIDTH:
        return line
    start = max(0, min(column - _SHOWN_WIDTH // 3, len(line) - _SHOWN_WIDTH))
    return f"{line[start : start + _SHOWN_WIDTH]} [part of a line of {len(line):,} characters]"


GREP = Tool(
    "grep",
    "Search files, or one PDF, for a regular expression; get line:text under each path. Honours .gitignore.",
    Grep,
    _prepare,
    side_by_side=True,
)
