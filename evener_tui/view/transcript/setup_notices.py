"""What a session found wrong when it started or reloaded, as few and short rows."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol.events import Notice
from evener_tui.text import one_line
from evener_tui.view.parts import HOW_TO_OPEN

_NAMED = 4
_REMEDY = lazy_regex(r"(?<= )/(?:trust(?: user)?|import|model)\b")
_CLAUSE_END = lazy_regex(r"[:,.;] ")


def folded(notices: Sequence[Notice], cwd: str, home: str) -> list[Notice]:
    """The warnings become one notice that names them, with their whole texts as its details.

    Paths under `cwd` become relative, and those under `home`, if it is known, start with `~`.
    """

    def short(text: str) -> str:
        for folder, name in ((cwd, ""), (home, "~/")):
            if folder.strip("/"):
                text = re.sub(rf"(?<![^\s`(]){re.escape(folder.rstrip('/'))}/(?=\S)", name, text)
        return text

    notices = [replace(each, message=short(each.message), details=tuple(map(short, each.details))) for each in notices]
    warnings = [each for each in notices if each.level == "warning"]
    if len(warnings) < 2:
        return list(notices)
    details = tuple(text for each in warnings for text in each.details or [each.message])
    named = "; ".join(map(_first_clause, warnings[:_NAMED])) + ("; …" if len(warnings) > _NAMED else "")
    message = f"{len(details)} warnings: {named} · {HOW_TO_OPEN}"
    return [Notice("warnings", message, details=details), *(each for each in notices if each.level != "warning")]


def _first_clause(notice: Notice) -> str:
    """Its first clause, which for a diagnostic is the file, and the control that settles it."""
    clause = one_line(_CLAUSE_END.split(notice.message, maxsplit=1)[0], 100)
    if remedy := _REMEDY.search(notice.message, len(clause)):
        clause += f" → {remedy[0]}"
    others = f" and {len(notice.details) - 1} more" if len(notice.details) > 1 else ""
    return f"{clause}{others} ({notice.category.replace('_', ' ')})" if notice.category else clause
