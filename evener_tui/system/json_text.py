"""JSON as people write it. An error names the line and the cause, and never quotes a value, which may be a key."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable
from typing import Any
from unicodedata import name

import msgspec

from evener_tui.problem import Unreadable
from evener_tui.text import one_line

# By what stands where the parser gave up. Python 3.13 and later stop at a trailing comma, earlier ones after it.
_CAUSES = {
    r",\s*[]}]": "the last entry must have no comma after it",
    r"//|/\*|#": "comments are not allowed",
    r"```": "remove the ``` lines around it",
    r"['‘’“”]": "write straight double quotes",
    r"\\": "write each backslash twice",
    r"\Z": "it ends too early",
}


class BadJson(Unreadable):
    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(f"is not valid JSON: {cause}", line)


def parse_json(text: str, make_object: Callable[[list[tuple[str, Any]]], dict[str, Any]] = dict) -> Any:
    """A key that appears twice is refused, since its first value would be dropped unseen."""

    def checked(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(table := make_object(pairs)) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise BadJson(f"the key `{one_line(key, 60)}` appears twice; join the two")
        return table

    try:
        found = json.loads(text, object_pairs_hook=checked)
        msgspec.json.encode(found)
    except json.JSONDecodeError as error:
        raise _explained(text, error) from None
    except UnicodeEncodeError:
        raise BadJson("it holds half a surrogate pair, which nothing could print or store") from None
    except (RecursionError, ValueError):
        raise BadJson("it is nested too deeply, or holds a number that is too long") from None
    return found


def _explained(text: str, error: json.JSONDecodeError) -> BadJson:
    before, there = text[: error.pos].rstrip(), text[error.pos : error.pos + 1]
    at = len(before) - 1 if before.endswith(",") and there in ("]", "}") else error.pos
    cause = next((cause for sign, cause in _CAUSES.items() if re.compile(sign).match(text, at)), "")
    if not cause:
        cause = f"{error.msg.removesuffix(' at')}, at column {error.colno}"
        cause += "" if there.isascii() else f", where it has the character {name(there, 'that is not ASCII')}"
    return BadJson(cause if text.strip() else "it is empty", text.count("\n", 0, at) + 1)
