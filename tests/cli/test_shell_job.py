"""The process that the shell started: its signals, its exit code, and `/detach`."""

import os
import shlex
import signal

import psutil
import pytest

from evener_tui.appwire.transport.sockets import live_sessions
from tests.support.agent import calls, text_in
from tests.support.files import needs, write
from tests.support.model_server import ModelStub, Reply
from tests.support.program import PROGRAM
from tests.support.terminal import Terminal
from tests.support.tui import READY, in_terminal


def gone(processes):
    _, alive = psutil.wait_procs(processes, 20)
    return [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP])
def test_a_signal_that_ends_the_tui_gives_the_terminal_back_with_code_0(project, number):
    with in_terminal(project) as terminal:
        terminal.process.send_signal(number)
        assert terminal.wait_for_exit() == 0
        assert b"\x1b[?1049l" in terminal.output


@pytest.mark.parametrize("victim", [0, 1], ids=["the shell's process", "the program"])
def test_kill_9_of_either_process_ends_both(project, victim):
    with in_terminal(project) as terminal:
        family = terminal.family()
        family[victim].kill()
        assert terminal.wait_for_exit() == -signal.SIGKILL
        assert gone(family)


def test_a_failure_is_the_shells_exit_code(project):
    with in_terminal(project, "--resume", "nothing", ready="") as terminal:
        assert terminal.wait_for_exit() == 1


def test_a_call_that_waits_for_a_child_process_lives_through_detach(project, tmp_path):
    write(project / "wanted.py", "")
    waiting = f"touch {tmp_path}/asked; until [ -e {tmp_path}/go ]; do sleep 0.02; done"
    write(tmp_path / "bin/git", f'#!/bin/sh\n{waiting}\nexec {needs("git")} "$@"\n').chmod(0o755)
    replies = iter([calls("glob", pattern="*.py")])
    with ModelStub(lambda _: next(replies, Reply())) as stub:
        with in_terminal(project, stub=stub, PATH=f"{tmp_path}/bin:{os.environ['PATH']}") as terminal:
            terminal.send("go\r")
            terminal.wait_until((tmp_path / "asked").exists)
            program = terminal.family()[1]
            terminal.send("/detach\r")
            assert terminal.wait_for_exit() == 0
        assert live_sessions()
        write(tmp_path / "go", "")
        assert gone([program])
    assert text_in(stub.requests[-1]).endswith("wanted.py")


@pytest.mark.parametrize("how", ["TSTP to the process", "TSTP to the job", "STOP to the job"])
def test_a_stopped_tui_leaves_a_working_shell_and_comes_back_with_fg(project, how):
    with Terminal([needs("bash"), "--norc", "-i"], project, {**os.environ, "PS1": "ready> "}, 80, 24) as terminal:
        terminal.play(("", "ready>"), (f"{shlex.join(PROGRAM)}\r", READY), ("a draft", "❯ a draft"))
        job, before = terminal.family()[1].pid, len(terminal.output)
        (os.killpg if "job" in how else os.kill)(job, signal.Signals[f"SIG{how[:4]}"])
        terminal.wait_until(lambda: b"ready>" in terminal.output[before:])
        if "TSTP" in how:
            given_back = terminal.output[before:].partition(b"Stopped")[0]
            assert all(code in given_back for code in (b"\x1b[?1049l", b"\x1b[?1002l", b"\x1b[<u", b"\x1b[?25h"))
        terminal.play(("clear; echo $((6 * 7))x\r", "42x"), ("fg\r", "❯ a draft"), (" goes on", "❯ a draft goes on"))
        assert terminal.raw_mode
        assert terminal.output.rfind(b"\x1b[?2004h") > terminal.output.rfind(b"\x1b[?2004l")
        terminal.play(("\x15/quit\r", "ready>"), ("echo code $?\r", "code 0"))
