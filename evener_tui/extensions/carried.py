"""On a host: what each laptop has carried there, as discovery sees it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from evener_tui.config.folders import state_folder
from evener_tui.problem import Problem
from evener_tui.protocol.carry import PARCEL_FOLDERS


class Carried(Struct, frozen=True):
    folder: Path
    machine: str  # the laptop's name
    links: dict[str, str]  # by a parcel's place, where it leads. Each update of it changes that.


def carried_by(laptop: str) -> Carried:
    """`laptop` is a random id, a hyphen and a name."""
    found = re.fullmatch(r"[0-9a-f]{12}-([A-Za-z0-9-]{1,24})", laptop)
    if found is None:
        raise Problem("A laptop's id is 12 hexadecimal digits, a hyphen, and a name of up to 24 letters and digits.")
    folder = state_folder() / f"carried-{laptop}"  # a sandbox opens only what lies directly in the state folder
    places, links = ["AGENTS.md"], {}
    for kind in PARCEL_FOLDERS:
        with suppress(OSError):
            places += (f"{kind}/{name}" for name in os.listdir(folder / kind))
    for place in places:
        with suppress(OSError):
            links[place] = os.readlink(folder / place)
    return Carried(folder, found[1], links)


def all_carried(laptops: Sequence[str]) -> list[Carried]:
    return [carried_by(laptop) for laptop in laptops]
