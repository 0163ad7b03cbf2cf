"""The README and the pages that no other test reads, against the product."""

import re
import shlex
from pathlib import Path

import pytest

from evener_tui.cli.arguments import parse
from evener_tui.cli.main import main
from evener_tui.cli.tui_run import build_app
from evener_tui.view.keys import HELP, spelled
from tests.support.files import write

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_readmes_first_skill_works_as_written(project, monkeypatch, capsys):
    section = (ROOT / "README.md").read_text().partition("## Your first skill")[2].partition("\n## ")[0]
    skill, commands = re.findall(r"```\w+\n(.*?)```", section, re.S)
    write(project / re.search(r"`(skills/.*?)`", section)[1], skill)
    monkeypatch.chdir(project)
    assert [main(shlex.split(line, comments=True)[1:]) for line in commands.splitlines()] == [0, 0]
    assert "standup delivered whole" in capsys.readouterr().err


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere_and_every_page_is_listed(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
    targets = [target for target in re.findall(r"\]\(([^)#]+)", prose) if "://" not in target]
    assert [target for target in targets if not (page.parent / target).exists()] == []
    sections = re.findall(r"\]\(([^)#:]*)#([^)]+)\)", prose)
    assert [each for file, each in sections if each not in anchors(page.parent / (file or page.name))] == []
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()


def test_each_guarantee_names_a_test_that_exists():
    named = re.findall(r"`(\S+\.py)::(\w+)`", (ROOT / "docs/guarantees.md").read_text())
    assert named
    assert [name for file, name in named if f"def {name}(" not in (ROOT / "tests" / file).read_text()] == []


def test_the_documented_keys_and_controls_are_the_real_ones():
    page = (ROOT / "docs/tui.md").read_text()
    table = page.partition("## Keys")[2].partition("\n## ")[0]
    documented = {key for row in re.findall(r"^\| (.+?) \|", table, re.M)[1:] for key in row.split(", ")}
    real = {key for bindings in HELP.values() for each in bindings for key in spelled(each.keys).split(", ")}
    assert documented <= real
    controls = set(re.findall(r"`/([\w-]+)`", page.partition("## Built-in")[2]))
    assert controls == set(build_app(parse([])).controls.by_name)
