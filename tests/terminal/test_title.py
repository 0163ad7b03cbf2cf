"""The terminal's title."""

import os
import re
import shlex
import signal
import subprocess
import time

import pytest

from tests.support.agent import calls
from tests.support.files import needs
from tests.support.model_server import ModelStub, Reply
from tests.support.program import PROGRAM
from tests.support.terminal import Terminal
from tests.support.tui import in_terminal

SAVE, RESTORE = b"\x1b[22;2t", b"\x1b[23;2t"


def titles(terminal):
    return [each.decode() for each in re.findall(rb"\x1b\]2;(.*?)\x07", terminal.output, re.S)]


def is_titled(terminal, title):
    terminal.wait_until(lambda: titles(terminal)[-1:] == [title], what=title)


def test_it_names_the_session_and_its_state_and_is_given_back_at_a_suspend_and_at_the_end(project):
    with ModelStub() as stub:
        replies = iter([calls("shell", command="touch x")])
        stub.script = lambda _: next(replies, Reply("done"))
        with in_terminal(project, "--permissions", "ask", stub=stub) as terminal:
            is_titled(terminal, f"{project.name} · evener-tui")
            terminal.send("fix it\r")
            is_titled(terminal, "? fix it · waiting for you")
            terminal.play(("\x18", "Deny"), ("y", "done"))
            assert "fix it · working" in titles(terminal)
            terminal.send("/rename billing\u202e-fix\r")
            is_titled(terminal, "billing-fix · evener-tui")

            terminal.process.send_signal(signal.SIGTSTP)
            terminal.wait_until(lambda: RESTORE in terminal.output and not terminal.raw_mode)
            terminal.pump(0.2)
            os.killpg(terminal.process.pid, signal.SIGCONT)
            is_titled(terminal, "billing-fix · evener-tui")
            terminal.send("/quit\r")
            assert terminal.wait_for_exit() == 0
    assert re.findall(rb"\x1b\[2[23];2t", terminal.output) == [SAVE, RESTORE, SAVE, RESTORE]


def test_a_name_cannot_command_the_terminal_and_a_crash_gives_the_title_back(project):
    subprocess.run([*PROGRAM, "run", "--model", "preview", "a\x07\x1b[2Jb\x9cc"], cwd=project, check=True)
    crashing = (
        "from evener_tui.cli.main import main; from evener_tui.ui.app import EvenerApp;"
        "EvenerApp._take = lambda *_: 1 / 0; main(['--continue'])"
    )
    with Terminal([PROGRAM[0], "-c", crashing], project, os.environ) as terminal:
        is_titled(terminal, "a[2Jbc · evener-tui")
        terminal.send("x")
        terminal.wait_for_exit()
    assert terminal.output.rindex(RESTORE) > terminal.output.rindex("· evener-tui\x07".encode())


def test_tmux_shows_it_and_gets_its_own_back(project, tmp_path):
    needs("tmux")

    def tmux(*words):
        return subprocess.check_output(["tmux", "-u", "-S", "socket", *words], cwd=tmp_path, text=True).strip()

    def becomes(title):
        for _ in range(400):
            if tmux("display", "-p", "#{pane_title}") == title:
                return
            time.sleep(0.05)
        pytest.fail(f"The title never became {title}.")

    tmux("-f", os.devnull, "new", "-d", "-c", project, rf"printf '\033]2;mine\007'; {shlex.join(PROGRAM)}; sleep 60")
    try:
        becomes(f"{project.name} · evener-tui")
        tmux("send", "/quit", "Enter")
        becomes("mine")
    finally:
        tmux("kill-server")
