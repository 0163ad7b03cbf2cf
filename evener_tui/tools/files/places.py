"""From the path that a model wrote to the file that it means, and back."""

from __future__ import annotations

import os
import unicodedata
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.rules.path_rules import spellings
from evener_tui.sandbox.policy import TMP, Policy, policy_of
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.paths import real
from evener_tui.tools.tool import ToolError

LONGEST_PATH = 4096


class Place(Struct, frozen=True):
    path: Path  # with no links left in it
    name: str  # for the model and the user
    policy: Policy
    cwd: Path
    aliases: tuple[str, ...] = ()  # see `OnPath.aliases`


def locate(workspace: Workspace, written: str) -> Place:
    if "\0" in written or len(written) > LONGEST_PATH:
        raise ToolError(f"A path cannot hold NUL or be longer than {LONGEST_PATH:,} characters.")
    place = place_of(workspace, policy_of(workspace), os.path.join(real(workspace.cwd), os.path.expanduser(written)))
    if (written.isascii() and "\\x" not in written) or place.policy.access(place.path) == "none":
        return place
    stored = place_of(workspace, place.policy, str(_as_stored(place.path)))
    return replace(stored, aliases=tuple(dict.fromkeys((*place.aliases, *stored.aliases))))


def _as_stored(path: Path) -> Path:
    """`path`, with each name that does not exist replaced by the only one in its folder that is typed the same."""
    found = Path(path.anchor)
    for name in path.parts[1:]:
        alike = []
        if not os.path.lexists(found / name):
            with suppress(OSError):
                alike = [each for each in os.listdir(found) if as_typed(each) == as_typed(name)]
        found /= alike[0] if len(alike) == 1 else name
    return found


def place_of(workspace: Workspace, policy: Policy, absolute: str) -> Place:
    path, aliases = real(absolute), spellings(absolute)
    if inside := _in_temp(workspace, policy, path):
        path, aliases = real(inside), (*aliases, *spellings(inside)[1:])
    return Place(path, name_of(workspace, path), policy, real(workspace.cwd), aliases)


def resolved(workspace: Workspace, policy: Policy, absolute: Path) -> Path:
    """As `place_of(...).path`, and quicker."""
    path = real(absolute)
    inside = _in_temp(workspace, policy, path)
    return real(inside) if inside else path


def _in_temp(workspace: Workspace, policy: Policy, path: Path) -> Path | None:
    """Where `path` really is, if the sandbox shows the session's own folder as /tmp."""
    if TMP not in policy.rules or policy.rule_for(path) != TMP:
        return None
    inside = workspace.temp / path.relative_to(TMP)
    # Only `auto` leaves the file tools the real one too, for a file that the user has put there.
    is_the_users = policy.rules[TMP] != "none" and os.path.lexists(path) and not os.path.lexists(inside)
    return None if is_the_users else inside


def name_of(workspace: Workspace, path: Path) -> str:
    """The path as a command would write it."""
    if workspace.is_confined and path.is_relative_to(workspace.temp):
        path = TMP / path.relative_to(workspace.temp)
    elif path.is_relative_to(cwd := real(workspace.cwd)):
        path = path.relative_to(cwd)
    return legible_name(str(path))


def legible_name(name: str) -> str:
    """A byte that is not UTF-8 is written as `\\xe9`, so that names which differ in one can be told apart."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def as_typed(name: str) -> str:
    """A stored name as a model would write it back: legible, and with its accents composed."""
    return name if name.isascii() else unicodedata.normalize("NFC", legible_name(name))


def legible(text: str) -> str:
    """Text that was decoded with `surrogateescape`, made fit for JSON."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
