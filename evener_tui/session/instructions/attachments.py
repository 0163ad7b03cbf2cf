"""Reading the files that an input attaches."""

from __future__ import annotations

import os
import re
from pathlib import Path

from evener_tui.config.secrets import find_secrets_in, known_secrets
from evener_tui.protocol.document import render_document
from evener_tui.protocol.instructions import Instruction, digest_of
from evener_tui.protocol.items import STDIN_NAME, FileItem, split_lines
from evener_tui.providers.tokens import estimate
from evener_tui.sandbox.workspace import Workspace
from evener_tui.session.instructions.resolution import InputRefused
from evener_tui.system.files import FILE_LIMIT, Unreadable, decode_text, read_bytes
from evener_tui.system.secrets import MARK
from evener_tui.text import counted, listed, printable
from evener_tui.tools.files.access import unreadable_because

_RANGE_LIMIT = 64 << 20  # of a file of which only some lines go


def attach(item: FileItem, workspace: Workspace) -> tuple[Instruction, str]:
    """Its entry for the ledger, and the document that the model gets. Blocks; raises `InputRefused`."""
    path = None if item.content is not None else workspace.cwd / os.path.expanduser(item.path)
    try:
        if path:
            _require_open(path, workspace)
        elif item.path != STDIN_NAME:
            _require_open(workspace.cwd / split_lines(item.path)[0], workspace, is_at_hand=True)
        data = _read(path, _RANGE_LIMIT if item.lines else FILE_LIMIT) if path else (item.content or "").encode()
        text = _lines(attached_text(data), item.lines)
    except (FileNotFoundError, ValueError):
        raise InputRefused("source_missing", f"The attached file {printable(item.path)} does not exist.") from None
    except Unreadable as error:
        raise InputRefused("unreadable_source", f"The attached file {printable(item.path)} {error}.") from None
    shown, cut = with_secrets_hidden(text, path)
    document, source = render_document("file", {"name": item.name}, shown), str(path or "")
    remark = "" if text.strip() else "it is empty"
    return Instruction("file", item.name, "turn", source, digest_of(data), estimate(document), remark, cut), document


def with_secrets_hidden(text: str, path: Path | None = None) -> tuple[str, str]:
    """The text, and what its receipt says was hidden. `path` is the file that it is from. Blocks."""
    if path:
        find_secrets_in(path)
    secrets = known_secrets(text)
    shown = secrets.hide(text)
    # Text that came without a file was hidden as it entered the journal.
    names = (
        secrets.names_in(text) if path else list(dict.fromkeys(each.partition(" #")[0] for each in MARK.findall(shown)))
    )
    return shown, f"its secrets are hidden: {listed(names, 5)}" if names else ""


def attached_text(data: bytes) -> str:
    """A file saved with CRLF reads like any other. Elsewhere a carriage return is content, as in a diff, and stays."""
    if b"\0" in data:
        raise Unreadable("is binary or UTF-16; attach UTF-8 text")
    text = decode_text(data)
    return text if data.count(b"\r\n") == data.count(b"\r") == data.count(b"\n") else data.decode("utf-8-sig")


def _require_open(path: Path, workspace: Workspace, *, is_at_hand: bool = False) -> None:
    if why := unreadable_because(workspace, path, is_at_hand=is_at_hand):
        raise InputRefused("policy_denied", f"{printable(str(path))} cannot be attached: it is closed by {why}.")


def _read(path: Path, limit: int) -> bytes:
    if os.path.isdir(path):
        raise Unreadable("is a folder; attach its files, or name it in your message")
    return read_bytes(path, limit)


def _lines(text: str, wanted: tuple[int, int] | None) -> str:
    if wanted is None:
        return text
    lines, (first, last) = re.findall(r".*\n|.+", text), wanted
    if not first <= min(last, len(lines)):
        raise Unreadable(f"has {counted(len(lines), 'line')}, so it has no lines {first}-{last}; choose others")
    return "".join(lines[first - 1 : last])
