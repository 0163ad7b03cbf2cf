"""The tools that every session has."""

from __future__ import annotations

from typing import Any

from evener_tui.tools.apply_patch import APPLY_PATCH
from evener_tui.tools.edit_file import EDIT_FILE
from evener_tui.tools.glob import GLOB
from evener_tui.tools.grep import GREP
from evener_tui.tools.job import JOB
from evener_tui.tools.read_file import READ_FILE
from evener_tui.tools.shell import SHELL
from evener_tui.tools.tool import Call, Tool
from evener_tui.tools.web_fetch import WEB_FETCH
from evener_tui.tools.write_file import WRITE_FILE

BUILTIN: tuple[Tool[Any, Call], ...] = (
    READ_FILE,
    WRITE_FILE,
    EDIT_FILE,
    APPLY_PATCH,
    SHELL,
    JOB,
    GREP,
    GLOB,
    WEB_FETCH,
)
