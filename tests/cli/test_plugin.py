import asyncio
import json
import shutil
from pathlib import Path

import pytest

from evener_tui.config.folders import plugin_store
from evener_tui.extensions.skills.skill_file import load_skill
from evener_tui.protocol import methods as wire
from tests.extensions.authoring import commit, git, write_marketplace, write_plugin
from tests.extensions.shop import Shop
from tests.session.scenes import notices
from tests.support.agent import running, skills_in, text_in
from tests.support.files import write, write_skill


@pytest.fixture
def shop(capsys, monkeypatch, project):
    return Shop(capsys, monkeypatch, project)


@pytest.fixture
def remotes(home, tmp_path):
    """The repository `team/NAME` is this folder's `NAME.git`, and git may use no network."""
    rules = f'[url "{tmp_path.as_uri()}/"]\ninsteadOf = https://github.com/team/\n'
    write(home / ".gitconfig", rules + '[protocol]\nallow = never\n[protocol "file"]\nallow = always\n')
    return tmp_path


@pytest.fixture
def market(remotes):
    folder = write_marketplace(remotes / "shop.git", {"name": "pkg", "source": "./pkg", "description": "Tools."})
    write_plugin(folder / "pkg", commands={"look": "See !`date` and @notes.txt"}, skills=["tidy"], version="1.0")
    commit(folder)
    return folder


@pytest.mark.parametrize("form", ["{path}", "{path}/.claude-plugin/marketplace.json", "{uri}", "team/shop#main"])
def test_a_marketplace_comes_from_a_path_a_url_or_a_short_name(shop, market, form):
    shop.install_from(form.format(path=market, uri=market.as_uri()))
    assert shop.names == ["pkg:tidy", "pkg:look"]
    assert Path(shop.catalog.skills["pkg:tidy"].source.path).is_relative_to(plugin_store() / "cache/shop/pkg")
    assert [row["name"] for row in shop.do("marketplace", "list", "--json").json] == ["shop"]
    assert shop.do("marketplace", "browse").out.split() == ["pkg@shop", "installed", "Tools."]


@pytest.mark.parametrize(
    ("source", "skill"),
    [
        ({"source": "github", "repo": "team/tool"}, "new"),
        ({"source": "url", "url": "URL", "ref": "v1"}, "old"),
        ({"source": "url", "url": "URL", "ref": "main", "sha": "LONG"}, "old"),
        ({"source": "github", "repo": "team/tool", "sha": "SHORT"}, "old"),
        ({"source": "git-subdir", "url": "team/tool", "path": "inner"}, "inner"),
        ({"source": "directory", "path": "beside"}, "beside"),
    ],
)
def test_every_kind_of_source_installs_the_commit_that_it_names(shop, remotes, source, skill):
    tool = write_plugin(remotes / "tool.git", skills=["old"])
    commits = {"old": commit(tool), "beside": ""}
    git(tool, "tag", "-a", "v1", "-m", "v1")
    shutil.rmtree(tool / "skills")
    write_plugin(write_plugin(tool, skills=["new"]) / "inner", skills=["inner"])
    latest = commit(tool)
    blanks = {"URL": tool.as_uri(), "LONG": commits["old"], "SHORT": commits["old"][:9]}
    entry = {"name": "pkg", "source": {key: blanks.get(value, value) for key, value in source.items()}}
    write_plugin(write_marketplace(remotes / "shop", entry) / "beside", skills=["beside"])
    ran = shop.install_from(remotes / "shop")
    assert shop.names == [f"pkg:{skill}"]
    assert shop.do("list", "--json").json[0]["gitCommitSha"] == commits.get(skill, latest)
    assert ("Fetching" in ran.err) == (skill != "beside")


def test_an_entry_stands_in_for_a_missing_manifest_and_picks_its_skills(shop, tmp_path):
    market = write_marketplace(tmp_path / "shop", {"name": "pkg", "source": "./", "skills": ["./skills/listed"]})
    for name in ("listed", "other"):
        write_skill(market / "skills", name)
    shop.install_from(market)
    assert shop.names == ["pkg:listed"]


@pytest.mark.parametrize("answer", ["", "\n", "no\n"])
def test_what_may_run_is_shown_and_nothing_changes_without_a_yes(shop, market, answer):
    shop.do("marketplace", "add", market)
    before = shop.files
    ran = shop.attempt("install", "pkg", answer=answer)
    assert "/pkg:look: date" in ran.out
    assert "notes.txt" in ran.out
    assert (ran.code, shop.files) == (1, before)
    shop.do("install", "pkg", answer="y\n")
    assert "pkg:look" in shop.names


@pytest.mark.parametrize("address", [Path.as_uri, str])
def test_an_upgrade_shows_new_spans_and_removes_the_revision_that_nobody_used(shop, market, address):
    shop.install_from(address(market))
    running = shop.catalog.skills["pkg:tidy"].source
    assert "up to date" in shop.do("upgrade").out
    write_skill(market / "pkg/skills", "tidy", "Second edition.")
    write(market / "pkg/commands/more.md", "!`id`")
    commit(market)
    refused = shop.attempt("upgrade", "pkg")
    assert "  /pkg:look: date\n  (new) /pkg:more: id\n" in refused.out
    assert (refused.code, shop.catalog.skills["pkg:tidy"].source) == (1, running)
    shop.do("upgrade", "--yes")
    assert "Second edition." in load_skill(shop.catalog.skills["pkg:tidy"].source).document
    assert not Path(running.plugin_root).exists()


def test_another_folder_of_the_same_commit_is_an_upgrade_too(shop, remotes):
    for name in ("one", "two"):
        write_plugin(remotes / "tool.git" / name, skills=[name])
    commit(remotes / "tool.git")
    for name in ("one", "two"):
        entry = {"name": "pkg", "source": {"source": "git-subdir", "url": "team/tool", "path": name}}
        shop.install_from(write_marketplace(remotes / "shop", entry))
        assert shop.names == [f"pkg:{name}"]


def test_a_plugin_can_be_switched_outlives_its_marketplace_and_is_removed_whole(shop, market):
    shop.install_from(market.as_uri())
    shop.do("marketplace", "remove", "shop")
    shop.do("disable", "pkg")
    assert (shop.names, shop.do("list").out.split()[:3]) == ([], ["pkg@shop", "disabled", "1.0"])
    shop.do("enable", "pkg@shop")
    assert shop.names == ["pkg:tidy", "pkg:look"]
    shop.do("remove", "pkg")
    assert shop.names == []
    assert not any(path.suffix == ".md" for path in shop.files)


def test_a_marketplace_is_never_retargeted_and_its_own_folder_never_deleted(shop, market, tmp_path):
    shop.do("marketplace", "add", market)
    assert "already comes from" in shop.attempt("marketplace", "add", write_marketplace(tmp_path / "other")).err
    shop.do("marketplace", "remove", "shop")
    assert (market / "pkg/commands/look.md").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("install pgk@shop", "Did you mean `pkg`?"),
        ("install pkg@shoq", "Did you mean `shop`?"),
        ("install nothing", "No marketplace offers"),
        ("remove pkg", "is not installed"),
        ("marketplace add ./absent", "not an existing folder"),
        ("marketplace add team/absent", "could not fetch"),
    ],
)
def test_a_wrong_name_says_what_to_do(shop, market, arguments, words):
    shop.do("marketplace", "add", market)
    ran = shop.attempt(*arguments.split())
    assert ran.code == 1
    assert words in ran.err


def test_a_stored_index_keeps_the_keys_that_we_do_not_know(shop, market):
    shutil.copytree(Path(__file__).parents[1] / "formats/plugin-store-2", plugin_store())
    known, installed = plugin_store() / "known_marketplaces.json", plugin_store() / "installed_plugins.json"
    assert shop.do("list").out.split()[:3] == ["pkg@shop", "missing", "1.0.0"]
    known.write_text(known.read_text().replace("file:///srv/shop.git", market.as_uri()))
    shop.do("upgrade", "--yes")
    index = json.loads(installed.read_text())
    assert shop.names == ["pkg:tidy", "pkg:look"]
    assert "lastSweep" in index
    assert index["plugins"]["pkg@shop"][0]["autoUpgrade"] is False
    assert "lastUpdated" in json.loads(known.read_text())["shop"]


@pytest.mark.anyio
async def test_a_session_is_told_of_an_upgrade_and_selecting_the_skill_again_takes_it(shop, market, project):
    shop.install_from(market.as_uri())
    async with running(project) as agent:
        await agent.send("/tidy")
        write_skill(market / "pkg/skills", "tidy", "The new revision.")
        commit(market)
        await asyncio.to_thread(shop.do, "marketplace", "refresh")
        await asyncio.to_thread(shop.do, "upgrade", "--yes")
        assert notices(await agent.send("go on")) == ["source_changed"]
        assert "select it again" in (await agent.call(wire.THREAD_RELOAD)).lines[0]
        assert "The new revision." not in text_in(agent.request)
        await agent.send("/tidy")
    assert skills_in(agent.request) == [("pkg:tidy", "The new revision.")]
