"""Searching the marketplaces, submodules, and which revisions are kept."""

import asyncio
import shutil
from pathlib import Path

import pytest

from evener_tui.config.folders import plugin_store
from evener_tui.protocol.items import SkillItem
from tests.extensions.authoring import commit, git, write_marketplace, write_plugin
from tests.extensions.shop import Shop
from tests.support.agent import running, skills_in
from tests.support.files import write, write_skill


@pytest.fixture
def shop(capsys, monkeypatch, project):
    return Shop(capsys, monkeypatch, project)


def test_a_search_covers_every_marketplace_and_needs_every_word(shop, tmp_path):
    entry = {"name": "charts", "source": {"source": "github", "repo": "a/b"}, "description": "Plots for a PDF Report."}
    shop.do("marketplace", "add", write_marketplace(tmp_path / "one", entry | {"keywords": ["graphs"]}, name="one"))
    two = write_marketplace(tmp_path / "two", {"name": "pdf", "source": "./pdf"}, name="two")
    write_plugin(two / "pdf", "pdf", skills=["fill-forms"], description="Documents.")
    shop.do("marketplace", "add", two)

    def found(*words):
        return [row["id"] for row in shop.do("search", *words, "--json").json]

    assert found("PDF") == ["pdf@two", "charts@one"]
    assert found("report", "plots") == found("graphs") == ["charts@one"]
    assert found("forms documents") == ["pdf@two"]
    assert found("plots", "documents") == []
    shutil.rmtree(tmp_path / "one")
    ran = shop.attempt("search", "pdf")
    assert (ran.code, ran.out.split()[0], "is gone" in ran.err) == (1, "pdf@two", True)


def add_submodule(folder, url, path):
    git(folder, "init", "-q", "-b", "main")
    git(folder, "-c", "protocol.file.allow=always", "submodule", "add", "-q", url, path)
    commit(folder)


@pytest.fixture
def tool(tmp_path):
    """A plugin whose skill is a submodule, which has one of its own."""
    commit(write(tmp_path / "data/words.txt", "deep").parent)
    skill = write_skill(tmp_path, "tidy").parent
    add_submodule(skill, tmp_path / "data", "data")
    tool = write_plugin(tmp_path / "tool")
    add_submodule(tool, skill, "skills/tidy")
    return tool


@pytest.mark.parametrize("inside", [False, True])
def test_submodules_are_fetched_at_any_depth(shop, tmp_path, tool, inside):
    source = "./pkg" if inside else {"source": "url", "url": tool.as_uri()}
    market = write_marketplace(tmp_path / "shop", {"name": "pkg", "source": source})
    add_submodule(market, tool, "pkg") if inside else commit(market)
    ran = shop.install_from(market.as_uri())
    assert "warning" not in ran.out + ran.err
    folder = Path(shop.catalog.skills["pkg:tidy"].source.path).parent
    assert (folder / "data/words.txt").read_text() == "deep"
    assert not list((plugin_store() / "cache").rglob(".git"))


def test_a_submodule_that_cannot_be_fetched_is_named_and_a_later_upgrade_brings_it(shop, tmp_path, tool):
    market = write_marketplace(tmp_path / "shop", {"name": "pkg", "source": {"source": "url", "url": str(tool)}})
    (tmp_path / "tidy").rename(tmp_path / "away")
    assert "warning: The submodule skills/tidy is empty" in shop.install_from(market).out
    (tmp_path / "away").rename(tmp_path / "tidy")
    shop.do("upgrade", "--yes")
    assert shop.names == ["pkg:tidy"]


@pytest.mark.anyio
async def test_a_revision_stays_while_a_running_or_stored_session_needs_it(shop, tmp_path, project):
    market = write_marketplace(tmp_path / "shop", {"name": "pkg", "source": "./pkg"})
    skills = write_plugin(market / "pkg") / "skills"

    async def publish(edition):
        write_skill(skills, "tidy", edition)
        await asyncio.to_thread(shop.install_from, market)

    def editions():
        return {path.read_text().split()[-1] for path in plugin_store().glob("cache/shop/pkg/*/skills/tidy/SKILL.md")}

    await publish("first")
    async with running(project) as agent:
        await publish("second")
        await agent.send(SkillItem("pkg:tidy"))
        assert skills_in(agent.request) == [("pkg:tidy", "first")]
    foreign = write(plugin_store() / "cache/shop/pkg/1.0.0/file", "Another program's.")
    await publish("third")
    assert editions() == {"first", "third"}
    agent.journal.unlink()
    assert "Removed 1 old revision" in shop.do("marketplace", "refresh").err
    assert (editions(), foreign.exists()) == ({"third"}, True)
