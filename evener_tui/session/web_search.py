"""Turning the provider's web search on or off, in the user's own `launch.toml`."""

from __future__ import annotations

import asyncio
import os
from pathlib import Path

from evener_tui.config.folders import config_folder
from evener_tui.config.launch_file import launch_table
from evener_tui.problem import Problem
from evener_tui.session.opening import rediscover
from evener_tui.session.runtime import Runtime
from evener_tui.system.files import read_optional_text
from evener_tui.system.safe_write import save_file


async def switch_web_search(runtime: Runtime, on: bool) -> None:
    await asyncio.to_thread(_save, on)
    await rediscover(runtime)
    if on and not runtime.config.searches_web:
        raise Problem(
            "web_search = true is saved, but search stays off here: a WebSearch rule, disabled_tools, the project's "
            "settings or --sandbox-net off forbids it."
        )


def _save(on: bool) -> None:
    import tomlkit

    path = Path(os.path.realpath(config_folder() / "launch.toml"))  # a link to a file kept elsewhere stays a link
    launch_table(path)  # it names any mistake in the file
    document = tomlkit.parse(read_optional_text(path) or "")
    document["web_search"] = on
    save_file(path, tomlkit.dumps(document).encode())
