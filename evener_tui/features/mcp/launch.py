"""Where and with what one server is started."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from evener_tui.config.folders import state_folder
from evener_tui.config.keys import without_keys_in
from evener_tui.extensions.mcp.entries import Definition, ServerEntry
from evener_tui.problem import Problem
from evener_tui.system.safe_write import make_private

# They prefer code and settings in the folder that they start in to the package that they are asked for.
_LAUNCHER = re.compile(r"npx|npm|pnp[mx]|yarn|bunx?|deno|uv|python[\d.]* (.* )?-[mc]")
_RELATIVE = re.compile(r"\.\.?(/|$)")


@dataclass(frozen=True)
class SessionPlace:
    """Where a session is."""

    cwd: Path
    project: Path
    trusted: bool


@dataclass(frozen=True)
class ServerLaunch:
    definition: Definition  # with its variables filled in
    folder: Path
    variables: dict[str, str]
    remark: str = ""  # why it starts in another folder than the session's


def launch_of(entry: ServerEntry, place: SessionPlace) -> ServerLaunch:
    """Raises as `ServerEntry.filled_in` does."""
    definition = entry.filled_in(place.project)
    inherited = without_keys_in(os.environ)
    if not place.trusted:
        outside = (each for each in os.get_exec_path() if os.path.isabs(each))
        inherited["PATH"] = os.pathsep.join(each for each in outside if not _is_inside(each, place.project))
    variables = {**inherited, **entry.own_variables(place.project), **definition.env}
    definition = replace(definition, command=os.path.expanduser(definition.command))
    if shutil.which(definition.command) and not shutil.which(definition.command, path=variables.get("PATH")):
        where = (
            "is not on the PATH of its `env`" if "PATH" in definition.env else "is in this project, which needs /trust"
        )
        raise Problem(f"Its program `{definition.command}` {where}.")
    words = " ".join([os.path.basename(definition.command), *definition.args])
    if place.trusted or definition.cwd or not re.match(rf"({_LAUNCHER.pattern})( |$)", words):
        return ServerLaunch(definition, _folder(entry, place) / os.path.expanduser(definition.cwd), variables)
    args = (os.path.normpath(place.cwd / each) if _RELATIVE.match(each) else each for each in definition.args)
    remark = "It runs in an empty folder, since it could load code from a project that you have not trusted (/trust)."
    return ServerLaunch(
        replace(definition, args=tuple(args)), make_private(state_folder() / "empty"), variables, remark
    )


def _folder(entry: ServerEntry, place: SessionPlace) -> Path:
    """Where a `cwd` is counted from. A project's entry means the same from each of its sub-folders."""
    if entry.scope == "project":
        return entry.source.parent
    return entry.plugin_root if entry.plugin_root and entry.definition.cwd else place.cwd


def _is_inside(folder: str, project: Path) -> bool:
    """A session in the home folder, or above it, leaves the user's own programs alone."""
    return Path(folder).is_relative_to(project) and not Path.home().is_relative_to(project)


def host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]
