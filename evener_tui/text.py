"""Making outside text safe and short enough to show."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from evener_tui.lazy_regex import lazy_regex

_COLOUR_CODE = lazy_regex(r"\x1b\[[0-9;:]*m")
# C0 and C1 controls but newline, the bidirectional overrides, and lone surrogates.
_CONTROL = lazy_regex("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

# For a character class: letters, marks and symbols that fonts draw as nothing.
DRAWN_AS_NOTHING = (
    "\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U00016fe4\U0001d159"
    "\U000e0000-\U000e0fff"
)


def printable(text: str) -> str:
    """`text` with nothing left that a terminal would obey. Newlines stay; tabs become spaces.

    Other controls turn into visible marks. Text under approval needs more than this: see `view.exact`.
    """
    if not _CONTROL.search(text):
        return text
    text = text.replace("\r\n", "\n").expandtabs(4)
    return _CONTROL.sub(lambda found: chr(0x2400 + ord(found[0])) if found[0] < " " else "\ufffd", text)


def printable_with_tabs(text: str) -> str:
    """For text that goes on to a file or the clipboard, where a Makefile needs its tabs."""
    return "\t".join(map(printable, text.split("\t")))


def without_colour(output: str) -> str:
    """For a program's output only: in a command, what looks like a colour code can hide a `;`."""
    return _COLOUR_CODE.sub("", output)


def without_credentials(text: str) -> str:
    """Each address in `text` loses its password and query, and its user too unless ssh needs that."""
    text = re.sub(r"(?<=ssh://)([^/\s:@]*):[^/\s]*@", r"\1@", text)
    text = re.sub(r"(?<!ssh)://(?:[^/\s]*|[^/\s:]*:(?!\d+/)\S{0,500})@", "://", text)
    return re.sub(r"(://[^\s?]{1,2000})\?[^\s'#]*", r"\1", text)


def one_line(text: str, limit: int) -> str:
    """`text` on one line without control characters, ending in an ellipsis if cut at `limit`."""
    line = _CONTROL.sub("", " ".join(text.split()))
    return line if len(line) <= limit else line[: max(0, limit - 1)].rstrip() + "…"


def did_you_mean(wanted: str, names: Iterable[str], mark: str = "`") -> str:
    """A sentence to add to a message, with its leading space, or nothing."""
    near = near_misses(wanted, names)
    return f" Did you mean {mark}{near[0]}{mark}?" if near else ""


def near_misses(wanted: str, names: Iterable[str]) -> list[str]:
    """Up to three names like `wanted`: substring matches first, then by edit distance."""
    import difflib

    wanted = wanted.lower()
    by_lower = {name.lower(): name for name in sorted(names)}
    substrings = [name for name in by_lower if wanted and (wanted in name or name in wanted)]
    similar = difflib.get_close_matches(wanted, by_lower, n=3)
    return [by_lower[name] for name in dict.fromkeys([*sorted(substrings, key=len), *similar])][:3]


def short_number(number: int) -> str:
    """412, 9.8k, 171k, 1.2M."""
    if number < 1000:
        return str(number)
    scaled, unit = (number / 1e3, "k") if number < 999_500 else (number / 1e6, "M")
    return f"{scaled:.1f}".removesuffix(".0") + unit if scaled < 10 else f"{scaled:.0f}{unit}"


def duration(seconds: int) -> str:
    """9 s, 2 min 05 s, 1 h 12 min."""
    minutes, hours = seconds // 60, seconds // 3600
    if hours:
        return f"{hours} h {minutes % 60:02} min"
    return f"{minutes} min {seconds % 60:02} s" if minutes else f"{seconds} s"


def counted(number: int, noun: str) -> str:
    """1 skill, 2 skills."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """a, b and c; a, b and 7 more."""
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
