"""`/import`, `/hooks` and `/init`, and hooks in the transcript."""

import pytest

from evener_tui.client.draft import Draft
from tests.support.agent import calls, text_in
from tests.support.files import write
from tests.support.hooks import write_hooks
from tests.support.model_server import Reply
from tests.support.tui import opened

pytestmark = pytest.mark.anyio


async def test_one_import_loads_the_setup_and_a_rejected_input_returns_to_the_composer(project, stub):
    write(project / "CLAUDE.md", "Answer in verse.")
    write_hooks(project / ".claude/settings.json", UserPromptSubmit="! grep -q secret || { echo No. >&2; exit 2; }")
    async with opened(project, stub=stub) as tui:
        await tui.shows("There is a Claude Code set-up in this project (CLAUDE.md, settings.json).")
        await tui.type("/import\n")
        await tui.shows("These hooks run by themselves, outside the sandbox:")
        await tui.press("y")
        await tui.shows("is adopted")
        await tui.type("a secret\n")
        await tui.shows("rejected it. No.")
        assert (tui.draft, stub.requests) == (Draft("a secret"), [])
        await tui.press("ctrl+u")
        await tui.type("/hooks\n")
        await tui.shows("blocked: No.")
        await tui.press("escape")
        await tui.type("/init briefly\n")
        await tui.shows("briefly ok")
    assert all(each in text_in(stub.requests[0]) for each in ("Answer in verse.", "Draft an AGENTS.md", "briefly"))


async def test_an_edit_that_a_hook_changed_says_so_and_the_turn_gives_no_stale_counts(project, config, stub):
    write_hooks(config / "hooks.json", PostToolUse="echo more >> a.txt")
    replies = iter([calls("write_file", file_path="a.txt", content="one\n")])
    stub.script = lambda _: next(replies, Reply("all done"))
    async with opened(project, "--permissions", "accept-edits", stub=stub) as tui:
        await tui.type("go\n")
        await tui.shows("a.txt · +1 -0 · a hook then changed it")
        await tui.shows("1 file changed ·")


async def test_the_menu_offers_an_adopted_command_by_its_own_name_unless_another_has_it(project, stub):
    write(project / ".claude/commands/ship.md", "Ship version $ARGUMENTS.")
    write(project / ".claude/commands/root-cause.md", "Like the bundled skill.")
    async with opened(project, stub=stub) as tui:
        await tui.type("/import\n")
        await tui.shows("Adopt this")
        await tui.press("y")
        await tui.shows("is adopted")
        await tui.type("/")
        await tui.shows("/claude-project:root-cause command")
        await tui.shows("/ship command")
        await tui.type("shi\t2")
        assert tui.draft == Draft("/ship 2")
        await tui.press("enter")
        await tui.until(lambda: stub.requests)
    assert "Ship version 2." in text_in(stub.requests[0])
