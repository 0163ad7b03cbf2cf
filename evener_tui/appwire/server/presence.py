"""How live sessions know of each other: an empty file beside its socket says that one works, or waits for the user."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress

from evener_tui.appwire.transport.sockets import is_live
from evener_tui.config.folders import sockets_folder

LOOK_EVERY_SECONDS = 3.0
_STATES = ("working", "waiting")


def state_of(live_id: str) -> str:
    return next((state for state in _STATES if (sockets_folder() / f"{live_id}.{state}").exists()), "idle")


class Presence:
    def __init__(self, session_id: str, changed: Callable[[], None], is_followed: Callable[[], bool]) -> None:
        self._id, self._changed, self._is_followed = session_id, changed, is_followed
        self._state = ""
        self.others_waiting = 0
        self._timer = asyncio.get_running_loop().call_later(0, self._look)

    def show(self, state: str) -> None:
        if state != self._state:
            self._state = state
            with suppress(OSError):  # then the session is only listed as idle
                for each in _STATES:
                    (sockets_folder() / f"{self._id}.{each}").unlink(missing_ok=True)
                if state in _STATES:
                    (sockets_folder() / f"{self._id}.{state}").touch(0o600)

    def end(self) -> None:
        self._timer.cancel()
        self.show("idle")

    def _look(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(LOOK_EVERY_SECONDS, self._look)
        if not self._is_followed():  # or many detached tasks would each keep waking all the others
            return
        waiting = sum(path.stem != self._id and is_live(path.stem) for path in sockets_folder().glob("*.waiting"))
        if waiting != self.others_waiting:
            self.others_waiting = waiting
            self._changed()
