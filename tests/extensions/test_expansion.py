import asyncio
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evener_tui.extensions.commands.discovery import SlashCommand
from evener_tui.extensions.commands.expansion import expand
from evener_tui.extensions.plugins.manifest import Plugin
from evener_tui.protocol.catalog import CommandInfo, SpanRun
from evener_tui.protocol.instructions import Instruction


class Recorder:
    """Answers every span with `output` and every file but `absent` with `content`."""

    def __init__(self, output="OUT", content="FILE"):
        self.output, self.content, self.asked = output, content, []

    async def run(self, command, plugin_root):
        self.asked.append(("run", command))
        return self.output, SpanRun(command, "exit 0", ok=True)

    async def read(self, path):
        self.asked.append(("read", path))
        return None if path == "absent" else (self.content, Instruction("inlined_file", path, "turn"))


def expanded(body, arguments="", source="project", effects=None, *, template=False):
    plugin = Plugin("pkg", Path("/plugins/pkg"), "", "", {}) if source == "plugin" else None
    command = SlashCommand(
        CommandInfo("c", "", "", source, None, template), Path("/skills/c/SKILL.md"), body, 1, plugin
    )
    return asyncio.run(expand(command, arguments, Path("/project"), effects or Recorder())).text


@pytest.mark.parametrize("source", ["project", "plugin"])
@pytest.mark.parametrize(
    ("body", "arguments", "text"),
    [
        ("<$ARGUMENTS>", "it's late\n  cost $1", "<it's late\n  cost $1>"),
        ("$1/$2", '"a b" it\'s', "a b/it's"),
        ("$2|$1|$3.", "'a b' c", "c|a b|."),
        ("$1", r"C:\new\1", r"C:\new\1"),
        ("Prefer `vec!` over `push`", "", "Prefer `vec!` over `push`"),
        ("$1 `cut $2`\n```\nawk '{print $3}'\n```\n$3", "a", "a `cut $2`\n```\nawk '{print $3}'\n```\n"),
        ("$0 $10 $1M $4,050 $5.0 \\$1 $1, $1.", "a", "$0 $10 $1M $4,050 $5.0 $1 a, a."),
        ("No blanks.", "keep this", "No blanks.\n\nkeep this"),
        ("$CWD $SKILL_DIR $ARGUMENTSX", "", "$CWD $SKILL_DIR $ARGUMENTSX"),
        ("!`git log $ARGUMENTS`", "; id", "!`git log ; id`"),
        ("@src/$1.py", "a", "@src/a.py"),
    ],
)
def test_arguments_are_filled_in_as_text(source, body, arguments, text):
    effects = Recorder()
    assert expanded(body, arguments, source, effects) == text
    assert effects.asked == []


def test_a_template_also_knows_its_folders():
    assert expanded("$CWD $SKILL_DIR $1", "$CWD", template=True) == "/project /skills/c $CWD"


@pytest.mark.parametrize(
    ("body", "text", "asked"),
    [
        ("a !`awk '{print $1}' f` $1", "a OUT word", [("run", "awk '{print $1}' f")]),
        ("$1 !`${CLAUDE_PLUGIN_ROOT}/x` ${CLAUDE_PLUGIN_ROOT}", "word OUT /plugins/pkg", [("run", "/plugins/pkg/x")]),
        ("$1 @a.txt, (@b/c).", "word FILE, (FILE).", [("read", "a.txt"), ("read", "b/c")]),
        ("$1 @absent.", "word @absent.", [("read", "absent")]),
        ("$1 me@a.txt\n~~~\n@a.txt\n~~~", "word me@a.txt\n~~~\n@a.txt\n~~~", []),
    ],
)
def test_a_plugins_directives_come_from_its_raw_template(body, text, asked):
    effects = Recorder()
    assert (expanded(body, "word", "plugin", effects), effects.asked) == (text, asked)


FRAGMENTS = ["!`id`", "@notes", "$ARGUMENTS", "$1", "$2", "${CLAUDE_PLUGIN_ROOT}", "```", "word", *"!`@$1\\'\"( \n"]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)


@given(body=texts, arguments=texts, output=texts, content=texts)
def test_nothing_substituted_printed_or_inlined_becomes_a_directive(body, arguments, output, content):
    body = f"$ARGUMENTS !`first` @second {body}"
    harmless, hostile = Recorder("<O>", "<F>"), Recorder(output, content)
    expanded(body, "", "plugin", harmless)
    text = expanded(body, arguments, "plugin", hostile)
    assert hostile.asked == harmless.asked
    assert text.startswith(f"{arguments} {output} {content} ")
    with_marks = expanded(body, arguments, "plugin", harmless)
    assert text == with_marks.replace("<O>", output).replace("<F>", content)


@given(texts, texts, st.sampled_from(["project", "user"]), st.booleans())
def test_no_project_or_user_command_reads_a_file_or_starts_a_process(body, arguments, source, template):
    effects = Recorder()
    text = expanded(f"!`id` @notes {body}", arguments, source, effects, template=template)
    assert effects.asked == []
    assert text.startswith("!`id` @notes ")
