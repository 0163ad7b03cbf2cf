import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from evener_tui.client.draft import ATOM, Chip, Draft, Paste, Picture
from evener_tui.client.draft_items import from_items, to_items
from evener_tui.client.draft_record import from_record, to_record
from evener_tui.problem import Problem
from evener_tui.protocol.items import ImageItem
from evener_tui.protocol.limits import DRAFT_LIMIT
from evener_tui.view.composer.editor import Editor
from evener_tui.view.composer.wrapping import rows_around
from evener_tui.view.keys import EDITING_ACTIONS
from evener_tui.view.styled import width_of

TIDY, LINT = Chip("skill", "tidy"), Chip("command", "pkg:lint")
SHOT = Picture(ImageItem("image/png", "AAAA", "a.png"))


def editing(*runs, cursor=None):
    editor = Editor()
    editor.reset(Draft.of(runs))
    if cursor is not None:
        editor.move_to(cursor)
    return editor


@pytest.mark.parametrize(
    ("following", "expected"),
    [("", " "), ("next", " next"), (", then", ", then"), (" next", " next"), (".", "."), ("-x", " -x"), (":a", " :a")],
)
def test_completion_adds_a_space_only_where_the_name_would_be_joined(following, expected):
    editor = editing(f"run /ti{following}", cursor=7)
    editor.place(4, TIDY)
    assert editor.draft == Draft.of(["run ", TIDY, expected])


@pytest.mark.parametrize(("action", "cursor"), [("delete left", 3), ("delete right", 2)])
def test_a_chip_is_deleted_whole_and_undone_whole(action, cursor):
    editor = editing("a ", TIDY, " b", cursor=cursor)
    editor.act(action)
    assert editor.draft == Draft("a  b")
    editor.act("undo")
    assert editor.draft == Draft.of(["a ", TIDY, " b"])


def test_placing_a_chip_is_one_step_of_undo_and_redo():
    editor = Editor()
    for letter in "/ti":
        editor.type(letter)
    editor.place(0, TIDY)
    editor.act("undo")
    assert editor.draft == Draft("/ti")
    editor.act("redo")
    assert editor.draft == Draft.of([TIDY, " "])


@pytest.mark.parametrize(
    ("cursor", "keys", "expected"),
    [(1, "xy", [TIDY, " xy"]), (0, "xy", ["xy ", TIDY]), (1, ",", [TIDY, ","]), (1, ":ab", [TIDY, " :ab"])],
)
def test_typing_against_a_chip_separates_the_two(cursor, keys, expected):
    editor = editing(TIDY, cursor=cursor)
    for letter in keys:
        editor.type(letter)
    assert editor.draft == Draft.of(expected)


def test_backspace_steps_over_the_space_that_keeps_a_chip_apart():
    editor = editing(TIDY, " x", cursor=2)
    editor.act("delete left")
    assert (editor.draft, editor.cursor) == (Draft.of([TIDY, " x"]), 1)


@pytest.mark.parametrize("grapheme", ["👩‍👩‍👧", "🇯🇵", "e\u0301", "東"])
def test_backspace_takes_a_whole_grapheme(grapheme):
    editor = editing(f"a{grapheme}")
    editor.act("delete left")
    assert editor.draft == Draft("a")


def test_kills_accumulate_and_yank_brings_chips_back():
    editor = editing("one ", TIDY, " two")
    for action in ("kill spaced-word-left", "kill spaced-word-left", "move line-start", "yank"):
        editor.act(action)
    assert editor.draft == Draft.of([TIDY, " twoone "])


def test_typing_replaces_the_selection():
    editor = editing("keep this")
    editor.act("select word-left")
    editor.type("x")
    assert editor.draft == Draft("keep x")


def test_history_is_walked_from_the_edges_and_keeps_what_was_being_typed():
    editor = editing("two\nrows")
    editor.history = [Draft.of([TIDY, " old"])]
    editor.act("move up")
    assert editor.draft == Draft("two\nrows")
    editor.act("move up")
    assert (editor.draft.atoms, editor.unsent) == ((TIDY,), Draft("two\nrows"))
    assert editor.take().atoms == (TIDY,)
    assert editor.draft == Draft("two\nrows")


def test_edits_to_history_are_kept_and_a_sent_draft_never_stays():
    editor = editing("mine")
    editor.history = [Draft("old")]
    editor.act("move up")
    editor.type("er")
    editor.act("move down")
    assert editor.unsent == Draft("mine\nolder")
    editor.history.clear()
    editor.act("move up")
    assert editor.draft == Draft("older")
    editor.act("undo")
    assert (editor.take(), editor.draft) == (Draft("mine"), Draft())


def test_undoing_a_recall_goes_back_to_the_users_own_draft():
    editor = Editor("mine")
    editor.history = [Draft("earlier")]
    editor.act("move up")
    editor.act("undo")
    editor.type(" too")
    assert editor.unsent == Draft("mine too")
    assert (editor.take(), editor.draft) == (Draft("mine too"), Draft())


def test_an_edit_to_a_recalled_input_can_be_recalled_after_another_is_sent():
    editor = Editor("mine")
    editor.history = [Draft("earlier")]
    editor.act("move up")
    editor.type(" and more")
    editor.act("move down")
    editor.take()
    assert editor.history == [Draft("earlier"), Draft("earlier and more")]


def test_a_large_paste_is_one_unit_that_can_be_opened():
    text = "line\n" * 500
    editor = editing("see ")
    editor.paste(text.replace("\n", "\r\n"))
    assert (editor.draft.atoms[0].label, editor.draft.expanded()) == ("[paste: 500 lines]", f"see {text}")
    editor.unfold()
    assert editor.draft == Draft(f"see {text}")


def test_a_paste_past_the_limit_is_refused_and_the_draft_stays():
    editor = editing("mine")
    with pytest.raises(Problem, match="4 MiB"):
        editor.paste("é" * (DRAFT_LIMIT // 2))
    assert editor.draft == Draft("mine")


TEXTS = st.lists(
    st.sampled_from([*"ab /:-.,\n\t東", "🙂", "👩‍👩‍👧", "e\u0301", "/tidy", "\x00", "\x1b[31m"]), max_size=5
).map("".join)
STEPS = st.one_of(
    st.tuples(st.just("type"), TEXTS),
    st.tuples(st.just("paste"), st.sampled_from(["x\n" * 20, "tail /tidy"])),
    st.tuples(st.just("place"), st.sampled_from([TIDY, LINT, Chip("command", "tidy"), SHOT])),
    st.tuples(st.just("act"), st.sampled_from(sorted(set(EDITING_ACTIONS.values())))),
)


@settings(max_examples=300)
@given(st.lists(STEPS, max_size=30), st.integers(4, 30))
def test_any_editing_keeps_chips_whole_and_can_be_undone(steps, width):
    editor = Editor()
    editor.width = width
    for kind, value in steps:
        editor.place(editor.cursor, value) if kind == "place" else getattr(editor, kind)(value)
        draft = editor.draft
        assert draft.text.count(ATOM) == len(draft.atoms)
        assert editor.cursor in {0, *(found.end() for found in regex.finditer(r"\X", draft.text))}
        assert from_record(to_record(draft, lambda _: "file"), lambda _: SHOT.image) == draft
        unfolded = Draft.of(run.text if isinstance(run, Paste) else run for run in draft.runs())
        assert from_items(to_items(draft)) == unfolded
        rows, at = rows_around(draft, editor.cursor, width, 1000)
        assert rows[at].start <= editor.cursor <= rows[at].end
        assert all(width_of(row.line(range(0))) <= width + 1 for row in rows)
        assert sum(len(row.cells) for row in rows) == len(regex.findall(r"(?!\n)\X", draft.text))
    for _ in steps:
        editor.act("undo")
    assert editor.draft == Draft()


def test_a_very_long_line_is_laid_out_only_near_the_cursor():
    draft = Draft("word " * 200_000)
    rows, at = rows_around(draft, 500_003, 40, 5)
    assert len(rows) == 11
    assert rows[at].position_at(rows[at].column_of(500_003)) == 500_003


@pytest.mark.parametrize(("text", "left"), [("ที่", "ที"), ("ซ้ำ", "ซ้"), ("कि", "क"), ("ae\u0301", "a"), ("a👍🏽", "a")])
def test_backspace_takes_a_mark_that_was_typed_alone_and_otherwise_a_whole_character(text, left):
    editor = editing(text)
    editor.act("delete left")
    assert editor.draft.text == left
