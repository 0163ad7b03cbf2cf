"""Nothing typed is lost, and nothing sent comes back."""

import shutil
import signal
from pathlib import Path

import pytest

from evener_tui.client.draft import Chip, Draft, Paste, Picture
from evener_tui.client.draft_store import DraftStore, OutgoingInput, project_key
from evener_tui.client.history import load_history
from evener_tui.config.folders import state_folder
from evener_tui.protocol.items import ImageItem
from evener_tui.session.store.journal import sessions_folder
from evener_tui.view.keys import Key
from tests.support.agent import skills_in, texts_in
from tests.support.files import write, write_skill
from tests.support.tui import in_terminal, opened

TIDY = Chip("skill", "tidy")
SAMPLES = Path(__file__).parents[1] / "formats"
anyio = pytest.mark.anyio


@pytest.fixture(autouse=True)
def tidy(project):
    write_skill(project / "skills", "tidy", "Tidy.\n")


def stored():
    return b"".join(path.read_bytes() for path in state_folder().glob("drafts/*/draft.json"))


@anyio
async def test_an_unused_session_leaves_no_journal_and_its_draft_is_back_at_the_next_start(project):
    async with opened(project) as tui:
        await tui.type("/tidy\tnot /tidy x")
    assert not sessions_folder().exists()
    async with opened(project) as tui:
        assert tui.draft == Draft.of([TIDY, " not /tidy x"])
        await tui.press("enter")
        await tui.idle()
    async with opened(project) as tui:
        assert tui.draft == Draft()
    assert list(state_folder().glob("drafts/*")) == []


@pytest.mark.parametrize("ending", ["kill", "hang up", "terminate"])
def test_a_draft_survives_the_programs_end(project, stub, ending):
    with in_terminal(project, stub=stub) as terminal:
        terminal.send("first\r")
        terminal.wait_for("   ok")
        terminal.send("keep /tidy\tthis")
        terminal.wait_for("keep /tidy this")
        if ending == "kill":
            terminal.wait_until(lambda: b"tidy this" in stored())
            terminal.process.kill()
        else:
            terminal.hang_up() if ending == "hang up" else terminal.process.send_signal(signal.SIGTERM)
        terminal.process.wait(20)
    with in_terminal(project, "--continue", ready="keep /tidy this") as terminal:
        terminal.send("\r")
        terminal.wait_for("delivered whole")
    assert skills_in(stub.requests[1]) == [("tidy", "Tidy.\n")]


@anyio
async def test_after_a_crash_in_mid_send_only_what_never_arrived_comes_back(project):
    async with opened(project) as tui:
        await tui.type("arrived\n")
        await tui.idle()
        ref = tui.app.current.conversation.ref
        sent = next(event.input_id for event in tui.app.current.conversation.follower.events if hasattr(event, "lane"))
    crashed = DraftStore()
    outgoing = [OutgoingInput(sent, Draft("arrived"), ref), OutgoingInput("other", Draft.of([TIDY]), ref)]
    crashed.save(project_key("", str(project)), Draft("typed since"), outgoing)
    crashed.release()
    async with opened(project) as tui:
        assert tui.draft == Draft.of([TIDY, "\ntyped since"])


@anyio
async def test_a_journal_that_cannot_be_written_gives_the_draft_back(project):
    blocker = write(sessions_folder(), "not a folder")
    async with opened(project) as tui:
        await tui.type("do /tidy\t\nsecond\nnewer")
        await tui.shows("Could not save")
        assert tui.draft == Draft.of(["do ", TIDY, " \nsecond\nnewer"])
        blocker.unlink()
        await tui.press("enter")
        await tui.shows("delivered whole")


@anyio
async def test_a_draft_that_cannot_be_stored_is_said_so_and_handed_back_at_exit(project):
    write(state_folder() / "drafts", "not a folder")
    async with opened(project) as tui:
        await tui.type("precious")
        await tui.shows("The draft could not be saved")
    assert tui.app.lifetime.unsaved == "precious"


@anyio
async def test_two_programs_in_one_project_keep_both_drafts(project):
    async with opened(project) as one:
        await one.type("from one")
        await one.until(stored)
        async with opened(project) as two:
            assert two.draft == Draft()
            await two.type("from two")
    async with opened(project) as tui:
        assert sorted(tui.draft.text.split("\n")) == ["from one", "from two"]


@anyio
async def test_a_plain_text_draft_is_literal_and_a_newer_one_is_left_alone(project):
    key, looks_structured = project_key("", str(project)), '{"text": "/tidy", "skillNames": ["tidy"]} /tidy'
    write(state_folder() / f"drafts/{key}.txt", looks_structured)
    newer = write(state_folder() / f"drafts/{key}.0/draft.json", '{"version": 2}')
    async with opened(project) as tui:
        assert tui.draft == Draft(looks_structured)
        await tui.shows("written by a newer evener-tui")
    assert newer.read_text() == '{"version": 2}'


def test_stored_version_1_opens_whole():
    shutil.copytree(SAMPLES / "draft-1", state_folder() / "drafts/sample.0")
    write(state_folder() / "history/sample.json", (SAMPLES / "history-1.json").read_bytes())
    picture = Picture(ImageItem("image/png", "iVBORw0KGgo=", "a.png"))
    draft = Draft.of(["🙂 ", TIDY, " not /tidy ", Chip("command", "tidy"), " ", Paste("a\nb\n"), picture])
    found = DraftStore().claim("sample")
    assert (found.drafts, found.outgoing) == ([draft], [OutgoingInput("m-1", Draft("on its way"), "local:0123456789")])
    assert load_history("sample") == [Draft.of([TIDY, " up"])]


def test_an_edit_stored_with_no_lent_draft_is_an_edit_of_the_draft_itself():
    folder = shutil.copytree(SAMPLES / "draft-1", state_folder() / "drafts/sample.0")
    write(folder / "draft.md", "/tidy as saved in the editor\n")
    assert DraftStore().claim("sample").drafts == [Draft.of([TIDY, " as saved in the editor"])]


@anyio
async def test_switching_keeps_each_sessions_draft_and_replaces_the_menu(project, tmp_path, stub):
    write_skill(tmp_path / "other/skills", "elsewhere")
    async with opened(project, stub=stub) as tui:
        await tui.type("first session\n")
        await tui.idle()
        await tui.type("half /tidy\t")
        await tui.press("f2")
        await tui.shows("Palette")
        await tui.type("new\n")
        await tui.shows("New session")
        assert tui.draft == Draft()
        await tui.type("/dir ../other\n")
        await tui.shows("other /worktree")
        assert len(list(sessions_folder().iterdir())) == 1
        await tui.type("so /")
        await tui.shows("/elsewhere")
        assert "/tidy" not in tui.text
        await tui.type("else\n\n")
        await tui.shows("✓ elsewhere delivered whole")
        await tui.type("/resume\n")
        await tui.shows("project: first session")
        await tui.type("first sess\n")
        await tui.until(lambda: tui.draft == Draft.of(["half ", TIDY, " "]))
        await tui.type("/")
        await tui.shows("About tidy")
        assert "/elsewhere" not in tui.text


@anyio
async def test_what_is_typed_ahead_of_a_switch_goes_where_it_was_meant_or_nowhere(project, tmp_path, stub):
    (tmp_path / "other").mkdir()
    async with opened(project, stub=stub) as tui:
        await tui.type("here\n/new\n/dir ../other\nthere\n")
        await tui.until(lambda: len(stub.requests) == 2)
        await tui.type("/resume nosuch\nnowhere\n")
        await tui.until(lambda: tui.draft == Draft("/resume nosuch nowhere"))
    assert [texts_in(request)[1:] for request in stub.requests] == [["here"], ["there"]]
    assert str(tmp_path / "other") in texts_in(stub.requests[1])[0]


@anyio
async def test_a_session_that_opens_late_still_gets_its_draft(project, home):
    async with opened(project) as tui:
        await tui.type("first\nkept")
        await tui.idle()
    broken = write(home / ".config/evener/launch.toml", "not toml")
    async with opened(project, "--continue") as tui:
        broken.unlink()
        await tui.press("enter")
        await tui.until(lambda: tui.draft == Draft("kept"))


@anyio
async def test_keys_typed_ahead_of_a_failure_keep_their_corrections(project):
    async with opened(project) as tui:
        await tui.press(*"/resume nosuch", "enter", *"do not", *["backspace"] * 3, *"delete it", "enter")
        await tui.until(lambda: tui.draft == Draft("/resume nosuch do delete it"))


@anyio
async def test_the_launcher_is_not_left_while_an_input_is_on_its_way(project, stub):
    async with opened(project, stub=stub) as tui:
        await tui.type("old\n/new\n")
        await tui.shows("Esc goes back")
        await tui.press(*"one", "enter", *"two", "enter", "escape", "escape")
        await tui.until(lambda: tui.app.current.conversation.saved_id and not tui.app.outbox.waiting)
    journals = [path.read_text() for path in sessions_folder().rglob("*.jsonl")]
    held = [[word for word in ("old", "one", "two") if f'"text":"{word}"' in each] for each in journals]
    assert sorted(held) == [["old"], ["one", "two"]]


@anyio
async def test_ctrl_c_before_a_search_begins_leaves_the_menus_working(project):
    write(project / "file.txt", "")
    async with opened(project) as tui:
        for key in (Key("@", "@"), Key("f", "f"), Key("tab"), Key("ctrl+c")):  # as one read from a slow link
            tui.app.typeahead.take(key)
        await tui.until(lambda: not tui.app.typeahead.is_waiting)
        await tui.press("ctrl+u", *"@fi", "tab")
        await tui.until(lambda: tui.draft.expanded() == "@file.txt ")


def test_it_can_be_quit_while_its_session_does_not_answer(project):
    with in_terminal(project) as owner:
        owner.send("hello\r")
        owner.wait_for("not a language model")
        with in_terminal(project, "--continue") as guest:
            owner.process.send_signal(signal.SIGSTOP)
            guest.send("unheard\r")
            guest.wait_for("sending  unheard")
            guest.send("\x03" * 3)
            assert guest.wait_for_exit() == 0
    assert b"unheard" in stored()


def test_a_session_that_does_not_exist_is_an_error_and_not_a_screen(project):
    with in_terminal(project, "--resume", "zzz", ready="") as terminal:
        assert terminal.wait_for_exit() == 1
        assert b"evener-tui: No sessions have an id or a name like" in terminal.output


@anyio
async def test_the_launcher_picks_plugins_reserves_names_and_keeps_a_draft_through_a_failed_creation(project, home):
    write(project / "kit/.claude-plugin/plugin.json", '{"name": "kit"}')
    write_skill(project / "kit/skills", "extra")
    async with opened(project, "--plugin-dir", str(project / "kit")) as tui:
        await tui.type("/new\n")
        await tui.shows("/plugins kit")
        await tui.type("/plugins\n")
        await tui.shows("[x] kit")
        await tui.press("enter")
        await tui.shows("[ ] kit")
        await tui.press("escape")
        await tui.type("/compact now\n")
        await tui.shows("That needs a session")
        await tui.press("ctrl+u")
        broken = write(home / ".config/evener/launch.toml", "not toml")
        await tui.type("do /tidy\t\n")
        await tui.shows("is not valid TOML")
        assert tui.draft == Draft.of(["do ", TIDY, " "])
        broken.unlink()
        await tui.press("enter")
        await tui.shows("delivered whole")
        assert "kit:extra" not in [skill.name for skill in tui.app.current.conversation.setup.diagnostics.skills]
