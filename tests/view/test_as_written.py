"""What the model wrote is what the user sees and copies."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evener_tui.protocol import events as ev
from evener_tui.protocol.items import TextItem
from evener_tui.protocol.messages import AssistantMessage, ToolCall
from evener_tui.protocol.results import Result
from evener_tui.view.selection import MouseSelection
from evener_tui.view.styled import plain, width_of
from evener_tui.view.transcript import entries as en
from tests.view.test_transcript import answer, reading_of, shown


def rows_of(text, width=80):
    return [row[3:] for row in shown(reading_of(answer(text), width=width))[1:]]


def copied(*events, width=40, level=en.TOOLS):
    viewport = reading_of(*events, width=width, height=10_000, level=level).viewport
    rows = [row for row in viewport.rows() if row[1]]
    assert all(width_of(line) <= width for _, line in rows)
    return MouseSelection((rows[0][0], 0), (rows[-1][0], width)).text(viewport)


WRITTEN = st.sampled_from(
    [
        *("pkg/__init__.py:3", "__name__", "_private_", "a_b_c", "__dunder__()", "_", "MAX_*", "*_test.go"),
        *("*args", "**kwargs", "f(*a, **k)", "a*b*c", "2**8", "x ** y", "*ptr", "a * b", "***"),
        *("src/**/*.py", "**/build/**", "**/*.js", "*.py", "foo.*", "~/a/~b", "~5", "a~~b", "rows[i][j]"),
        *(r"C:\a\_b\.c\d", r"\\host\share", r"\d+\.\d*", r"\(x\)", r"$\{P_0\}$", "&amp;", "&#27;", "&copy=1"),
        *("handlers[i](a.b)", "[x](y)", "[1]:", "List<T>", "<div>", "<a@b.c>", "<!--x-->", ">=3.11", ">/dev/null"),
        *(">>>", "#include", "C#", "$HOME", "https://x.io/a_b_/~c?d=*&e=%20", "東京/é.txt", "-1", "+x", "1.5"),
    ]
)
CONTEXTS = st.sampled_from(
    [
        *("{}", "see {} here", "# {}", "- {}", "7. {}", "> {}", "> - {}", "1. a\n   - {}", "a\n{}\nb", "    {}"),
        *("**see {} here**", "~~see {} here~~", "*see {} here*", "**Note:** {}", "`{}`", "**`{}`**", "{}\n---"),
        *("[a link](x.md) {}", "|a|b|\n|-|-|\n| {} |c|", "|a|b|\n|-|-|\n|c|d| {} |", "| {} |b|\n|-|-|", "[ref]: {}"),
        *("```\n{}\n```", "```python\n{}\n```", "- a\n  ```sh\n  {}\n  ```", "> ```\n> {}\n> ```", "``` a {}\nb\n```"),
    ]
)


@settings(max_examples=1000)
@given(st.lists(st.tuples(CONTEXTS, st.lists(WRITTEN, min_size=1, max_size=3)), min_size=1, max_size=3), st.data())
def test_paths_identifiers_and_code_survive_any_markdown_context(pieces, data):
    text = "\n\n".join(context.format(" ".join([*words, "x"])) for context, words in pieces)
    width = data.draw(st.integers(24, 100))
    seen, copy = "".join("".join(rows_of(text, width)).replace("│", "").split()), copied(answer(text), width=width)
    for word in (word for _, words in pieces for each in words for word in each.split()):
        assert word in seen
        assert word in copy


MARKS = [
    "\n",
    "\n\n",
    " ",
    "    ",
    "\t",
    "- ",
    "3. ",
    "> ",
    "# ",
    "|",
    "|-|\n",
    "```",
    "~~~",
    "`",
    "**",
    "~~",
    *"*_[]()<>:\\&!",
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(MARKS) | st.just(" w.w "), max_size=30), st.integers(24, 80))
def test_no_arrangement_of_marks_loses_a_word(pieces, width):
    text = "".join(pieces)
    assert "".join(rows_of(text, width)).count("w") >= text.count("w")


@pytest.mark.parametrize(
    "text",
    [
        "2. keep\n5. drop",
        "1) a\n1) b\n007) c",
        "- old\n+ new\n* other",
        "Title\n=====",
        "[1]: https://example.com/a",
        "def f():\n    return 1",
        "run a \\\nand b",
        "![a shot](shot.png)",
    ],
)
def test_these_are_shown_as_written(text):
    assert rows_of(text) == text.split("\n")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("|a|b|\n|-|-|\n| `int | None` | x \\| y |", ["a           b", "──────────  ─────", "int | None  x | y"]),
        ("a | b\n--|--\nx<br>y | `<br>`\nafter", ["a   b", "──  ────", "x   <br>", "y", "after"]),
        ("これは**「重要」**な点", ["これは「重要」な点"]),
        ("is *not* for 2*3*4 in src/*.py or lib/*.py.", ["is not for 2*3*4 in src/*.py or lib/*.py."]),
        ("*Mind this.* Not *args and foo.* though", ["Mind this. Not *args and foo.* though"]),
        ("**src/** and **/help**, ~~gone~~", ["src/ and /help, gone"]),
        ("[my file](<file:///my work/é.md>)", ["my file (file:///my work/é.md)"]),
        ("```12:15:src/a.py\nx\n```", ["  12:15:src/a.py", "  x"]),
    ],
)
def test_only_marks_that_are_sure_are_hidden(text, rows):
    assert rows_of(text) == rows


def test_a_table_breaks_no_path_to_fit():
    path = "src/a/rather/long/path/to/module.py"
    assert any(path in row for row in rows_of(f"|file|why|more|\n|-|-|-|\n|{path}|{'word ' * 20}|{path}|", 60))


def test_long_code_in_a_list_stays_code():
    code = "".join(f"   # step {n}: **a** `b`\n\n" for n in range(400))
    rows = shown(reading_of(answer(f"1. Run\n   ```sh\n{code}   ```\n2. **Done**"), height=2000))
    assert sum(row.endswith(": **a** `b`") and "# step" in row for row in rows) == 400
    assert rows[-1] == "   2. Done"


CODE = st.lists(
    st.lists(st.sampled_from(["\t", " ", "    ", "cat", "--flag=a", "東京", "x" * 50, "\\", "#"]), max_size=12).map(
        "".join
    ),
    max_size=4,
).map(lambda lines: "\n".join(["first", *lines, "last"]))


@given(CODE, st.sampled_from(["", "sh", "python", "make"]), st.integers(12, 60))
def test_dragging_over_code_copies_its_source(code, language, width):
    assert copied(answer(f"```{language}\n{code}\n```"), width=width) == code
    in_a_list = f"```{language}\n{code}\n```".replace("\n", "\n   ")
    assert copied(answer(f"1. Run\n   {in_a_list}"), width=width) == f"1. Run\n{code}"
    assert copied(ev.InputAdmitted("i", (TextItem(code),)), width=width) == code


@pytest.mark.parametrize("text", ["word " * 3000 + "end", "x" * 9000, "- a\n  - " + "word " * 30 + "end"])
def test_a_line_of_any_length_is_copied_as_one(text):
    assert copied(answer(text)) == text
    assert copied(answer(f"```\n{text}\n```")) == text
    assert copied(ev.InputAdmitted("i", (TextItem(text),))) == text


def test_a_command_its_output_and_a_diff_are_copied_whole():
    command, output = "grep -r " + "a/long/path " * 9 + "end", "one\t" + "two " * 30 + "three"
    call = ev.ModelReplied(AssistantMessage(calls=(ToolCall("c", "shell", f'{{"command": "{command}"}}'),)))
    copy = copied(call, ev.ToolFinished("c", "shell", Result(output)), level=en.ACTIVITY)
    assert copy.split("\n")[1:] == [command, output]
    edited = Result("ok", diff=f"@@ -1 +1 @@\n+\t{output} \n")
    assert copied(call, ev.ToolFinished("c", "edit_file", edited)).endswith(f"\n\t{output} ")


def test_a_double_click_takes_an_address_over_all_its_rows():
    address = "https://example.com/" + "a" * 60
    viewport = reading_of(answer(f"See ({address}), then"), width=40).viewport
    place = next(place for place, line in viewport.rows() if "aaa" in plain(line) and "https" not in plain(line))
    assert MouseSelection.word_at(viewport, (place, 5)).text(viewport) == address
    assert MouseSelection.word_at(viewport, (place._replace(row=1), 6)) is None
