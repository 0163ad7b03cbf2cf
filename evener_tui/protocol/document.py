"""The block in which the text of a skill, a command or an attached file reaches the model."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from evener_tui.lazy_regex import lazy_regex

_OPENING = lazy_regex(r'^<(skill|command|file)-([0-9a-f]{32}) name=("(?:[^"\\\n]|\\.)*").*>\n', re.M)
_MARKER = lazy_regex(r"</?(?:skill|command|file)-[0-9a-f]{32}[^>\n]*>?")


class Document(NamedTuple):
    kind: str
    name: str
    body: str
    digest: str


def _digest(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:32]


def render_document(kind: Literal["skill", "command", "file"], header: Mapping[str, str], body: str) -> str:
    """The markers carry the body's digest. No body can hold its own, so it needs no escaping."""
    marker = f"{kind}-{_digest(body)}"
    attributes = " ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in header.items())
    attributes = attributes.replace("<", "\\u003c").replace(">", "\\u003e")
    return f"<{marker} {attributes}>\n{body}\n</{marker}>"


def without_markers(text: str) -> str:
    """For text that may be shortened or reworded: markers promise a whole body."""
    return _MARKER.sub("", text)


def documents_in(text: str) -> Iterator[Document]:
    """Each document in `text` whose body matches its digest."""
    at = 0
    while opening := _OPENING.search(text, at):
        kind, digest, name = opening.groups()
        at = opening.end()
        end = text.find(f"\n</{kind}-{digest}>", at)
        if end >= 0 and _digest(text[at:end]) == digest:
            yield Document(kind, json.loads(name), text[at:end], digest)
            at = end
