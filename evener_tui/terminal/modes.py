"""Setting the terminal up for the TUI, and back."""

import os
import termios
import tty

INPUT, OUTPUT = 0, 1
# The alternate screen, no wrapping, bracketed paste, and Shift+Enter from xterm, tmux and kitty. Kitty is
# asked only to disambiguate, and for each key's Latin letter: with more, what an input method commits arrives as codes.
_ENTER = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h\x1b[>4;1m\x1b[>5u"
_LEAVE = "\x1b[<u\x1b[>4m\x1b[?2004l\x1b[?7h\x1b[m\x1b[r\x1b[?1049l\x1b[?25h"
_MOUSE = "\x1b[?1002{0}\x1b[?1006{0}"  # buttons and drags: bare movement would fill the link


def entering(mouse: bool) -> str:
    return _ENTER + _MOUSE.format("h") if mouse else _ENTER


def leaving(mouse: bool) -> str:
    return _MOUSE.format("l") + _LEAVE if mouse else _LEAVE


def make_raw() -> None:
    raw = termios.tcgetattr(INPUT)
    raw[tty.IFLAG] &= ~(termios.IXON | termios.IXOFF | termios.ICRNL | termios.INLCR | termios.IGNCR)
    raw[tty.LFLAG] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | termios.ISIG)
    raw[tty.CC][termios.VMIN], raw[tty.CC][termios.VTIME] = 1, 0
    termios.tcsetattr(INPUT, termios.TCSANOW, raw)  # not a flush: keys typed so far are kept


def screen_size() -> tuple[int, int]:
    columns, rows = os.get_terminal_size(OUTPUT)
    return columns or 80, rows or 24
