"""The frame writer, against a terminal emulator."""

import inspect

import pyte
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len, set_cell_size
from textual import _xterm_parser
from textual.app import App

from evener_tui.terminal.frames import PLAIN, FrameWriter, Pen

PENS = [
    *(PLAIN, Pen(frozenset("1")), Pen(frozenset("7")), Pen(frozenset("14"), "35")),
    *(Pen(foreground="38;5;80"), Pen(background="48;2;1;2;3"), Pen(frozenset("3"), "31", "44")),
]
WORDS = st.sampled_from(
    ["a", "the quick brown fox ", " ", "      ", "東京", "🙂", "─────", "e\u0301", "jumps over it all"]
)
ROWS = st.lists(st.tuples(WORDS, st.sampled_from(PENS)), max_size=6).map(tuple)
CHANGES = st.one_of(
    st.tuples(st.just("row"), st.integers(0, 11), ROWS),
    st.tuples(st.just("type"), st.integers(0, 11), ROWS),
    st.tuples(st.just("scroll"), st.integers(0, 5), st.integers(6, 12), st.integers(-4, 4)),
    st.tuples(st.just("dialog"), st.integers(0, 11), st.lists(ROWS, max_size=5)),
    st.tuples(st.just("resize"), st.integers(1, 60), st.integers(1, 12)),
    st.tuples(st.just("editor")),
)


def cut(row, width):
    spans = []
    for text, pen in row:
        spans.append((set_cell_size(text, min(width, cell_len(text))), pen))
        width -= cell_len(spans[-1][0])
    return tuple(spans)


def repainted(rows, width):
    """The plainest possible drawing, which shares no code with the writer."""
    screen = emulator(width, len(rows))
    for y, row in enumerate(rows):
        codes = (";".join(["0", *pen.attributes, *filter(None, pen[1:])]) for _, pen in row)
        pyte.Stream(screen).feed(
            f"\x1b[{y + 1}H" + "".join(f"\x1b[{c}m{t}" for c, (t, _) in zip(codes, row, strict=True))
        )
    return screen


def emulator(width, height):
    screen = pyte.Screen(width + 1, height)  # pyte combines a mark with the wrong cell at the right edge
    screen.reset_mode(pyte.modes.DECAWM)
    return screen


def seen(screen):
    def visible(cell):
        unmarked = cell.data == " " and not (cell.reverse or cell.underscore)
        return (" ", cell.bg) if unmarked else cell

    return [[visible(screen.buffer[y][x]) for x in range(screen.columns - 1)] for y in range(screen.lines)]


@settings(max_examples=150)
@given(st.lists(ROWS, min_size=12, max_size=12), st.lists(CHANGES, max_size=8), st.booleans())
def test_replaying_its_output_gives_the_same_screen_as_a_full_repaint(rows, changes, erases_in_colour):
    writer, width, height = FrameWriter(erases_in_colour=erases_in_colour), 50, 12
    screen = emulator(width, height)
    for number, (kind, *how) in enumerate([("start",), *changes]):
        if kind in ("row", "type"):
            rows[how[0]] = rows[how[0]] * (kind == "type") + how[1]
        elif kind == "scroll":
            part = rows[how[0] : how[1]]
            rows[how[0] : how[1]] = part[how[2] :] + part[: how[2]]
        elif kind == "dialog":
            rows = (rows[: how[0]] + how[1] + rows[how[0] + len(how[1]) :])[:12]
        elif kind == "resize":
            width, height = how
            screen = emulator(width, height)
            writer.forget()
        elif kind == "editor":
            pyte.Stream(screen).feed("\x1b[2;3r\x1b[41mleft by the editor")
            writer.forget()
        frame = [cut(row, width) for row in rows[:height]]
        cursor = (number % width, number % height) if number % 3 else None
        pyte.Stream(screen).feed(writer.write(frame, width, cursor))
        assert seen(screen) == seen(repainted(frame, width))
        assert (None if screen.cursor.hidden else (screen.cursor.x, screen.cursor.y)) == cursor


def test_a_key_costs_its_letter_and_an_unchanged_frame_nothing():
    writer = FrameWriter(erases_in_colour=True)
    writer.write([(("hell", PLAIN),)], 80, (4, 0))
    assert writer.write([(("hello", PLAIN),)], 80, (5, 0)) == "o"
    assert writer.write([(("hello", PLAIN),)], 80, (5, 0)) == ""
    assert writer.write([(("hello ", PLAIN),)], 80, (6, 0)) == " "


@pytest.mark.parametrize("shift", [1, -3])
def test_rows_that_only_moved_are_not_written_again(shift):
    def frame(first):
        return [((f"this is row number {n} of the text", PLAIN),) for n in range(first, first + 20)]

    writer = FrameWriter(erases_in_colour=True)
    writer.write(frame(10), 80, None)
    assert writer.write(frame(10 + shift), 80, None).count("this is row") == abs(shift)


def test_textuals_private_parts_are_as_the_terminal_package_expects():
    """If this fails, Textual has changed: read `evener_tui/terminal` against it before widening the pin."""

    def parameters(function):
        return list(inspect.signature(function).parameters)[1:]

    assert parameters(App._display) == ["screen", "renderable"]
    assert parameters(App._set_pointer_shape) == ["shape"]
    assert parameters(App._fatal_error) == parameters(App._close_messages_no_wait) == []
    assert parameters(_xterm_parser.XTermParser._sequence_to_key_events) == ["sequence", "alt"]
    assert {"_batch_count", "_driver", "_exit_renderables"} <= vars(App()).keys()
