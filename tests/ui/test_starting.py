"""Starting the TUI with a prompt, or on a session that is named in the user's own words."""

import subprocess

import pytest

from evener_tui.cli.main import main
from evener_tui.client.draft import Draft
from evener_tui.problem import Problem
from evener_tui.session.store.listing import find_session
from tests.support.agent import calls, running, skills_in, text_in
from tests.support.files import needs, write, write_skill
from tests.support.program import PROGRAM
from tests.support.tui import opened

pytestmark = pytest.mark.anyio


async def stored(project, said, *replies):
    async with running(project, permissions="allow-all") as agent:
        agent.replies(*replies, "done")
        await agent.send(said)
        return agent.journal.stem


async def test_a_prompt_is_sent_as_if_typed_and_a_saved_draft_stays_unsent(project, stub):
    write_skill(project / "skills", "tidy", "Tidy.\n")
    async with opened(project, stub=stub) as tui:
        await tui.type("HALF A THOUGHT")
    async with opened(project, "/tidy the parser", stub=stub) as tui:
        await tui.idle()
        assert tui.draft == Draft("HALF A THOUGHT")
    assert skills_in(stub.requests[0]) == [("tidy", "Tidy.\n")]
    assert ("the parser" in text_in(stub.requests[0]), "HALF" in text_in(stub.requests[0])) == (True, False)
    async with opened(project, "--continue", "and the lexer", stub=stub) as tui:
        await tui.until(lambda: len(stub.requests) == 2)
    assert all(words in text_in(stub.requests[1]) for words in ("the parser", "and the lexer"))


async def test_the_list_opens_for_no_name_or_several_matches_and_the_prompt_waits_for_the_choice(project, stub):
    await stored(project, "fix the billing page")
    await stored(project, "fix the login page")
    async with opened(project, "--resume", stub=stub) as tui:
        await tui.shows("fix the billing page")
        await tui.type("login\n")
        await tui.shows("❯ fix the login page done")
    async with opened(project, "--resume", "page fix", "go on", stub=stub) as tui:
        await tui.shows("Search: page fix")
        await tui.shows("fix the billing page")
        assert not stub.requests
        await tui.press("down", "enter")
        await tui.until(lambda: stub.requests)
    assert all(words in text_in(stub.requests[0]) for words in ("billing page", "go on"))


async def test_a_session_is_found_by_its_name_words_or_branch_but_never_deleted_on_a_guess(project, tmp_path):
    subprocess.run([needs("git"), "init", "-qb", "feature/retries", project], check=True)
    (tmp_path / "other").mkdir()
    first, elsewhere = await stored(project, "Fix the billing page"), await stored(tmp_path / "other", "billing docs")
    for name in (first[:6], "BILLING", "page fix", "feature/retries"):
        assert find_session(name, project) == first
    with pytest.raises(Problem, match=elsewhere):  # another project's is offered, and not opened
        find_session("docs", project)
    assert main(["sessions", "delete", "page", "--yes"]) == 1
    assert main(["sessions", "rename", elsewhere, "billing"]) == 0
    assert find_session("billing", project) == find_session("billing") == elsewhere

    second = await stored(project, "another page")
    done = subprocess.run(
        [*PROGRAM, "run", "--resume", "page", "go"], cwd=project, input="", capture_output=True, text=True
    )
    assert (done.returncode != 0, first in done.stderr, second in done.stderr) == (True, True, True), done.stderr


async def test_resuming_the_open_session_by_its_name_leaves_its_turn_running(project, stub, hold):
    async with opened(project, stub=stub) as tui:
        await tui.type("billing\n")
        await tui.shows("first half")
        page = tui.app.current.page
        await tui.type("/resume billing\n")
        await tui.until(lambda: not tui.app.typeahead.is_waiting)
        hold.set()
        await tui.shows("first half second half")
        assert tui.app.current.page is page


async def test_a_search_finds_files_commands_and_branches(project, capsys):
    subprocess.run([needs("git"), "init", "-qb", "hotfix-7", project], check=True)
    write(project / "src/ledger.py", "x\n")
    reading, making = calls("read_file", file_path="src/ledger.py"), calls("shell", command='touch "made"$((6*7))')
    session = await stored(project, "go", reading, making)
    for text, is_found in (
        ("LEDGER.py", True),
        ('touch "made', True),
        ("made42", True),
        ("hotfix", True),
        ("file_path", False),
    ):
        assert main(["sessions", "--search", text]) == 0
        assert (session in capsys.readouterr().out) == is_found, text


async def test_a_mode_that_a_resume_drops_is_named(project, stub):
    async with opened(project, stub=stub) as tui:
        await tui.press("shift+tab")
        await tui.shows("accept-edits:")
        await tui.type("hello\n")
        await tui.idle()
    async with opened(project, "--continue", stub=stub) as tui:
        await tui.shows("This session was in accept-edits, and is now in ask.")


async def test_where_a_new_session_would_be_in_auto_a_resume_keeps_accept_edits(project, stub, monkeypatch):
    needs("bwrap")
    monkeypatch.setattr("evener_tui.client.conversation.PREFERS_AUTO", True)
    async with opened(project, stub=stub) as tui:
        await tui.press("shift+tab", "shift+tab")
        await tui.shows("accept-edits:")
        await tui.type("hello\n")
        await tui.idle()
    async with opened(project, "--continue", stub=stub) as tui:
        await tui.shows("· accept-edits (⇧Tab)")
