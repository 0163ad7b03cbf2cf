"""A file on its way from bytes to the text that the model changes, and back."""

from __future__ import annotations

import os
import stat

from msgspec import Struct

from evener_tui.config.secrets import find_secrets_in, known_secrets
from evener_tui.problem import Unreadable
from evener_tui.protocol.results import Seen
from evener_tui.system.encodings import UTF8, as_utf8, declared_encoding, encoding_of
from evener_tui.system.json_text import parse_json
from evener_tui.text import listed
from evener_tui.tools.files.diffs import Diff, unified_diff
from evener_tui.tools.files.disk import EDIT_LIMIT, SNIFF_SIZE, digest, explained, is_binary, open_regular
from evener_tui.tools.files.notebook import is_notebook, notebook_in
from evener_tui.tools.files.places import Place, legible
from evener_tui.tools.files.secret_marks import with_values
from evener_tui.tools.tool import Call, ToolError

BOM = "\ufeff"


class FileChange(Struct, frozen=True):
    place: Place
    before: bytes | None
    after: bytes | None  # None deletes it
    diff: Diff
    is_known: bool  # the model knows all of `after`
    note: str = ""  # for the model
    mode: int | None = None  # of a file that is created or deleted; otherwise the umask decides


class FileDraft:
    """`text` has its secrets hidden, and is None if there is no file. A notebook's is its cells, unless `is_whole`."""

    def __init__(self, call: Call, place: Place, *, is_whole: bool = False) -> None:
        """`is_whole` says that the model writes all of the new text, and so knows it."""
        self.place, self._is_whole = place, is_whole
        self._before = before = content_of(place)
        self._seen = seen = call.seen_files.get(place.path.as_uri())
        if before is not None and seen and seen.digest != digest(before):
            raise ToolError(f"{place.name} has changed since you read it. Read it again, then redo the change.")
        self._encoding = encoding_of(before or b"")
        stored = self._decoded(before or b"")
        self._notebook = notebook_in(stored) if is_notebook(place.path) and not is_whole else None
        self._original = self._notebook.text if self._notebook else stored
        find_secrets_in(place.path)
        self._secrets = known_secrets(self._original)
        self.text = None if before is None else self._secrets.hide(self._original)

    @property
    def holds_secrets(self) -> bool:
        return bool(self._secrets.found_in((self._before or b"").decode(errors="replace") + self._original))

    def deleted(self) -> FileChange:
        mode = stat.S_IMODE(os.stat(self.place.path).st_mode)
        return FileChange(self.place, self._before, None, self._diff(None), is_known=True, mode=mode)

    def changed_to(self, text: str) -> FileChange:
        text, note = with_values(text, self._original, self._secrets, self.place.name), ""
        is_known = self._is_whole or (self._seen is not None and not self._seen.unread)
        if self._before is not None and text == self._original:
            return FileChange(self.place, self._before, self._before, Diff("", 0, 0), is_known)
        if self._notebook:
            text, note = self._notebook.edited(text)
        elif self._is_whole and is_notebook(self.place.path):
            self._require_json(text)
        after = self._encoded(text)
        if len(after) > EDIT_LIMIT:
            raise _too_big(self.place)
        if self._is_whole and self._before:
            _require_read(self.place, self._seen)
        cells = notebook_in(text) if self._notebook else None
        diff = self._diff(cells.text.encode() if cells else after)
        return FileChange(self.place, self._before, after, diff, is_known, note)

    def _diff(self, after: bytes | None) -> Diff:
        return unified_diff(self.place.name, self._original.encode() if self._notebook else self._before, after)

    def _decoded(self, data: bytes) -> str:
        """Bytes that the encoding does not have pass through unchanged, so any encoding that extends ASCII survives."""
        try:
            text = data.decode(self._encoding, errors="surrogateescape")
            if text.encode(self._encoding, errors="surrogateescape") == data:
                return text
        except UnicodeError:
            pass
        raise ToolError(f"{self.place.name} has bytes that a change in {self._encoding} would damage. Use shell.")

    def _encoded(self, text: str) -> bytes:
        encoding = self._encoding
        if not encoding.startswith(("utf-8", "utf-16")):  # the change may be to the declaration itself
            encoding = declared_encoding(text[:SNIFF_SIZE].encode(errors="replace"))
        try:
            return text.encode(encoding if self._before else UTF8, errors="surrogateescape")
        except UnicodeEncodeError as error:
            character = text[error.start]
            raise ToolError(
                f"{self.place.name} is in {encoding}, which has no {character!a}. Write it as an escape."
            ) from None

    def _require_json(self, text: str) -> None:
        try:
            parse_json(text.removeprefix(BOM))
        except Unreadable as error:
            raise ToolError(f"A whole notebook is written as its JSON, and this content {error}.") from None


def with_line_ends_of(sample: str, text: str) -> str:
    """`text` with the line end that is usual in `sample`."""
    text = text.replace("\r\n", "\n")
    return text.replace("\n", "\r\n") if 2 * sample.count("\r\n") > sample.count("\n") else text


def in_place_of(place: Place, old: str | None, content: str) -> str:
    """A file's whole new `content`, with the line ends and the BOM of its `old` text."""
    if old is None:
        return content
    if not content.isascii() and legible(old) != old:
        raise ToolError(
            f"{place.name} is not UTF-8, and writing this content would change its encoding. "
            "Edit it, or convert the file first with iconv."
        )
    if "\r\n" not in content:
        content = with_line_ends_of(old, content)
    return BOM + content.removeprefix(BOM) if old.startswith(BOM) else content


def require_encodable(place: Place, text: str, added: str) -> None:
    if not added.isascii() and legible(text) != text:
        raise ToolError(
            f"{place.name} is not UTF-8, so only ASCII can be added without mixing encodings. "
            "Convert the file first with iconv, or use shell."
        )


def content_of(place: Place) -> bytes | None:
    """Of a file that may be changed."""
    with explained(place, "written"):
        try:
            with open_regular(place.path) as file:
                data = file.read(EDIT_LIMIT + 1)
                mode = os.fstat(file.fileno()).st_mode
        except FileNotFoundError:
            return None
    # Replacing needs only the folder's permission, so the file's own has to be honoured here.
    if not (mode & 0o222 and os.access(place.path, os.W_OK)):
        raise ToolError(f"{place.name} is read-only. If it is meant to change, make it writable first.")
    if is_binary(as_utf8(data[:SNIFF_SIZE])) or data.startswith(b"%PDF-"):
        raise ToolError(f"{place.name} is binary, which this tool would damage. Use shell.")
    if len(data) > EDIT_LIMIT:
        raise _too_big(place)
    return data


def _require_read(place: Place, seen: Seen | None) -> None:
    if seen is None:
        raise ToolError(f"{place.name} exists, and you have not read it. Read it first, or choose another name.")
    if seen.unread and is_notebook(place.path):
        raise ToolError(f"{place.name} holds outputs and metadata that you have not seen. Edit its cells instead.")
    if seen.unread:
        lines = listed([f"{first}-{last}" if first < last else str(first) for first, last in seen.unread])
        raise ToolError(
            f"You have not read all of {place.name}, so this could destroy lines {lines}. "
            "Read those first (a line that was cut: with column 1 and limit 1), or edit the file."
        )


def _too_big(place: Place) -> ToolError:
    return ToolError(f"This tool handles up to {EDIT_LIMIT >> 20} MiB, too little for {place.name}. Use shell.")
