"""The text of a PDF, by page."""

from __future__ import annotations

import asyncio
from typing import NamedTuple

import msgspec

from evener_tui.config.secrets import known_secrets
from evener_tui.sandbox.workspace import Workspace
from evener_tui.tools.converters.running import converted

LAST_PAGE = 10**9
_SECONDS = 30
NO_TEXT = "[No text; it may be a scan. To look at it, make an image with pdftoppm.]"


class Pages(NamedTuple):
    total: int
    texts: list[str]  # each under its heading, with its secrets hidden


def is_pdf(start: bytes) -> bool:
    return start.startswith(b"%PDF-")


async def pdf_pages(data: bytes, workspace: Workspace, enough: int, first: int = 1, last: int = LAST_PAGE) -> Pages:
    """It stops after the page that takes it past `enough` characters. Raises `NotConverted`."""
    printed = await converted("pdf_to_text.py", data, workspace, _SECONDS, str(first), str(last), str(enough))
    return await asyncio.to_thread(_pages, printed, first)


def _pages(printed: str, first: int) -> Pages:
    total, texts = msgspec.json.decode(printed, type=tuple[int, dict[int, str]])
    secrets = known_secrets("\n".join(texts.values()))
    wanted = ((number, secrets.hide(text).strip()) for number, text in texts.items() if number >= first)
    return Pages(total, [f"--- page {number} of {total} ---\n{text or NO_TEXT}\n" for number, text in wanted])
