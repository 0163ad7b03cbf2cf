"""A file as the text that the model reads and searches, so that a line has the same number in both."""

from __future__ import annotations

import io
from pathlib import Path
from typing import BinaryIO, NamedTuple

from evener_tui.config.secrets import known_secrets
from evener_tui.system.encodings import UTF8, as_utf8, declared_encoding, encoding_of
from evener_tui.tools.files.disk import SNIFF_SIZE, is_binary
from evener_tui.tools.files.notebook import Notebook, is_notebook, notebook_in

CONVERSION_LIMIT = 64 << 20


class NotText(Exception):
    """The message completes "it is ..."."""


class FileContents(NamedTuple):
    file: BinaryIO  # in UTF-8, at its start; its secrets are not hidden yet
    notebook: Notebook | None = None


def contents_of(file: BinaryIO, path: Path) -> FileContents:
    start = file.read(SNIFF_SIZE)
    file.seek(0)
    if is_binary(as_utf8(start)):
        raise NotText("binary")
    encoding = encoding_of(start)
    if encoding == declared_encoding(start) == UTF8 and not is_notebook(path):
        return FileContents(file)
    if file.seek(0, io.SEEK_END) > CONVERSION_LIMIT:
        if encoding.startswith("utf-16"):
            raise NotText(f"UTF-16 of over {CONVERSION_LIMIT >> 20} MiB")
        file.seek(0)
        return FileContents(file)
    file.seek(0)
    text = as_utf8(file.read(CONVERSION_LIMIT)).decode(errors="replace")
    notebook = notebook_in(text) if is_notebook(path) else None
    text = notebook.text if notebook else text
    known_secrets(text)  # takes in its private keys, which the file's own bytes may not show
    return FileContents(io.BytesIO(text.encode()), notebook)
