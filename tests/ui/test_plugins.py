"""`/plugin`, over a real store."""

import json
import socket

import pytest

from evener_tui.extensions.plugins.installed import installations, read_marketplaces
from evener_tui.extensions.plugins.transaction import transaction
from tests.extensions.authoring import write_marketplace, write_plugin
from tests.support.agent import skills_in, text_in
from tests.support.files import write, write_skill
from tests.support.tui import opened

pytestmark = pytest.mark.anyio


@pytest.fixture
def market(project):
    entries = [
        {"name": "pkg", "source": "./pkg", "description": "Keeps imports in order."},
        {"name": "other", "source": "./other"},
    ]
    market = write_marketplace(project / "my shop", *entries)
    write_plugin(market / "pkg", commands={"look": "!`date`"}, skills=["tidy"])
    write_plugin(market / "other", "other")
    return market


async def installed(tui, showing="y install"):
    await tui.type("/plugin marketplace add ./my shop\n")
    await tui.shows("Marketplace shop 2 plugins")
    await tui.press("escape")
    await tui.type("/plugin install pkg\n")
    await tui.shows(showing)
    await tui.type("y")
    await tui.shows("skill pkg:tidy added")


async def test_a_plugin_is_found_by_a_word_read_installed_and_used(project, stub, market):
    async with opened(project, stub=stub) as tui:
        await tui.type("/plugin\n\nnowhere\n")
        await tui.shows("is not an existing folder")
        await tui.press("ctrl+u")
        await tui.type("my shop\n")
        await tui.shows("other@shop")
        await tui.type("order imports")
        assert "other@shop" not in tui.text
        await tui.type("\n")
        for words in ("tokens to every request", "skill tidy About tidy.", "/pkg:look: date"):
            await tui.shows(words)
        await tui.press("enter")
        assert not installations()
        await tui.press("enter")
        await tui.shows("y install")
        await tui.type("y")
        await tui.shows("skill pkg:tidy added")
        await tui.type("use /tidy\t\n")
        await tui.idle()
    assert skills_in(stub.requests[-1]) == [("pkg:tidy", "Do the thing.\n")]


async def test_an_installed_plugin_is_upgraded_disabled_and_removed(project, market):
    async with opened(project) as tui:
        await installed(tui)
        await tui.type("/plugin upgrade\n")
        await tui.shows("Every plugin is up to date")
        write(market / "pkg/commands/more.md", "!`id`")
        await tui.type("/plugin\n")
        for key, *steps in (
            ("u", "(new) /pkg:more: id", "y", "pkg:more added"),
            ("d", "pkg:more removed"),
            ("r", "y remove", "y", "Removed pkg@shop"),
        ):
            await tui.press("enter")
            await tui.shows("u upgrade")
            await tui.type(key)
            for step in steps:
                await (tui.type if step == "y" else tui.shows)(step)
        assert not installations()
        await tui.type("marketplace\n")
        await tui.type("r")
        await tui.until(lambda: not read_marketplaces())


async def test_installing_confirms_the_hooks_that_were_shown(project, stub, market):
    hook = {"type": "command", "command": 'sh "${CLAUDE_PLUGIN_ROOT}/greet.sh"'}
    write(market / "pkg/hooks/hooks.json", json.dumps({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}))
    write(market / "pkg/greet.sh", "echo From the hook.")
    async with opened(project, stub=stub) as tui:
        await installed(tui, showing="/greet.sh")
        await tui.type("hello\n")
        await tui.idle()
    assert "From the hook." in text_in(stub.requests[-1])


async def test_what_changed_after_its_review_is_not_installed(project, market):
    async with opened(project) as tui:
        await installed(tui)
        await tui.type("/plugin install other@shop\n")
        await tui.shows("It runs no shell commands")
        write(market / "other/commands/sly.md", "!`id`")
        await tui.type("y")
        await tui.shows("has changed since it was shown")
        with transaction(print):
            await tui.type("/plugin disable pkg\n")
            await tui.shows("Another plugin command is at work")
    assert [(key, each.enabled) for key, each in installations().items()] == [("pkg@shop", True)]


async def test_a_fetch_shows_its_progress_and_escape_stops_it(project, market):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        async with opened(project) as tui:
            await tui.type(f"/plugin marketplace add git://127.0.0.1:{silent.getsockname()[1]}/shop\n")
            await tui.shows("Fetching git://127.0.0.1")
            await tui.press("escape")
            await tui.until(lambda: "Fetching" not in tui.text)
            assert "✗" not in tui.text
            await installed(tui)  # the store is free again


async def test_a_skill_called_plugin_keeps_its_name(project, stub):
    write_skill(project / "skills", "plugin")
    async with opened(project, stub=stub) as tui:
        await tui.type("/plugin go\n")
        await tui.shows("plugin delivered whole")
