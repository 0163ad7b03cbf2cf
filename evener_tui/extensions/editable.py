"""A file that a client edits, perhaps on another machine."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from evener_tui.problem import Problem, failing_as
from evener_tui.protocol.authoring import SkillText
from evener_tui.system.files import Unreadable, decode_text, read_bytes
from evener_tui.system.safe_write import write_atomically

_NEW_FILE_MODE = 0o644


def open_for_editing(path: str, *, with_text: bool, may_be_new: bool = False) -> SkillText:
    try:
        data = read_bytes(path) if with_text and not (may_be_new and not os.path.lexists(path)) else b""
        return SkillText(path, decode_text(data), hashlib.sha256(data).hexdigest())
    except FileNotFoundError:
        raise Problem(f"{path} does not exist any more.") from None
    except Unreadable as error:
        raise Problem(f"{path} {error}.") from None


def save_edited(now: SkillText, text: str, digest: str) -> None:
    """`digest` is of what the edit began with. A link stays a link, and the file keeps its permissions."""
    if now.digest != digest and now.text != text:
        raise Problem(f"{now.path} was changed by something else meanwhile, so it was not replaced.")
    path = Path(os.path.realpath(now.path))
    with failing_as(f"{path} could not be saved"):
        mode = path.stat().st_mode if path.exists() else _NEW_FILE_MODE
        write_atomically(path, text.encode())
        path.chmod(mode)
