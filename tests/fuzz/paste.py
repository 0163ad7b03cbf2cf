"""No input breaks the keyboard. A paste, however it is split or stalled, never presses a key."""

import re

from textual import events

from evener_tui.client.draft import typed
from evener_tui.terminal.keyboard import Keyboard

START, END = "\x1b[200~", "\x1b[201~"

# The first byte is the size of the pieces in which the rest arrives.
SEEDS = [
    b"\x03a\x1b[31mb\rc\x1b[201",
    b"\x01\x1b[13u\x1b[27;2;13~\x1b]52;c;aGk=\x07\x1b[200~\r\n\xe6\x9d\xb1",
    b"\x05\x1b[<64;10;5M\x1b[3;4R\x1b\x1b[A\x1bOP\x1b[[A\x1bz\x1b[97;2;65u\x1b[201~\r",
]


def heard(text, size, *, stalling=False):
    keyboard, messages = Keyboard(), []
    for at in range(0, len(text), size):
        messages += keyboard.feed(text[at : at + size])
        if stalling and at >= len(START):
            messages += keyboard.expire()
    return messages


def check(data):
    size, text = sum(data[:1]) % 16 + 1, data[1:].decode(errors="replace")
    heard(text, size, stalling=True)

    inside = text.partition(END)[0]
    *pastes, key = heard(f"{START}{inside}{END}x", size)
    assert key.key == "x"
    assert [paste.text for paste in pastes] == [paste.text for paste in heard(START + inside + END, 1 << 30)]
    pasted = typed("".join(paste.text for paste in pastes))
    assert not re.search(r"[\x00-\x08\x0b\r\x0e-\x1f\x7f-\x9f]", pasted)
    if inside.isprintable():
        assert pasted == inside
    if "\x03" not in inside:  # Ctrl+C is the way out of a stalled paste
        assert all(isinstance(each, events.Paste) for each in heard(START + inside + END, size, stalling=True))
