"""Commands and files on the screen: their chips, receipts and fate in a compaction, and taking an input back."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from evener_tui.client.draft import Draft, FileChip
from evener_tui.client.draft_items import from_items, to_items
from evener_tui.client.draft_store import DraftStore
from evener_tui.client.history import add_to_history, load_history
from evener_tui.client.rewriting import rewritten
from evener_tui.config.folders import state_folder
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import FileItem
from evener_tui.view.transcript.export import as_markdown
from tests.support.agent import purpose_of, skills_in, text_in
from tests.support.files import write
from tests.support.model_server import Reply
from tests.support.tui import opened

anyio = pytest.mark.anyio
SAMPLES = Path(__file__).parents[1] / "formats"
NOTES = "".join(f"line {number}\n" for number in range(1, 51))
PART = FileChip(FileItem("docs/notes.txt", (10, 12)))
WITH_FILES = Draft.of(["🙂 ", PART, " not @a b.txt but ", FileChip(FileItem("a b.txt")), ", ", PART])


@pytest.fixture(autouse=True)
def files(project):
    write(project / "docs/notes.txt", NOTES)
    write(project / ".evener/commands/review.md", "Review $ARGUMENTS with care.")


@anyio
async def test_a_range_keeps_the_menu_and_only_those_lines_arrive(project, stub):
    write(project / "notes.md", "Not this one.")
    async with opened(project, stub=stub) as tui:
        await tui.type("see @notes")
        await tui.until(lambda: tui.app.composing.menu.query == "notes")
        await tui.press("down")
        await tui.type(":10-12")
        await tui.shows("attaches lines 10-12")
        await tui.type("\n\n")
        await tui.shows("✓ docs/notes.txt:10-12 delivered whole")
        await tui.press("up")
        assert tui.draft == Draft.of(["see ", PART, " "])
        await tui.press("tab")
        assert tui.draft == Draft("see @docs/notes.txt:10-12 ")
    assert skills_in(stub.requests[0], "file") == [("docs/notes.txt:10-12", "line 10\nline 11\nline 12\n")]


@anyio
async def test_a_session_that_cannot_attach_says_so_and_the_draft_stays(project, stub):
    async with opened(project, stub=stub) as tui:
        tui.app.current.conversation.setup = wire.Setup(wire.Capabilities(True, True))
        tui.app.editor.set(Draft.of([PART]))
        await tui.type("\n")
        await tui.shows("file input is unsupported")
        assert (tui.draft, stub.requests) == (Draft.of([PART]), [])


def test_file_chips_survive_the_wire_and_the_editor():
    assert from_items(to_items(WITH_FILES)) == WITH_FILES
    assert rewritten(WITH_FILES, f"first {WITH_FILES.expanded()}\n") == Draft("first ") + WITH_FILES
    piped = FileItem("stdin", content="from a pipe")
    assert from_items((piped,)).atoms == (FileChip(piped),)


def test_the_stored_samples_are_what_is_written_and_open_whole():
    store = DraftStore()
    store.save("written", WITH_FILES, [])
    store.release()
    add_to_history("written", WITH_FILES)
    assert (
        next(state_folder().glob("drafts/*/draft.json")).read_bytes()
        == (SAMPLES / "draft-1-files/draft.json").read_bytes()
    )
    assert (state_folder() / "history/written.json").read_bytes() == (SAMPLES / "history-1-files.json").read_bytes()
    assert DraftStore().claim("written").drafts == load_history("written") == [WITH_FILES]


def test_the_first_release_reads_stored_file_chips_as_text(released):
    shutil.copytree(SAMPLES / "draft-1-files", state_folder() / "drafts/sample.0")
    write(state_folder() / "history/sample.json", (SAMPLES / "history-1-files.json").read_bytes())
    code = """
from evener_tui.ui.draft_store import DraftStore
from evener_tui.ui.draft_store import load_history
for draft in DraftStore().claim("sample").drafts + load_history("sample"):
    print(draft.text)
"""
    env = {**os.environ, "PYTHONPATH": str(released)}
    read = subprocess.run([sys.executable, "-P", "-c", code], env=env, capture_output=True, text=True)
    assert read.stdout.splitlines() == [WITH_FILES.expanded()] * 2, read.stderr


@anyio
async def test_a_command_is_one_row_which_waits_calmly_and_opens(project, stub, hold):
    async with opened(project, stub=stub) as tui:
        await tui.type("/review\t" + "it ")
        await tui.paste("word " * 3000)
        await tui.type("\n")
        await tui.shows("first half")
        assert "· /review is on its way" in tui.text
        hold.set()
        await tui.idle()
        await tui.shows("✓ /review delivered whole")
        assert "expanded" not in tui.text
        exported = as_markdown(tui.app.current.conversation.follower.events)
    assert exported.count("/review delivered whole") == exported.count("with care.") == 1


@anyio
async def test_a_compaction_carries_what_is_ticked_and_names_what_is_not(project, stub):
    stub.script = lambda request: Reply("filler " * 3000 if purpose_of(request) == "turn" else "A summary.")
    async with opened(project, stub=stub, size=(100, 40)) as tui:
        for typed in ("/review\tthis\n", "@notes\t\n", "go on\n"):
            await tui.type(typed)
            await tui.until(lambda: not tui.app.typeahead.is_waiting)
            await tui.idle()
        await tui.type("/compact\n")
        await tui.shows("[ ] docs/notes.txt")
        await tui.type(" \n")
        await tui.shows("kept word for word: /review no longer in context: docs/notes.txt")
        await tui.idle()
        await tui.type("/context\n")
        await tui.shows("/review present command")
        await tui.shows("docs/notes.txt dropped file")
        await tui.press("escape")
        await tui.type("more\n")
        await tui.idle()
    assert skills_in(stub.requests[-1], "command") == [("review", "Review this with care.")]
    assert skills_in(stub.requests[-1], "file") == []


@anyio
async def test_one_key_takes_a_refused_input_back_with_its_chips(project, stub):
    stub.script = lambda request: Reply(status=400) if "poison" in text_in(request) else Reply("fine")
    async with opened(project, stub=stub) as tui:
        await tui.type("poison @notes.txt:10-12\t\n")
        await tui.shows("Ctrl+R takes the input back")
        assert "is not delivered yet" in tui.text
        await tui.press("ctrl+r")
        await tui.until(lambda: tui.draft == Draft.of(["poison ", PART, " "]))
        await tui.press("ctrl+u")
        await tui.type("something else\n")
        await tui.shows("fine")
        assert tui.text.count("poison") == 1
