"""Text in the encoding that it declares."""

from __future__ import annotations

import codecs
import re
from contextlib import suppress
from typing import TYPE_CHECKING

from evener_tui.lazy_regex import lazy_regex

if TYPE_CHECKING:
    from webencodings import Encoding

UTF8 = "utf-8"
_UTF16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_DECLARED_WITHIN = 4096  # bytes
_XML = lazy_regex(rb"""\s*<\?xml[^>]*?\sencoding\s*=\s*["']([\w.:-]+)""")
_HTML = lazy_regex(rb"""\s*<.*?(?<=<)meta\s[^>]*?charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE | re.DOTALL)
_CSS = lazy_regex(rb'@charset "([\w.:-]+)";')
_COMMENT = lazy_regex(rb"(?:[ \t]*(?:#.*|\r)?\n)?[ \t]*#.*?\b(?:file)?(?:en)?coding[:=][ \t]*([\w.-]+)")  # as in Python


def page_text(body: bytes, charset: str) -> str:
    """As in a browser: a BOM decides, then the server's `charset`, then the page. Raises `LookupError`."""
    import webencodings

    encoding = webencodings.lookup(charset) or _in_browsers(_label(body, _XML, _HTML, _CSS))
    if charset and not encoding:
        raise LookupError(charset)
    return webencodings.decode(body, encoding or UTF8)[0]


def encoding_of(data: bytes) -> str:
    """The codec for a file that starts with `data`. It keeps a BOM, as U+FEFF.

    Valid UTF-8 beyond ASCII is hardly ever chance, so it outweighs a declaration that an editor left behind.
    """
    if utf16 := _UTF16.get(data[:2]):
        return utf16
    declared = declared_encoding(data)
    if declared != UTF8 and not data.isascii():
        with suppress(UnicodeDecodeError):
            codecs.getincrementaldecoder(UTF8)().decode(data)
            return UTF8
    return declared


def declared_encoding(data: bytes) -> str:
    """By a declaration in ASCII. A page means a name as browsers do; XML and source code mean it to the letter."""
    if label := _label(data, _XML, _COMMENT):
        with suppress(LookupError):
            name = codecs.lookup(label).name
            if name != "ascii" and (_in_browsers(name) or _in_browsers(label)):
                return name
    elif encoding := _in_browsers(_label(data, _HTML, _CSS)):
        return encoding.codec_info.name
    return UTF8


def as_utf8(data: bytes) -> bytes:
    """A file's content. What declares no other encoding stays as it is, valid or not."""
    encoding = encoding_of(data)
    return data if encoding == UTF8 else data.decode(encoding, errors="replace").encode()


def _label(data: bytes, *forms: re.Pattern[bytes]) -> str:
    found = filter(None, (form.match(data, 0, _DECLARED_WITHIN) for form in forms))
    return next((each[1].decode() for each in found), "")


def _in_browsers(label: str) -> Encoding | None:
    """Nothing if it is unknown, or if a declaration that could be read as ASCII cannot mean it."""
    if not label:
        return None
    import webencodings

    encoding = webencodings.lookup(label)
    return None if encoding and encoding.name.startswith(("utf-16", "replacement", "x-user")) else encoding
