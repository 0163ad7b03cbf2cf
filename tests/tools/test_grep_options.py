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
        shown = subprocess.check_output(["grep", "-Hn", f"-C{context}", "hit", "a"], cwd=project, text=True)
        result = await agent("grep", pattern="hit", path="a", context=context)
        assert result.text.split("\n") == [line for line in shown.splitlines() if line != "--"]
        assert result.brief.split()[0] == str(lines.count("hit"))


async def test_context_stays_in_its_file_and_within_the_limit(agent, project):
    write(project / "a", "hit\n")
    write(project / "b", "far\n" + "x" * 1000 + "\nhit\n")
    text = (await agent("grep", pattern="hit", context=1)).text
    assert text == f"a:1:hit\nb-2-{'x' * 300} [part of a line of 1,000 characters]\nb:3:hit"
    write(project / "b", "hit\nnear\n" * 500)
    agent.output_limit = 1000
    text = (await agent("grep", pattern="hit", context=1)).text
    assert len(text) <= 1000
    assert "More lines are left out, from b on" in text
    assert "<= 100" in (await agent("grep", pattern="hit", context=101)).text


async def test_case_is_ignored_only_when_asked(agent, project):
    write(project / "a", "Éclair\nПРИВЕТ\n")
    assert (await agent("grep", pattern="éclair|привет")).brief == "0 matches"
    assert (await agent("grep", pattern="éclair|привет", ignore_case=True)).text == "a:1:Éclair\na:2:ПРИВЕТ"


async def test_files_only_names_each_file_once(agent, project):
    for name, text in {"a": "near\nhit\nhit\n", "b": "none\n", "c/d": "HIT\n"}.items():
        write(project / name, text)
    result = await agent("grep", pattern="hit", files_only=True, ignore_case=True, context=2)
    assert (result.text, result.brief) == ("a\nc/d", "2 files")
