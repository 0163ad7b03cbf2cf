from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual import events

from evener_tui.terminal.keyboard import Keyboard

PAUSE = None


def heard(*chunks):
    keyboard, messages = Keyboard(), []
    for chunk in chunks:
        messages += keyboard.expire() if chunk is PAUSE else keyboard.feed(chunk)
    return [
        each.key if isinstance(each, events.Key) else (each.text,) if isinstance(each, events.Paste) else type(each)
        for each in messages
    ]


@pytest.mark.parametrize(
    ("sequence", "key"),
    [
        *[("\r", "enter"), ("\n", "ctrl+j"), ("\x1b[13;2u", "shift+enter"), ("\x1b[27;2;13~", "shift+enter")],
        *[("\x1b\r", "alt+enter"), ("\x1bz", "alt+z"), ("\x1bb", "alt+b"), ("\x1b\x7f", "alt+backspace")],
        *[("\x1b[122;6u", "ctrl+shift+z"), ("\x1b[27;6;90~", "ctrl+shift+z"), ("\x1b[99;5u", "ctrl+c")],
        *[("\x1b[27u", "escape"), ("\x1bOP", "f1"), ("\x1b[11~", "f1"), ("\x1b[[B", "f2"), ("\x1b[1~", "home")],
        *[("\x1b[1;5D", "ctrl+left"), ("\x1b\x1b[D", "alt+left"), ("\x1b[27;2;74~", "J"), ("\x1b[32;2u", "space")],
    ],
)
def test_each_terminals_spelling_of_a_key(sequence, key):
    assert heard(sequence) == [key]


def test_what_an_input_method_commits_is_text():
    assert heard("東京都庁舎") == list("東京都庁舎")


def test_escape_alone_is_known_after_a_pause():
    assert heard("\x1b") == []
    assert heard("\x1b", PAUSE, "a") == ["escape", "a"]


def test_escape_is_not_swallowed_by_a_report_that_follows_it():
    assert heard("\x1b", "\x1b[5;7R") == ["escape", events.CursorPosition]


@given(st.lists(st.integers(0, 60), max_size=6))
def test_where_the_link_splits_the_input_changes_nothing(cuts):
    text = "a\x1b[200~x\x1b[31m\ry\x1b[201~\x1b[<64;10;5M\x1b[13;2u\x1b[5;7R\x1bOAb"
    edges = [0, *sorted(cuts), len(text)]
    chunks = [text[start:end] for start, end in pairwise(edges)]
    expected = ["a", ("x\x1b[31m\ry",), events.MouseScrollUp, "shift+enter", events.CursorPosition, "up", "b"]
    assert heard(*chunks) == expected


def test_a_stalled_paste_stays_a_paste_until_ctrl_c():
    assert heard("\x1b[200~one", PAUSE, "\rtwo\x1b[201~x") == [("one",), ("\rtwo",), "x"]
    assert heard("\x1b[200~one", PAUSE, "\x03", "x") == [("one",), "ctrl+c", "x"]
    assert heard("\x1b[200~one", PAUSE, "\x1b[99;5u", "x") == [("one",), "ctrl+c", "x"]


def test_a_mouse_report_cut_after_its_escape_types_nothing():
    assert heard("\x1b", PAUSE, "[<64;10;5M") == ["escape", events.MouseScrollUp]


def test_lines_that_come_at_once_are_a_paste_until_a_pause():
    assert heard("one\rtwo\rthree", PAUSE, "\r") == [("one\rtwo\rthree",), "enter"]
    assert heard("a\r\nb\tc", "\r", "\x1b[5;7R", "\r", PAUSE) == [("a\r\nb\tc\r",), events.CursorPosition, ("\r",)]
    assert heard("go\r", "on\r\r") == ["g", "o", "enter", "o", "n", "enter", "enter"]


@pytest.mark.parametrize(
    "answer",
    ["\x1b]11;rgb:1414/1414/1414\x07", "\x1b]10;rgb:e4/e4/e4\x1b\\", "\x1bP>|tmux 3.4\x1b\\", "\x1b_Gi=1;OK\x1b\\"],
)
def test_an_answer_to_another_program_types_nothing_wherever_it_is_split(answer):
    for cut in range(len(answer)):
        assert heard("a" + answer[:cut], answer[cut:] + "b") == ["a", "b"]


def test_older_terminals_keys_and_mouse_type_nothing():
    assert heard("\x1b[7$a\x1b[M`!!b\x1b[M #\ufffdc") == ["shift+home", "a", events.MouseScrollUp, "b", "c"]
