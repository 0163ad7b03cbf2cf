"""Cutting a terminal's input into keys, pastes and reports, however the link splits it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from textual import events
from textual._ansi_sequences import ANSI_SEQUENCES_KEYS
from textual._xterm_parser import XTermParser
from textual.message import Message

from evener_tui.lazy_regex import lazy_regex
from evener_tui.terminal.key_codes import numbered_keys

ESCAPE_SECONDS = 0.05
_SEQUENCE_SECONDS = 2.0
_PASTE_SECONDS = 1.0
_UNMARKED_PASTE_SECONDS = 0.1  # a pause this long ends it
_PASTE_LIMIT = 8 << 20  # past any draft's limit, so what is cut here is refused there

_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_STRING_START = r"\x1b(?:\]\d+;|P[>!01][|$+]|_G)"  # of an answer to another program's question, such as for a colour
# Two ESCs are Alt with an arrow. Before anything else, such as a cursor report, the first is the Esc key.
_TOKEN = lazy_regex(
    rf"{_STRING_START}[^\x00-\x1f]*(?:\x07|\x1b\\)|\x1b\[M[^\x1b]{{3}}|\x1b\[\[[A-E]|\x1b\[\d\$|\x1b\x1b[\[O][A-D]"
    r"|\x1b\[(?![\[M])[0-?]{0,64}[ -/]{0,4}[@-~]|\x1bO[A-z]|\x1b[^\[O\x1b]|[^\x1b]"
)
_UNFINISHED = lazy_regex(
    rf"(?:{_STRING_START}[^\x00-\x1f]{{0,4096}}\x1b?"
    r"|\x1b(?:\x1b[\[O]?|O|\]\d{0,8}|P[>!01]?|_|\[\[|\[M[^\x1b]{0,2}|\[(?!\d\$)[0-?]{0,64}[ -/]{0,4})?)\Z"
)
_TEXT = lazy_regex(r"[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f]+")
# Nobody types a line, Enter and more between two reads. It is a paste from a terminal that does not mark them.
_LINES = lazy_regex(r"[^\r\n][\r\n]+[^\r\n]")
# Nobody types these, so they are the rest of a sequence whose ESC came alone.
_ORPHAN = lazy_regex(r"\[(?:<\d+;|200~|\d+;\d+R)")
_REPORT = lazy_regex(r"\x1b\[(\d+);(\d+)R")
_PASTED_KEY = lazy_regex(r"\x1b\[(?:27;(\d+);(\d+)~|(\d+)(?:;(\d+))?u)")
_NAMES = {"\n": "ctrl+j", "\x08": "backspace", "\x7f": "backspace", "\x1f": "ctrl+underscore"}


class Keyboard:
    """Time is the caller's: after `seconds_to_wait` with no input, it calls `expire`."""

    def __init__(self) -> None:
        self._names = XTermParser()
        self._pending = ""
        self._paste: list[str] | None = None
        self._pasted = 0
        self._unmarked: list[str] | None = None  # a paste that came without its markers
        self._stalled = False  # the last thing that happened was a timeout

    @property
    def seconds_to_wait(self) -> float | None:
        if self._paste is not None:
            return None if self._stalled else _PASTE_SECONDS
        if not self._pending:
            return None if self._unmarked is None else _UNMARKED_PASTE_SECONDS
        return _SEQUENCE_SECONDS if len(self._pending.lstrip("\x1b")) > 1 or "[" in self._pending else ESCAPE_SECONDS

    def feed(self, text: str) -> Iterator[Message]:
        if self._stalled and self._paste is not None and _is_ctrl_c(text):
            self._paste, self._pending = None, ""  # the end marker was lost, and this is a person
        elif self._stalled and self._paste is None and _ORPHAN.match(text):
            text = "\x1b" + text
        text, self._pending, self._stalled = self._pending + text, "", False
        at = 0
        while at < len(text):
            if self._paste is not None:
                end = text.find(_PASTE_END, at)
                if end < 0:
                    held = next((n for n in range(5, 0, -1) if text.endswith(_PASTE_END[:n], at)), 0)
                    self._collect(text[at : len(text) - held])
                    self._pending = text[len(text) - held :]
                    return
                self._collect(text[at:end])
                yield from self._pasted_text()
                self._paste, at = None, end + len(_PASTE_END)
            elif run := _TEXT.match(text, at):
                at = run.end()
                yield from self._typed_or_pasted(run[0])
            elif _UNFINISHED.match(text, at):
                self._pending = text[at:]
                return
            elif token := _TOKEN.match(text, at):
                at = token.end()
                yield from self._unmarked_text()
                if token[0] == _PASTE_START:
                    self._paste, self._pasted, self._unmarked = [], 0, None
                else:
                    yield from self._named(token[0])
            else:
                yield events.Key("escape", None)
                at += 1

    def expire(self) -> Iterator[Message]:
        """A stalled paste shows what has come and stays a paste, so that its next newline cannot send."""
        self._stalled = True
        if self._paste is not None:
            yield from self._pasted_text()
            return
        yield from self._unmarked_text()
        pending, self._pending, self._unmarked = self._pending, "", None
        if not pending.strip("\x1b"):
            yield from (events.Key("escape", None) for _ in pending)

    def _typed_or_pasted(self, text: str) -> Iterator[Message]:
        if self._unmarked is not None:
            self._unmarked.append(text)
        elif _LINES.search(text):
            self._unmarked = [text]
        else:
            for character in text.replace("\r\n", "\r"):  # some terminals send both for Enter
                yield from self._named(character)

    def _unmarked_text(self) -> Iterator[Message]:
        if self._unmarked:
            yield events.Paste("".join(self._unmarked))
            self._unmarked = []

    def _collect(self, text: str) -> None:
        if self._paste is not None and self._pasted <= _PASTE_LIMIT:
            self._paste.append(text)
            self._pasted += len(text)

    def _pasted_text(self) -> Iterator[Message]:
        if text := "".join(self._paste or ()):
            yield events.Paste(_PASTED_KEY.sub(_pasted_control, text))
        self._paste = []

    def _named(self, token: str) -> Iterator[Message]:
        if report := _REPORT.fullmatch(token):
            yield events.CursorPosition(int(report[2]) - 1, int(report[1]) - 1)
        elif token.startswith("\x1b[M"):  # the mouse, from a terminal that knows only the oldest encoding
            button, x, y = (ord(each) - 32 for each in token[3:])
            if token.isascii():
                yield from self._named(f"\x1b[<0;{x};{y}m" if button == 3 else f"\x1b[<{button};{x};{y}M")
        elif token.startswith("\x1b[<"):
            if mouse := self._names.parse_mouse_code(token):
                yield mouse
        elif token[0] == "\x1b" and (len(token) == 2 or token[1] == "\x1b"):
            yield from (_with_alt(key) for key in self._named(token[1:]) if isinstance(key, events.Key))
        elif token in _NAMES:
            yield events.Key(_NAMES[token], None)
        elif (keys := numbered_keys(token)) is not None:
            yield from keys
        elif len(token) == 1 or token in ANSI_SEQUENCES_KEYS:
            yield from self._names._sequence_to_key_events(token)


def _is_ctrl_c(text: str) -> bool:
    return text == "\x03" or (len(text) < 32 and [key.key for key in numbered_keys(text) or ()] == ["ctrl+c"])


def _with_alt(key: events.Key) -> events.Key:
    return events.Key(key.key if "alt+" in key.key else f"alt+{key.key}", None)


def _pasted_control(found: re.Match[str]) -> str:
    """With extended keys on, tmux encodes the newlines and tabs of a paste as keys."""
    code, modifiers = found[2] or found[3], found[1] or found[4]
    is_newline = code in ("10", "13") or (modifiers == "5" and code in ("106", "109"))
    return "\n" if is_newline else "\t" if code == "9" else ""
