"""Adding, updating and removing skills in `/skills`."""

import pytest

from tests.extensions.authoring import commit
from tests.support.agent import skills_in
from tests.support.files import write, write_skill
from tests.support.tui import opened

pytestmark = pytest.mark.anyio


@pytest.fixture
def source(tmp_path):
    for name in ("neat", "tidy"):
        write_skill(tmp_path / "source", name)
    commit(tmp_path / "source")
    return tmp_path / "source"


async def test_what_was_shown_is_added_and_used_at_once(project, stub, source):
    async with opened(project, stub=stub) as tui:
        await tui.type("/skills\n")
        await tui.shows("add, update")
        await tui.press("ctrl+s")
        await tui.shows("+ Add skills")
        await tui.type(f"\n\n{source}\n")
        await tui.shows("Which skills?")
        await tui.type("tidy\t\n")
        await tui.shows("Add tidy?")
        write_skill(source, "tidy", "Pushed after the review.\n")
        commit(source)
        await tui.type("y")
        await tui.shows("unchanged")
        await tui.press("escape", "escape")
        write(project / ".agents/skills/tidy/mine.md", "Mine.")
        await tui.type("use /tidy\t\n")
        await tui.shows("differs from skills.lock")
        await tui.idle()
    assert skills_in(stub.requests[-1]) == [("tidy", "Do the thing.\n")]
    assert not (project / ".agents/skills/neat").exists()


async def test_typed_words_update_and_remove(project, source):
    async with opened(project) as tui:
        for words, asked, done in (
            (f"add {source} --skill neat", "Add neat?", "skill neat added"),
            ("update", "+ Newer.", "Updated neat"),
            ("remove neat", "Remove neat?", "skill neat removed"),
        ):
            await tui.type(f"/skills {words}\n")
            await tui.shows(f"y {words.split()[0]}")
            await tui.press("end")
            await tui.shows(asked)
            await tui.type("y")
            await tui.shows(done)
            write_skill(source, "neat", "Newer.\n")


async def test_an_address_with_a_token_is_not_kept_in_the_history(project):
    async with opened(project) as tui:
        await tui.type("/skills add ftp://me:hunter2@git.invalid/a\n")
        await tui.shows("is not an existing folder")
        assert "hunter2" not in tui.text
        await tui.press("up")
        assert "hunter2" not in tui.text
