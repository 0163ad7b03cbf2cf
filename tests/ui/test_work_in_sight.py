"""What the screen says of the start-up and of a running turn."""

import pytest

from tests.support.agent import calls
from tests.support.files import write
from tests.support.model_server import Reply
from tests.support.tui import opened

pytestmark = pytest.mark.anyio


async def test_a_running_turn_says_what_it_does_and_for_how_long(project, stub, hold):
    async with opened(project, stub=stub) as tui:
        await tui.type("go\n")
        await tui.shows("first half")
        tui.wait(65)
        await tui.shows("answering · turn: 1 min 05 s")
        hold.set()
        await tui.idle()
        assert "1 min" not in tui.text


async def test_start_up_warnings_are_one_row_and_only_new_ones_follow_a_resumed_history(project, stub):
    write(project / "AGENTS.md", "Always hum.")
    write(project / "skills/broken/SKILL.md", "---\nname: broken\n---\n")
    async with opened(project, stub=stub) as tui:
        await tui.shows("! 2 warnings: This project is not trusted → /trust; skills/broken/SKILL.md")
        assert tui.text.count("\n   ! ") == 1
        await tui.press("ctrl+o", "enter")
        await tui.shows("`description` is missing")
        await tui.press("escape")
        await tui.type("hello\n")
        await tui.idle()
    write(project / "skills/newer/SKILL.md", "---\nname: newer\n---\n")
    async with opened(project, "--continue", stub=stub) as tui:
        await tui.shows("! skills/newer/SKILL.md")
        above, _, below = tui.text.partition("❯ hello")
        assert ("2 warnings" in above, "broken" in below, "newer" in below) == (True, False, True)


async def test_only_a_turn_that_changed_or_ran_something_ends_with_its_facts(project, stub):
    replies = iter(
        [
            calls("write_file", file_path="a.txt", content="one\ntwo\n"),
            calls("edit_file", file_path="./a.txt", old_string="two", new_string="three"),
            calls("shell", command="exit 3"),
            Reply("done"),
            calls("read_file", file_path="missing.txt"),
        ]
    )
    stub.script = lambda _: next(replies, Reply("nothing there"))
    async with opened(project, "--permissions", "allow-all", stub=stub, size=(80, 40)) as tui:
        await tui.type("go\n")
        await tui.shows("done ─ 1 file changed, +3 -1 · 1 call failed · ")
        await tui.type("look\n")
        await tui.shows("nothing there")
        await tui.idle()
        assert tui.text.count("call failed") == 1
