import random
import subprocess

import pytest

from evener_tui.tools import grep
from tests.support.files import needs, write

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("block", [1, 9, 1 << 20])
@pytest.mark.parametrize("context", [1, 2, 7])
async def test_context_is_what_the_grep_program_shows(agent, project, monkeypatch, block, context):
    needs("grep")
    monkeypatch.setattr(grep, "_BLOCK", block)
    chance = random.Random(context)
    for _ in range(20):
        lines = [*chance.choices(["hit", "", "other"], (1, 2, 4), k=chance.randrange(40)), "hit"]
        chance.shuffle(lines)
        write(project / "a", "\n".join(lines) + chance.choice(["", "\n"]))
        shown = subprocess.check_output(["grep", "-n", f"-C{context}", "hit", "a"], cwd=project, text=True)
        result = await agent("grep", pattern="hit", path="a", context=context)
        assert result.text.split("\n") == ["a", *(line for line in shown.splitlines() if line != "--")]
        assert result.brief.split()[0] == str(lines.count("hit"))


async def test_context_stays_in_its_file_and_within_the_limit(agent, project):
    write(project / "a", "hit\n")
    write(project / "b", "far\n" + "x" * 1000 + "\nhit\n")
    text = (await agent("grep", pattern="hit", context=1)).text
    assert text == f"a\n1:hit\n\nb\n2-{'x' * 300} [part of a line of 1,000 characters]\n3:hit"
    write(project / "b", "hit\nnear\n" * 500)
    agent.output_limit = 1000
    text = (await agent("grep", pattern="hit", context=1)).text
    assert len(text) <= 1000
    assert f"501 matches in 2 files; {text.count(':hit')} shown. The rest is left out, from b on" in text
    assert "<= 100" in (await agent("grep", pattern="hit", context=101)).text


async def test_case_is_ignored_only_when_asked(agent, project):
    write(project / "a", "Éclair\nПРИВЕТ\n")
    assert (await agent("grep", pattern="éclair|привет")).brief == "0 matches"
    assert (await agent("grep", pattern="éclair|привет", ignore_case=True)).text == "a\n1:Éclair\n2:ПРИВЕТ"


@pytest.mark.parametrize(
    ("arguments", "rows", "count"),
    [
        ({"pattern": r"connect\(\n\s+retries"}, ["2:connect(", "3:  retries=3)"], 1),
        ({"pattern": r"connect\(\s+retries", "multiline": True}, ["2:connect(", "3:  retries=3)"], 1),
        ({"pattern": r"top.*?=3", "multiline": True}, ["1:top", "2:connect(", "3:  retries=3)"], 1),
        ({"pattern": r"\(\n.*", "context": 1}, ["1-top", "2:connect(", "3:  retries=3)", "4-end"], 1),
        ({"pattern": r"(top|end)\n"}, ["1:top", "4:end"], 2),
        ({"pattern": r"top[^\n]*\s+connect"}, [], 0),
    ],
)
async def test_a_match_may_span_lines(agent, project, monkeypatch, arguments, rows, count):
    monkeypatch.setattr(grep, "_BLOCK", 5)
    write(project / "a", "top\r\nconnect(\r\n  retries=3)\r\nend\r\n")
    result = await agent("grep", **arguments)
    assert (result.text.split("\n")[1:], int(result.brief.split()[0])) == (rows, count)


async def test_a_search_that_is_cut_gives_its_total(agent, project, monkeypatch):
    write(project / "a", "a hit among other words\n" * 5000)
    write(project / "b", "hit\n" * 143)
    result = await agent("grep", pattern="hit")
    assert "[5,143 matches in 2 files; " in result.text
    assert result.brief == "5,143 matches"
    monkeypatch.setattr(grep, "MOST_COUNTED", 3000)
    assert "[3,000+ matches in 1 file; " in (await agent("grep", pattern="hit")).text


async def test_files_only_names_each_file_once(agent, project):
    for name, text in {"a": "near\nhit\nhit\n", "b": "none\n", "c/d": "HIT\n"}.items():
        write(project / name, text)
    result = await agent("grep", pattern="hit", files_only=True, ignore_case=True, context=2)
    assert (result.text, result.brief) == ("a\nc/d", "2 files")
