"""`/diff`, `/undo`, `/redo`, `/rewind` and the list of sessions."""

import asyncio
import subprocess

import pytest

from evener_tui.appwire.server import presence
from evener_tui.client.draft import Draft
from evener_tui.client.draft_items import from_items
from evener_tui.protocol import events as ev
from evener_tui.session.store.journal import journal_path
from evener_tui.session.store.listing import list_sessions
from evener_tui.view.transcript.export import as_markdown
from tests.features.rewind.work import edit, numbered, put, shell, tree
from tests.support.agent import Agent, calls, running, text_in
from tests.support.files import write, write_skill
from tests.support.program import PROGRAM
from tests.support.tui import opened

pytestmark = pytest.mark.anyio

FREELY = ("--permissions", "allow-all")


@pytest.fixture
def model(project, stub):
    return Agent(project, stub)


async def turn(tui, model, text, *replies):
    model.replies(*replies, f"Did {text}.")
    await tui.type(f"{text}\n")
    await tui.shows(f"Did {text}.")
    await tui.idle()


def events(tui):
    return tui.app.current.conversation.follower.events


async def test_enter_leaves_the_unsure_changes_and_space_or_a_adds_them(project, stub, model):
    async with opened(project, *FREELY, stub=stub) as tui:
        job = calls("shell", command="sleep 0.2; touch one two three", background=True)
        await turn(tui, model, "it", put("sure", "x"), job, calls("job", id="1", wait_ms=10_000))
        for keys, left in ((), "one three two"), (("down", "space"), "one two"), (("a",), ""):
            await tui.type("/undo\n")
            await tui.shows("It changed while job 1")
            await tui.press(*keys, "enter")
            await tui.until(lambda: not (project / "sure").exists() and not tui.app.typeahead.is_waiting)
            await tui.until(lambda: tui.draft == Draft("it"))
            assert sorted(tree(project)) == left.split()
            await tui.press("ctrl+c")
            await tui.type("/redo\n\n")
            await tui.shows("Did it.")
            assert sorted(tree(project)) == ["one", "sure", "three", "two"]


async def test_undo_previews_restores_and_gives_the_input_back_with_its_chip_and_redo_reverses_it(project, stub, model):
    write_skill(project / "skills", "tidy", "Be tidy.\n")
    for name in "ab":
        write(project / name, numbered())
    async with opened(project, *FREELY, stub=stub) as tui:
        await tui.type("use /tidy\t")
        await turn(tui, model, "now", edit("a", "line 2\n", "agent\n"), shell("rm b"))
        await tui.shows("2 files changed")
        await tui.shows("/diff /undo")
        write(project / "a", (project / "a").read_text() + "mine\n")

        await tui.type("/undo\n")
        await tui.shows("merge a · keeps your edits")
        await tui.press("escape")
        assert not (project / "b").exists()

        await tui.type("half a thought")
        await tui.press("f2")
        await tui.type("undo\n")
        await tui.shows("recreate b *")
        await tui.press("enter")
        await tui.shows("2 files restored")
        sent = next(each.items for each in events(tui) if isinstance(each, ev.InputAdmitted))
        await tui.until(lambda: tui.draft == Draft("half a thought").merged(from_items(sent)))
        assert [atom.name for atom in tui.draft.atoms] == ["tidy"]
        assert [(project / name).read_text() for name in "ab"] == [numbered() + "mine\n", numbered()]
        assert ("taken back" in tui.text, "Did now." in tui.text) == (True, False)
        assert "## You, taken back" in as_markdown(events(tui))

        await tui.until(lambda: not tui.app.typeahead.is_waiting)
        await tui.press("ctrl+c")
        await tui.type("/redo\n\n")
        await tui.shows("Did now.")
        assert not (project / "b").exists()
        assert "taken back" not in as_markdown(events(tui))


async def test_rewind_picks_an_input_and_tab_chooses_what_goes_back(project, stub, model):
    async with opened(project, *FREELY, stub=stub) as tui:
        for word in ("apples", "pears", "plums"):
            await turn(tui, model, word, put(word, word))
        await tui.type("/rewind\npear\n\t")
        await tui.shows("Only the files back to before “pears” (2 turns)")
        await tui.press("enter")
        await tui.shows("2 files deleted")
        assert ([path.name for path in project.iterdir()], tui.draft) == (["apples"], Draft())
        await turn(tui, model, "more")
        assert "Did plums." in text_in(model.request)


async def test_diff_shows_the_turn_then_the_session_and_no_key(project, stub, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-" + "k" * 30)
    write(project.parent / "key", f"{key}\n")
    async with opened(project, *FREELY, stub=stub, size=(80, 40)) as tui:
        await turn(tui, model, "one", put("first", "a line\n"))
        await turn(tui, model, "two", shell("cp ../key second"))
        await tui.type("/diff\n")
        await tui.shows("second +1 -0 · created")
        assert ("first +1" in tui.text, key in tui.text) == (False, False)
        await tui.press("tab")
        await tui.shows("first +1 -0 · created")


async def test_a_users_own_diff_command_keeps_its_name(project, stub, model):
    write(project / ".evener/commands/diff.md", "My own diff.\n")
    async with opened(project, stub=stub) as tui:
        await tui.type("/diff\n\n")
        await tui.idle()
        assert "My own diff." in text_in(model.request)


async def test_fork_goes_on_in_a_copy(project, stub, model):
    async with opened(project, stub=stub) as tui:
        await turn(tui, model, "apples")
        original = journal_path(tui.app.current.conversation.saved_id)
        before = original.read_bytes()
        await tui.type("/fork\n")
        await tui.shows("This is a fork")
        await turn(tui, model, "pears")
    assert ("Did apples." in text_in(model.request), original.read_bytes()) == (True, before)
    async with opened(project, "--resume", original.stem, "--fork", stub=stub) as tui:
        await tui.shows("Did apples.")
    assert len(list(list_sessions())) == 3


async def test_the_list_searches_what_was_said_renames_deletes_and_hides_headless_runs(project, stub):
    for title, answer in (("about fruit", "Quinces are hard."), ("about fish", "Pike bite.")):
        async with running(project) as agent:
            agent.replies(answer)
            await agent.send(title)
    await asyncio.to_thread(
        lambda: subprocess.run([*PROGRAM, "run", "--model", "preview", "nightly job"], cwd=project, capture_output=True)
    )
    async with opened(project, stub=stub) as tui:
        await tui.type("/resume\n")
        await tui.shows("Pike bite.")
        assert "nightly job" not in tui.text
        await tui.press("tab")
        await tui.shows("headless nightly job")
        await tui.type("quince")
        await tui.shows("Quinces are hard.")
        assert "about fish" not in tui.text

        await tui.press("ctrl+r")
        await tui.type("Orchard\n")
        await tui.shows("ended Orchard")
        await tui.press("ctrl+x")
        await tui.shows("Delete the session “Orchard”")
        await tui.press("enter")
        assert len(list(list_sessions())) == 3
        await tui.press("ctrl+x", "ctrl+x")
        await tui.shows("Nothing matches")
        await tui.press("escape")

        await tui.type("hello\n")
        await tui.idle()
        await tui.type("/rename Greetings\n")
        await tui.shows("now called")
    assert {each.title for each in list_sessions()} == {"Greetings", "about fish", "nightly job"}


async def test_the_status_line_and_the_list_say_that_another_session_waits(project, stub, monkeypatch):
    monkeypatch.setattr(presence, "LOOK_EVERY_SECONDS", 0.01)
    async with opened(project, stub=stub) as tui, running(project, permissions="ask") as other:
        other.replies(shell("touch a"))
        await other.send("the other one")
        await tui.shows("1 task waits")
        await tui.type("/resume\n")
        await tui.shows("waiting for you the other one")


@pytest.mark.parametrize(("typed", "left"), [("", ""), (" again", "plums again")])
async def test_redo_takes_the_returned_input_out_of_the_composer_unless_it_was_edited(
    project, stub, model, typed, left
):
    async with opened(project, stub=stub) as tui:
        await turn(tui, model, "plums")
        await tui.type("/undo\n\n")
        await tui.shows("back in the composer")
        await tui.type(typed)
        await tui.press("f2")
        await tui.type("redo\n\n")
        await tui.shows("Did plums.")
        await tui.until(lambda: not tui.app.typeahead.is_waiting)
        assert tui.draft == Draft(left)
