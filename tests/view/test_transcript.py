import pytest
from hypothesis import given
from hypothesis import strategies as st

from evener_tui.protocol import events as ev
from evener_tui.protocol.changes import Diffs, FileDiff
from evener_tui.protocol.items import TextItem
from evener_tui.protocol.messages import AssistantMessage, Retrying, TextDelta, ToolCall
from evener_tui.protocol.results import Approval, Result
from evener_tui.protocol.tasks import TaskRow
from evener_tui.view import parts
from evener_tui.view.prose.blocks import Blocks
from evener_tui.view.prose.markdown import code_in
from evener_tui.view.rewinds import diff_sections
from evener_tui.view.styled import plain, width_of
from evener_tui.view.task_rows import task_step
from evener_tui.view.transcript import entries as en
from evener_tui.view.transcript.export import as_markdown
from evener_tui.view.transcript.fold import Transcript
from evener_tui.view.transcript.reading import TranscriptReading
from evener_tui.view.transcript.setup_notices import folded
from evener_tui.view.transcript.turn_work import TurnWork


def reading_of(*events, level=en.TOOLS, width=60, height=200):
    reading = TranscriptReading(Transcript(), level)
    reading.viewport.width, reading.viewport.height = width, height
    for event in events:
        reading.transcript.apply(event)
    return reading


def shown(reading):
    return [plain(line) for _, line in reading.viewport.rows()]


def answer(text):
    return ev.ModelReplied(AssistantMessage(text))


def turns(count):
    for n in range(count):
        yield ev.InputAdmitted(f"i{n}", (TextItem(f"question {n}"),))
        yield ev.ModelReplied(AssistantMessage(calls=(ToolCall("c", "shell", f'{{"command": "step {n}"}}'),)))
        yield ev.ToolFinished("c", "shell", Result(f"output {n}\nmore", brief="exit 0"))
        yield answer(f"answer {n} " + "word " * 30)


MARKDOWN = st.lists(
    st.sampled_from(
        [
            *("\n", "\n\n", "```", "```py\n", "~~~", "- ", "1. ", "> ", "# ", "    ", "**", "`", "| a | b |\n|-|-|\n"),
            *("word ", "東京🙂", "[/tmp/x]", "rows[i and", "\x1b]52;c;aGk=\x07", "\r", "\t", "&#27;", "x" * 70),
        ]
    ),
    max_size=25,
)


@given(MARKDOWN, st.integers(20, 80))
def test_an_answer_looks_the_same_however_it_was_streamed_and_commands_no_terminal(pieces, width):
    streamed = reading_of(width=width)
    for piece in pieces:
        streamed.transcript.apply(TextDelta(piece))
        shown(streamed)
    assert shown(streamed) == shown(reading_of(TextDelta("".join(pieces)), width=width))
    assert all(letter >= " " for line in shown(streamed) for letter in line)


def test_markdown_is_rendered_and_markup_of_any_other_kind_is_text():
    text = "# Title\n\nsome **bold** [red]x[/red] <b>y</b>\n\n3. three\n\n4. four\n\n```python\nreturn 1\n```\nend"
    reading = reading_of(answer(text))
    lines = ["Title", "some bold [red]x[/red] <b>y</b>", "3. three", "4. four", "  return 1", "end"]
    assert [line[3:] for line in shown(reading) if line] == lines
    assert ("return", "keyword") in [span for _, line in reading.viewport.rows() for span in line]


@pytest.mark.parametrize("width", [24, 40, 80])
def test_a_table_fits_any_width_and_loses_no_word(width):
    cells = ["alpha beta gamma", "delta", "epsilon zeta eta theta", "iota"]
    reading = reading_of(answer(f"|a|b|c|d|\n|-|-|-|-|\n|{'|'.join(cells)}|"), width=width)
    assert all(width_of(line) <= width for _, line in reading.viewport.rows())
    assert all(word in " ".join(shown(reading)) for word in " ".join(cells).split())


def test_a_long_table_stays_a_table():
    reading = reading_of(answer("|a|b|\n|-|-|\n" + "|some words|more of them|\n" * 400), height=1000)
    assert sum("some words  more of them" in line for line in shown(reading)) == 400


def test_a_long_code_block_is_laid_out_in_pieces_and_copied_whole():
    code = "".join(f"x = {n}\n" for n in range(5000))
    blocks = Blocks(f"```python\n{code}```\n")
    assert max(block.source.count("\n") for block in blocks.all()) < 100
    assert "".join(block.source for block in blocks.all()) == code
    assert code_in(blocks.text) == [code]


def test_a_retried_stream_is_not_shown_twice():
    reading = reading_of(TextDelta("half an"), Retrying(1, 5, 2.0, "dropped"), TextDelta("whole"), answer("whole"))
    assert [line.strip() for line in shown(reading) if line] == ["! dropped. Trying again in 2 s (1 of 5).", "whole"]


def test_only_what_is_in_sight_is_laid_out():
    reading = reading_of(*turns(2000), height=20)
    parts.lines_of.cache_clear()
    for reading.level in range(en.FULL + 1):
        assert "answer 1999" in "".join(shown(reading))
    assert parts.lines_of.cache_info().misses < 60


def test_the_place_is_kept_through_new_text_a_new_level_and_a_new_width():
    reading = reading_of(*turns(50), height=10)
    reading.browse()
    reading.query = "question 20"
    reading.find(-1)
    reading.viewport.top = next(place for place, line in reading.viewport.rows() if "question 20" in plain(line))
    reading.leave()
    reading.transcript.apply(TextDelta("more\n\n" * 50))
    for reading.level, reading.viewport.width in zip(range(5), (30, 100, 45, 80, 60), strict=True):
        assert shown(reading)[0] == " ❯ question 20"


def test_scrolling_passes_every_row_once_and_follows_the_end_again():
    everything = shown(reading_of(*turns(5)))
    reading = reading_of(*turns(5), height=7)
    reading.scroll(-1000)
    tops = []
    while reading.viewport.top:
        tops.append(shown(reading)[0])
        reading.scroll(1)
    assert tops + shown(reading) == everything


def test_search_opens_a_match_that_the_level_hides():
    reading = reading_of(*turns(300), level=en.CHAT, height=10)
    reading.browse()
    reading.query = "OUTPUT 7"
    assert reading.find(-1, from_end=True)
    assert "   │ output 79" in shown(reading)
    assert reading.find(-1)
    assert "   │ output 78" in shown(reading)
    reading.query = "absent"
    assert not reading.find(1)


def test_long_output_says_how_much_is_hidden_and_opens_whole():
    call = ev.ModelReplied(AssistantMessage(calls=(ToolCall("c", "shell", "{}"),)))
    output = "\n".join(f"line {n}" for n in range(100))
    reading = reading_of(call, ev.ToolFinished("c", "shell", Result(output)), level=en.ACTIVITY)
    assert "… 80 more lines" in shown(reading)[-1]
    reading.browse()
    reading.toggle()
    assert shown(reading)[-1].endswith("line 99")
    reading.toggle()
    assert len(shown(reading)) == 4


def called(name, result, *between):
    call = ToolCall("c", name, '{"command": "it"}')
    return ev.ModelReplied(AssistantMessage(calls=(call,))), *between, ev.ToolFinished("c", name, result)


def test_an_edit_shows_its_changed_lines_with_their_numbers_and_changed_words():
    diff = "--- a/f\n+++ b/f\n@@ -9,2 +9,3 @@\n same\n-while True:\n+while not late():\n+--- x\n@@ -98 +99 @@\n-a\n+b\n"
    reading = reading_of(*called("edit_file", Result("Edited.", brief="+3 -2", diff=diff)))
    lines = ["10 - while True:", "10 + while not late():", "11 + --- x", "98 - a", "99 + b"]
    assert [line.strip() for line in shown(reading)[1:]] == lines
    changed = [text for _, line in reading.viewport.rows() for text, roles in line if "changed" in roles]
    assert changed == ["True", "not late()"]


def test_a_long_diff_says_how_much_is_hidden_and_opens_whole():
    diff = "--- /dev/null\n+++ b/f\n@@ -0,0 +1,50 @@\n" + "".join(f"+line {n}\n" for n in range(1, 51))
    reading = reading_of(*called("write_file", Result("Created.", diff=diff)))
    assert "… 42 more lines" in shown(reading)[-1]
    reading.browse()
    reading.toggle()
    assert shown(reading)[-1].endswith("50 + line 50")


def test_a_command_shows_its_last_lines():
    output = "".join(f"line {n}\n\n" for n in range(50))
    failed = reading_of(*called("shell", Result(output + "[Exit code 1.]", True, "exit 1")))
    assert shown(failed) == ["   ✗ shell it · exit 1", *(f"   │ line {n}" for n in range(46, 50))]
    confined = reading_of(*called("shell", Result(output + "[Exit code 1.]\n[It is closed.]\n[Ask.]", True, "exit 1")))
    assert shown(confined) == [*shown(failed), "   │ [It is closed.]"]
    passed = reading_of(*called("shell", Result(output + "[What it left running goes on.]", brief="exit 0")))
    assert shown(passed) == ["   ▸ shell it · exit 0", *(f"   │ line {n}" for n in range(47, 50))]
    silent = reading_of(*called("shell", Result("[No output. Exit code 0.]", brief="exit 0")))
    assert shown(silent) == ["   ▸ shell it · exit 0"]


@pytest.mark.parametrize(("decision", "word"), [("once", "allowed"), ("deny", "denied")])
def test_an_approval_is_said_once_at_every_level_and_in_an_export(decision, word):
    asked = ev.ApprovalRequested("c", Approval("Run this command?", "command", "it", "", ""))
    events = called("shell", Result("…", decision == "deny"), asked, ev.ApprovalAnswered("c", decision))
    for level in range(en.FULL + 1):
        rows = [line for line in shown(reading_of(*events, level=level)) if word in line]
        assert len(rows) == 1
        assert level == en.CHAT or rows == shown(reading_of(*events, level=level))[:1]
    assert word in as_markdown([ev.SessionStarted(1, "s", "/", 0), *events])


def shell_call(command, output="", *, fails=False):
    yield ev.ModelReplied(AssistantMessage(calls=(ToolCall("c", "shell", f'{{"command": "{command}"}}'),)))
    yield ev.ToolFinished("c", "shell", Result(output, brief=f"exit {int(fails)}", is_error=fails))


def test_browsing_starts_at_the_row_that_says_to_open_it_until_the_next_turn():
    notices = [ev.Notice("a", "One is wrong."), ev.Notice("b", "So is two."), ev.Notice("c", "A remark.", "info")]
    reading = reading_of(*folded(notices, "", ""))
    reading.browse()
    reading.toggle()
    assert "So is two." in [line.strip() for line in shown(reading)]
    reading = reading_of(*folded(notices, "", ""), *turns(1))
    reading.browse()
    assert isinstance(reading.current, en.Answer)


def test_the_end_of_an_output_spends_no_row_on_dashes():
    reading = reading_of(*shell_call("test", f"=== 2 found ===\n{'-' * 70}\nRan 2\n\nOK"))
    assert [line.strip(" │") for line in shown(reading)[-3:]] == ["=== 2 found ===", "Ran 2", "OK"]


def test_a_call_that_worked_when_tried_again_is_not_counted_as_failed():
    work = TurnWork()
    for command, fails, count in [("test", True, 1), ("lint", True, 2), ("ls", False, 2), ("test", False, 1)]:
        asked, ended = shell_call(command, fails=fails)
        work.count(asked.message.calls[0], ended.result, denied=False)
        assert work.failed == count


@pytest.mark.parametrize(("names", "times"), [("a", 1), ("ab", 2)])
def test_only_a_diff_of_several_files_has_an_overview(names, times):
    diffs = Diffs(tuple(FileDiff(f"{name}.py", "@@ -1 +1 @@\n-x\n+y\n") for name in names), ("A gap.",))
    text = "\n".join(parts.text_in(part) for section in diff_sections(diffs) for part in section)
    assert (text.count("a.py"), text.count("A gap.")) == (times, 1)


@pytest.mark.parametrize(("state", "step"), [("done", "Ran ls, twice"), ("waiting", "Ran `ls`, **twice**")])
def test_a_task_shows_its_answer_without_marks_and_its_question_exactly(state, step):
    assert task_step(TaskRow(id="t", state=state, step="Ran `ls`, **twice**")) == step
