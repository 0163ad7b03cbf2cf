"""A downloaded document as the text that the model reads."""

from __future__ import annotations

import math
import sys
from pathlib import Path

from evener_tui.sandbox.programs import environment
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.capture import capture
from evener_tui.text import one_line
from evener_tui.tools.tool import ToolError
from evener_tui.tools.web.download import Download

_HTML = ("text/html", "application/xhtml+xml")
_CONVERTER = Path(__file__).with_name("html_to_markdown.py")


async def text_of(document: Download, workspace: Workspace, seconds: float) -> str:
    """Cancelling it ends the conversion, which also ends by itself after `seconds`."""
    if document.media_type in _HTML:
        return await _converted(document, workspace, seconds)
    try:
        return document.body.decode(document.charset or "utf-8-sig", errors="replace")
    except (LookupError, ValueError):
        raise ToolError(f"The page is in an unknown encoding, {document.charset}.") from None


async def _converted(document: Download, workspace: Workspace, seconds: float) -> str:
    words = [sys.executable, "-P", str(_CONVERTER), document.url, document.charset, str(math.ceil(seconds))]
    # In the root folder, so that no module of the project's is imported.
    done = await capture(words, Path("/"), environment(workspace), document.body)
    if done.returncode:
        reason = one_line(done.stderr.decode(errors="replace").strip().rpartition("\n")[2], 200) or "it was stopped"
        raise ToolError(f"The page cannot be converted: {reason}. If you need it, download it with shell.")
    return done.stdout.decode()
