"""The keys that terminals report by number: kitty's keyboard protocol, and xterm's `modifyOtherKeys`."""

from __future__ import annotations

import sys

from textual import events
from textual._keyboard_protocol import FUNCTIONAL_KEYS
from textual.keys import _character_to_key

from evener_tui.lazy_regex import lazy_regex

_XTERM = lazy_regex(r"\x1b\[27;(\d+);(\d+)~")
_KITTY = lazy_regex(
    r"\x1b\[(?P<code>\d*)(?::(?P<shifted>\d*)(?::(?P<base>\d*))?)?"
    r"(?:;(?P<modifiers>\d*)(?::(?P<event>\d))?(?:;(?P<text>[\d:]*))?)?(?P<end>[u~A-FHPQS])"
)
_RELEASE = "3"
# Higher bits are Caps Lock and Num Lock, which change no shortcut.
_MODIFIERS = {1: "shift", 2: "alt", 4: "ctrl", 8: "super", 16: "hyper", 32: "alt"}
_NOT_CHARACTERS = range(0xD800, 0xF900)  # surrogates, then the private area in which the protocol numbers its keys
_KEYPAD = {"decimal": ".", "divide": "/", "multiply": "*", "subtract": "-", "add": "+", "equal": "=", "separator": ","}
# Without these protocols, each pair is one byte. People rely on that.
_SAME_BYTE = {
    "ctrl+left_square_bracket": "escape",
    "ctrl+m": "enter",
    "ctrl+i": "tab",
    **dict.fromkeys(("ctrl+slash", "ctrl+minus", "ctrl+shift+minus", "ctrl+7"), "ctrl+underscore"),
}


def numbered_keys(sequence: str) -> list[events.Key] | None:
    """The key that was pressed, or the characters that it typed. `None` if `sequence` is of neither protocol."""
    found = _KITTY.fullmatch(_XTERM.sub("\x1b[\\2;\\1u", sequence))
    if found is None:
        return None
    bits = max(1, int(found["modifiers"] or 1)) - 1
    held = {name for bit, name in _MODIFIERS.items() if bits & bit}
    if found["event"] == _RELEASE:
        return []
    if text := "".join(map(_character, (found["text"] or "").split(":"))):
        return [_typing(character) for character in text]
    name = FUNCTIONAL_KEYS.get(f"{found['code'] or 1}{found['end']}", "")
    character = _KEYPAD.get(name, name) if name else _character(found["code"]) if found["end"] == "u" else ""
    if len(character) != 1:
        return [_shortcut(held, name)] if name else []
    shifted = _character(found["shifted"])
    if held <= {"shift"}:
        return [_typing(each) for each in (shifted or character.upper() if held and not name else character)]
    if not character.isascii():  # shortcuts are named by the Latin letter on the same physical key
        character = _character(found["base"]) or character
    elif not (character.isalpha() or name) and (shifted or character == "_"):
        character, held = shifted or character, held - {"shift"}
    return [_shortcut(held, _character_to_key(character.lower()))]


def _character(number: str | None) -> str:
    """Empty for a control, a numbered key or a number that is no character."""
    code = int(number or 0)
    is_text = (32 <= code < 127 or 160 <= code <= sys.maxunicode) and code not in _NOT_CHARACTERS
    return chr(code) if is_text else ""


def _typing(character: str) -> events.Key:
    return events.Key(_character_to_key(character), character)


def _shortcut(held: set[str], name: str) -> events.Key:
    spelt = "+".join([*sorted(held), name])
    return events.Key(_SAME_BYTE.get(spelt, spelt), None)
