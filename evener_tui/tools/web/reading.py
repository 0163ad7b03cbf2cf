"""A downloaded document as the text that the model reads."""

from __future__ import annotations

from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.encodings import page_text
from evener_tui.tools.converters.pdf import is_pdf, pdf_pages
from evener_tui.tools.converters.running import NotConverted, converted
from evener_tui.tools.tool import ToolError
from evener_tui.tools.web.download import INSTEAD, Download

_HTML = ("text/html", "application/xhtml+xml")
_PDF_CHARACTERS = 1_000_000


async def text_of(document: Download, workspace: Workspace, seconds: float) -> str:
    try:
        if is_pdf(document.body):
            total, texts = await pdf_pages(document.body, workspace, _PDF_CHARACTERS)
            if len(texts) < total:
                texts.append("[The other pages are left out. Download it with shell, and use read_file.]")
            return "".join(texts)
        text = _decoded(document)
        if document.media_type in _HTML:
            return await converted("html_to_markdown.py", text.encode(), workspace, seconds, document.url)
        return text
    except NotConverted as reason:
        raise ToolError(f"The page cannot be converted: {reason}. {INSTEAD}") from None


def _decoded(document: Download) -> str:
    try:
        text = page_text(document.body, document.charset)
    except LookupError:
        raise ToolError(f"The page is in an unknown encoding, {document.charset}.") from None
    if "\0" in text and not document.charset:
        raise ToolError(f"The answer is binary, not text. {INSTEAD}")
    return text
