"""Which permission modes a session can be switched to."""

from __future__ import annotations

from evener_tui.config.options import Permissions, is_looser

_CYCLE: tuple[Permissions, ...] = ("ask", "accept-edits", "plan", "auto", "allow-all")


def modes_within_reach(began: Permissions, loosest: Permissions, *, can_be_auto: bool) -> tuple[Permissions, ...]:
    """In the order of the cycle. `began` is the mode that this run started in; `loosest` is the settings' limit."""
    is_open = {"auto": can_be_auto, "allow-all": began == "allow-all"}
    return tuple(mode for mode in _CYCLE if not is_looser(mode, loosest) and is_open.get(mode, True))


def next_mode(current: Permissions, reachable: tuple[Permissions, ...]) -> Permissions:
    at = _CYCLE.index(current) + 1
    return next(mode for mode in (*_CYCLE[at:], *_CYCLE[:at]) if mode in reachable)
