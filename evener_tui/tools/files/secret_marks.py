"""Changing a file that the model sees with marks in place of its secrets."""

from __future__ import annotations

from collections import defaultdict

from evener_tui.system.secrets import MARK, Secrets
from evener_tui.tools.tool import ToolError

WAY_ROUND = (
    "A mark stands for a value that you are not shown. Have the program read it, from its variable or its file: "
    'use "$NAME", `set -a; . ./.env`, or copy it with cp or grep.'
)


def with_values(text: str, original: str, secrets: Secrets, file_name: str) -> str:
    """`text`, with each mark replaced by the value that it stands for in `original`. Any other mark is refused."""
    meanings = defaultdict(set)
    for found in MARK.finditer(original):  # such as in a page about marks
        meanings[found[0]].add(found[0])
    for value in secrets.found_in(original):
        meanings[secrets.mark_of(value)].add(value)
    for mark in (found[0] for found in MARK.finditer(text)):
        if not meanings[mark]:
            raise ToolError(f"{file_name} does not hold {mark}, so that cannot be written there. {WAY_ROUND}")
        if len(meanings[mark]) > 1:
            raise ToolError(f"{mark} stands for several things in {file_name}. Change that file with shell.")
    return MARK.sub(lambda found: min(meanings[found[0]]), text)
