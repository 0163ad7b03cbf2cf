"""What each role in a styled line looks like, in each theme."""

from __future__ import annotations

import os
from functools import cache
from typing import NamedTuple

from evener_tui.config.looks import THEMES

# The terminal theme uses the user's own palette and background, so it suits light and dark alike and
# costs the fewest bytes.
_COLOURS = {
    "terminal": {
        "base": "default on default",
        "ink": "black",  # of reversed text, which on a light background would be white on cyan
        "muted": "dim",
        "accent": "cyan",
        "second": "magenta",
        "good": "green",
        "warn": "yellow",
        "bad": "red",
        "calm": "blue",
    },
    "dark": {
        "base": "#d7d7d7 on #1c1c1c",
        "ink": "#1c1c1c",
        "muted": "#949494",
        "accent": "#5fd7d7",
        "second": "#d7afff",
        "good": "#87d787",
        "warn": "#ffd75f",
        "bad": "#ff8787",
        "calm": "#87afff",
    },
    "light": {
        "base": "#262626 on #ffffff",
        "ink": "#ffffff",
        "muted": "#6c6c6c",
        "accent": "#005f87",
        "second": "#8700af",
        "good": "#008700",
        "warn": "#875f00",
        "bad": "#d70000",
        "calm": "#005fd7",
    },
}

# Whatever must be told apart differs by more than colour.
_ROLES = {
    "muted": "{muted}",
    "accent": "{accent}",
    "good": "{good}",
    "warning": "{warn}",
    "error": "bold {bad}",
    "bold": "bold",
    "italic": "italic",
    "strike": "strike",
    "rule": "{muted}",
    "prompt": "bold {accent}",
    "key": "bold",
    "skill": "bold reverse {accent} on {ink}",
    "command": "bold underline {second}",
    "attachment": "underline {calm}",
    "selected": "reverse",
    "match": "bold underline",
    "heading": "bold {accent}",
    "link": "underline {calm}",
    "code": "{accent}",
    "added": "{good}",
    "removed": "{bad}",
    "changed": "bold underline",
    "invisible": "bold reverse {warn}",
    "keyword": "{second}",
    "string": "{good}",
    "number": "{warn}",
    "name": "{calm}",
    "comment": "italic {muted}",
}
_ATTRIBUTES = ("bold", "dim", "italic", "underline", "reverse", "strike")

# The Linux console's fonts have few symbols. Each stand-in is as wide as what it replaces.
_CONSOLE_GLYPHS = str.maketrans("❯✓✗▸▾■◆▌…→“”↓↑↪⋮⇥␣‹›", '>+x>v#*|~>""v^>:»·<>')


class Palette(NamedTuple):
    theme: str = THEMES[0]
    colour: bool = True
    console: bool = False

    @classmethod
    def for_this_terminal(cls, theme: str) -> Palette:
        return cls(theme, "NO_COLOR" not in os.environ, os.environ.get("TERM") == "linux")

    def glyphs(self, text: str) -> str:
        return text.translate(_CONSOLE_GLYPHS) if self.console else text


class Look(NamedTuple):
    attributes: frozenset[str]
    foreground: str  # the name of one of the terminal's colours, `#rrggbb`, or empty for none
    background: str
    link: str  # the address that a click opens, or empty


@cache
def look(palette: Palette, roles: str) -> Look:
    """The look of space-separated `roles`, later ones on top, over the theme's base. `href=URL` makes a link."""
    names = [role for role in roles.split() if not role.startswith("href=")]
    link = "" if palette.console else roles.partition("href=")[2].partition(" ")[0]  # the console would print it
    colours = _COLOURS[palette.theme if palette.colour else THEMES[0]]
    attributes, foreground, background = set(), "", ""
    for definition in (colours["base"], *(_ROLES[role].format(**colours) for role in names)):
        words, _, behind = definition.partition(" on ")
        background = behind or background
        for word in words.split():
            if word in _ATTRIBUTES:
                attributes.add(word)
            else:
                foreground = word
    if not palette.colour:
        foreground = background = ""
    return Look(frozenset(attributes), foreground, background, link)
