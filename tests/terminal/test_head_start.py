"""The composer before Textual is imported, and the hand-over to the App."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from itertools import count

import pytest

from evener_tui.config.choices import remember
from evener_tui.config.error_log import error_log_path
from tests.support.agent import texts_in
from tests.support.model_server import ModelStub
from tests.support.terminal import Terminal
from tests.support.tui import READY, in_terminal, model_flags

# The real program, in which importing Textual waits for a file. If the file holds something, the import fails.
GATED = """
import pathlib, sys, time

class Gate:
    def find_spec(self, name, *_):
        while name == "textual" and not pathlib.Path("gate").exists():
            time.sleep(0.01)
        if name == "textual" and pathlib.Path("gate").read_text():
            raise ImportError("a broken installation")

sys.meta_path.insert(0, Gate())
from evener_tui.cli.main import main
sys.exit(main())
"""


@contextmanager
def gated(project, *flags, size=(80, 24)):
    with Terminal([sys.executable, "-c", GATED, *flags], project, os.environ, *size) as terminal:
        terminal.wait_for("Type a message")
        yield terminal


@pytest.mark.parametrize(("theme", "size"), [("terminal", (80, 24)), ("light", (30, 8))])
def test_typing_shows_first_and_the_app_only_adds_to_that_screen(project, theme, size):
    remember(theme=theme)
    with gated(project, size=size) as terminal:
        terminal.send("東京 typx\x7fing that wraps at thirty columns")
        terminal.wait_for("columns")
        terminal.pump(0.05)
        box, cursor, before = terminal.cells[-4:-1], terminal.cursor, len(terminal.output)
        assert {cell.bg for row in terminal.cells for cell in row} == {"ffffff" if theme == "light" else "default"}
        (project / "gate").touch()
        terminal.wait_for(READY)
        terminal.pump(0.1)
        assert (terminal.cells[-4:-1], terminal.cursor) == (box, cursor)
        for redrawn in ("\x1b[2J", "\x1b[?1049", "columns", "──", "Type a"):
            assert redrawn.encode() not in terminal.output[before:]


def test_keys_typed_throughout_the_hand_over_only_ever_add_to_the_draft(project):
    def draft():
        rows = terminal.text.partition("❯")[2].partition("─")[0]
        return "".join(rows.split())

    with ModelStub() as stub, gated(project, *model_flags(stub), size=(200, 60)) as terminal:
        terminal.send("x")
        terminal.wait_for("❯ x")
        (project / "gate").touch()
        typed, shown = "x", "x"
        for number in count():
            if READY in terminal.text:
                break
            terminal.send(word := f"{number},")
            typed += word
            terminal.pump(0.005)
            assert typed.startswith(draft())
            assert draft().startswith(shown) or terminal.read(1)  # or a frame had only half arrived
            shown = draft()
        terminal.wait_until(lambda: draft() == typed)
        terminal.send("\r")
        terminal.wait_until(lambda: stub.requests)
    assert texts_in(stub.requests[0])[-1] == typed


def test_early_keys_mean_what_they_would_later(project):
    with ModelStub() as stub, gated(project, *model_flags(stub)) as terminal:
        # Esc and then a letter is not Alt with it, and Enter between two pauses is no paste.
        for keys in ("ac", "\x1b[Db\x1b[F", "\x1b", "b", "\x1b[200~ 1\r2\x1b[201~", "\r", "next"):
            terminal.send(keys)
            terminal.pump(0.2)
        assert "❯ ac\n" in terminal.text
        (project / "gate").touch()
        terminal.wait_until(lambda: stub.requests and "❯ next\n" in terminal.text)
    assert texts_in(stub.requests[0])[-1] == "abcb 1\n2"


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT, "a failed import"])
def test_an_ending_before_the_hand_over_gives_the_terminal_back(project, ending):
    with gated(project) as terminal:
        if isinstance(ending, str):
            (project / "broken").write_text("yes")
            (project / "broken").rename(project / "gate")
        else:
            terminal.process.send_signal(ending)
        assert terminal.wait_for_exit() == 1
        assert not terminal.raw_mode
        parting = terminal.output.rpartition(b"\x1b[?1049l")
    assert parting[1]
    assert (b"a broken installation" in parting[2]) == isinstance(ending, str)


def test_a_hang_up_before_the_hand_over_keeps_what_was_typed(project):
    with gated(project) as terminal:
        terminal.play(("typed early", "typed early"))
        terminal.hang_up()
        (project / "gate").touch()
        terminal.process.wait(20)
    assert not error_log_path().exists()
    with in_terminal(project) as terminal:
        terminal.wait_for("❯ typed early")


def test_the_first_frame_waits_for_nothing_heavy():
    script = "import sys, evener_tui.cli.main as main, evener_tui.cli.tui; main.parse([]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "evener_tui.view.composer.editor" in loaded
    assert not {"asyncio", "dataclasses", "msgspec", "platformdirs", "rich.style", "shutil", "textual"}.intersection(
        loaded
    )


@pytest.mark.parametrize("keys", ["/undo\r", "use /review-ch\r"])
def test_an_enter_that_waits_for_the_session_does_not_send_a_saved_draft(project, keys):
    with ModelStub() as stub:
        with in_terminal(project, stub=stub) as terminal:
            terminal.play(("not ready", "not ready"))
            terminal.process.terminate()
            terminal.wait_for_exit()
        with gated(project, *model_flags(stub)) as terminal:
            terminal.play((keys, keys.strip()))
            (project / "gate").touch()
            terminal.wait_for("A saved draft came back")
            terminal.wait_for("❯ not ready")
    assert stub.requests == []
