"""The names that the TUI keeps for its own controls."""

from evener_tui.protocol.controls import RESERVED_NAMES

BUILTIN_NAMES = RESERVED_NAMES
