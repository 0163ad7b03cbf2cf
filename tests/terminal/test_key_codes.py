"""Every key of kitty's keyboard protocol: https://sw.kovidgoyal.net/kitty/keyboard-protocol/"""

import string

import pytest

from evener_tui.terminal.keyboard import Keyboard
from evener_tui.view.keys import HELP

SHIFT, ALT, CTRL, SUPER, CAPS_LOCK, NUM_LOCK = 1, 2, 4, 8, 64, 128
LOCKS = (0, CAPS_LOCK, NUM_LOCK, CAPS_LOCK | NUM_LOCK)
HELD = {"": 0, "shift+": SHIFT, "alt+": ALT, "ctrl+": CTRL, "super+": SUPER, "ctrl+shift+": CTRL | SHIFT}
HELD |= {"alt+shift+": ALT | SHIFT, "shift+super+": SHIFT | SUPER}

# The specification's table of functional keys, in three parts: those with a name, those that type, and all others.
NAMED = {
    "27u": "escape",
    "13u": "enter",
    "9u": "tab",
    "127u": "backspace",
    "2~": "insert",
    "3~": "delete",
    "1D": "left",
    "1C": "right",
    "1A": "up",
    "1B": "down",
    "5~": "pageup",
    "6~": "pagedown",
    "1H": "home",
    "7~": "home",
    "1F": "end",
    "8~": "end",
    "1P": "f1",
    "1Q": "f2",
    "1S": "f4",
    "57414u": "enter",
    **{f"{code}~": f"f{n}" for n, code in enumerate((11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24), 1)},
    **{f"{57376 + n}u": f"f{13 + n}" for n in range(23)},
    **{
        f"{code}u": name
        for code, name in enumerate(
            ("left", "right", "up", "down", "pageup", "pagedown", "home", "end", "insert", "delete"), 57417
        )
    },
}
KEYPAD = {**{f"{code}u": text for code, text in enumerate("0123456789./*-+", 57399)}, "57415u": "=", "57416u": ","}
OTHERS = ["1E", "57427~", *(f"{code}u" for code in (*range(57358, 57364), *range(57428, 57455)))]
BOUND = {key for bindings in HELP.values() for binding in bindings for key in binding.keys.split()}


def pressed(sequence):
    return [(key.key, key.character) for key in Keyboard().feed(sequence)]


def encoded(key, bits, event=""):
    return f"\x1b[{key[:-1]};{bits + 1}{event}{key[-1]}"


@pytest.mark.parametrize("locks", LOCKS)
def test_every_named_key_with_every_modifier(locks):
    for key, name in NAMED.items():
        for prefix, bits in HELD.items():
            for event in ("", ":1", ":2"):
                assert pressed(encoded(key, bits | locks, event)) == [(prefix + name, None)]
            assert pressed(encoded(key, bits | locks, ":3")) == []


def test_a_key_without_modifiers_leaves_them_out():
    for key, name in NAMED.items():
        assert pressed("\x1b[" + (key[1] if key[1].isupper() else key)) == [(name, None)]


@pytest.mark.parametrize("locks", LOCKS)
def test_the_keypad_types(locks):
    for key, text in KEYPAD.items():
        assert [character for _, character in pressed(encoded(key, locks))] == [text]


def test_no_other_key_types_or_acts():
    for key in [*OTHERS, "57344u", "63743u", "55296u", "99999999u", "0u", "155u", "999~"]:
        for bits in HELD.values():
            assert not [name for name, character in pressed(encoded(key, bits)) if character or name in BOUND]


@pytest.mark.parametrize("locks", LOCKS)
def test_every_shortcut_with_a_letter_works_on_a_cyrillic_layout(locks):
    cyrillic = dict(zip("qwertyuiopasdfghjklzxcvbnm", "йцукенгшщзфывапролдячсмить", strict=True))
    shortcuts = [key for key in BOUND if key[-2:-1] == "+"]
    assert len(shortcuts) > 20
    for shortcut in shortcuts:
        letter, bits = shortcut[-1], HELD[shortcut[:-1]] | locks
        own = cyrillic[letter]
        shifted = ord(own.upper()) if bits & SHIFT else ""
        for code in (ord(letter), f"{ord(own)}:{shifted}:{ord(letter)}"):
            assert pressed(encoded(f"{code}u", bits)) == [(shortcut, None)]


def test_a_latin_layout_keeps_its_own_letters():
    assert pressed("\x1b[99::105;5u") == [("ctrl+c", None)]  # Dvorak has its C where the standard layout has I


@pytest.mark.parametrize(
    ("sequence", "name"),
    [
        *[("\x1b[91;5u", "escape"), ("\x1b[109;5u", "enter"), ("\x1b[105;5u", "tab"), ("\x1b[104;5u", "ctrl+h")],
        *[(undo, "ctrl+underscore") for undo in ("\x1b[45:95;6u", "\x1b[45;6u", "\x1b[47;5u", "\x1b[27;6;95~")],
    ],
)
def test_control_keys_mean_what_they_do_without_the_protocol(sequence, name):
    assert pressed(sequence) == [(name, None)]


def test_text_that_comes_as_a_code_is_typed():
    for character in string.punctuation + "AÄЖ ":
        for sequence in (f"\x1b[27;2;{ord(character)}~", f"\x1b[49:{ord(character)};2u", f"\x1b[0;;{ord(character)}u"):
            assert [text for _, text in pressed(sequence)] == [character]
    assert [text for _, text in pressed("\x1b[0;;26481:20140u")] == ["東", "京"]
