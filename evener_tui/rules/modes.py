"""Which permission modes a session can be switched to."""

from __future__ import annotations

from evener_tui.config.options import Permissions, is_looser

_CYCLE: tuple[Permissions, ...] = ("ask", "accept-edits", "plan", "allow-all")


def modes_within_reach(began: Permissions, loosest: Permissions) -> tuple[Permissions, ...]:
    """In the order of the cycle. `began` is the mode that this run started in; `loosest` is the settings' limit."""
    return tuple(mode for mode in _CYCLE if not is_looser(mode, loosest) and mode in (began, *_CYCLE[:-1]))


def next_mode(current: Permissions, began: Permissions, loosest: Permissions) -> Permissions:
    reachable, at = modes_within_reach(began, loosest), _CYCLE.index(current) + 1
    return next(mode for mode in (*_CYCLE[at:], *_CYCLE[:at]) if mode in reachable)
