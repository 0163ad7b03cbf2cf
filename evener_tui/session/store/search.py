"""Searching what was said and done in a session, without decoding the rest of its journal."""

from __future__ import annotations

from contextlib import suppress

import msgspec

from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol.call_subject import call_subject
from evener_tui.protocol.messages import ToolCall
from evener_tui.session.store.journal import journal_path
from evener_tui.text import one_line

# A quote inside a JSON string is escaped, so this can only match the journal's own structure. It starts in the middle
# of the key and looks back, because looking for a rare letter is quicker than looking for a quote.
_SAID = lazy_regex(
    rb'xt":(?:(?<="type":"text","text":)|(?<=_replied","message":\{"text":))("[^"\\]*+(?:\\.[^"\\]*+)*+")'
)
_STRING = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_CALL = lazy_regex(rb'"name":(%s),"arguments":(%s)' % (_STRING, _STRING))
# A job's command, an attached file, and the files that a command changed.
_NAMED = lazy_regex(rb'"(?:command|file","path)":(%s)|"files":\[((?:%s,?)++)\]' % (_STRING, _STRING))
_PLAIN = lazy_regex(r"[ !#-\[\]-~]+")  # what JSON writes as it is, and `bytes.lower` understands
_BEFORE, _LENGTH = 40, 240
_TAIL_BYTES = 256 << 10


def _said(data: bytes) -> list[str]:
    with suppress(ValueError):  # a damaged journal is reported when it is opened
        return msgspec.json.decode(b"[%s]" % b",".join(_SAID.findall(data)), type=list[str])
    return []


def _done(data: bytes) -> list[str]:
    """The files, commands and other subjects of its calls."""
    with suppress(ValueError):
        calls = (msgspec.json.decode(b"[%s,%s]" % each, type=tuple[str, str]) for each in _CALL.findall(data))
        subjects = [call_subject(ToolCall("", name, arguments)) for name, arguments in calls]
        names = b",".join(one or several for one, several in _NAMED.findall(data))
        return subjects + msgspec.json.decode(b"[%s]" % names, type=list[str])
    return []


def _read(session_id: str, *, last_bytes: int | None = None) -> bytes:
    with suppress(OSError), journal_path(session_id).open("rb") as file:
        if last_bytes:
            file.seek(max(0, file.seek(0, 2) - last_bytes))
        return file.read()
    return b""


def passage_with(session_id: str, wanted: str) -> str:
    """The first passage that holds `wanted`, in any letter case; empty if there is none."""
    data, wanted = _read(session_id), wanted.lower()
    lowered, needle = data.lower(), max(_PLAIN.findall(wanted), key=len, default="").encode()
    end = 0
    while end < len(data) and (at := lowered.find(needle, end)) >= 0:
        start, end = data.rfind(b"\n", 0, at) + 1, data.find(b"\n", at) + 1 or len(data)
        if passage := _passage(data[start:end], wanted):
            return passage
    return ""


def _passage(line: bytes, wanted: str) -> str:
    said = "\0".join(_said(line) + _done(line))
    if (at := said.lower().find(wanted)) < 0:
        return ""
    _, began, before = said[max(0, at - _BEFORE) : at].rpartition("\0")
    passage = before + said[at : at + 2 * _LENGTH].partition("\0")[0]
    return ("…" if at > _BEFORE and not began else "") + one_line(passage, _LENGTH)


def last_said(session_id: str, count: int) -> list[str]:
    """The start of each of the latest things said. An input is in a journal twice, and here once."""
    said = dict.fromkeys(
        one_line(text[: 2 * _LENGTH], _LENGTH) for text in _said(_read(session_id, last_bytes=_TAIL_BYTES))
    )
    return list(filter(None, said))[-count:]
