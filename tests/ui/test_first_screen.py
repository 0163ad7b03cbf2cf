"""What a new session shows before its first message."""

import pytest

from evener_tui.extensions.roots import BUNDLED
from evener_tui.view.transcript.banners import BUNDLED_SKILLS
from tests.support.files import write_skill
from tests.support.tui import opened

pytestmark = pytest.mark.anyio


def test_it_knows_which_skills_are_bundled():
    assert sorted(BUNDLED_SKILLS) == sorted(each.name for each in (BUNDLED / "skills").iterdir())


async def test_with_no_model_it_says_where_it_is_what_to_try_and_how_to_get_one(project):
    async with opened(project) as tui:
        for words in ("/root-cause", "add your own in /skills", "@ attaches a file", "/model adds one"):
            await tui.shows(words)
        assert str(project) in "".join(tui.text.split())


async def test_the_users_skills_come_first_and_the_rest_are_counted(project, stub):
    for number in range(30):
        write_skill(project / "skills", f"tidy-{number:02}")
    async with opened(project, stub=stub) as tui:
        await tui.shows("Skills /tidy-00 /tidy-01")
        await tui.shows("/tidy-10 and 22 more")
        assert "/model" not in tui.text
        await tui.type("hello\n")
        await tui.idle()
    async with opened(project, "--continue", stub=stub) as tui:
        await tui.shows("hello")
        assert "Try" not in tui.text
