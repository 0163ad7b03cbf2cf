"""What `evener-tui run` does with its standard input, under real shells."""

import fcntl
import json
import os
import shlex
import socket
import subprocess
import termios
from pathlib import Path
from threading import Event

import pytest

from evener_tui.cli import stdin
from evener_tui.protocol.limits import DRAFT_LIMIT
from tests.support.agent import skills_in, text_in
from tests.support.files import needs, write, write_skill
from tests.support.model_server import ModelStub, Reply
from tests.support.program import PROGRAM, until

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture
def stub(project, monkeypatch):
    monkeypatch.chdir(project)
    write(project / "list", "one\ntwo\n")
    write_skill(project / "skills", "tidy")
    with ModelStub() as stub:
        stub.command = [*PROGRAM, "run", "--model", "openai-compatible/stub", "--base-url", stub.url]
        yield stub


def in_shell(stub, script, shell="bash"):
    """RUN stands for the command. The last line keeps the shell from replacing itself with it."""
    ending = "exit $status" if shell == "fish" else "exit $?"
    return [needs(shell), "-c", f"{script.replace('RUN', shlex.join(stub.command))}\n{ending}"]


def finished(command):
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)


def attached(stub):
    return [skills_in(request, "file") for request in stub.requests]


def has_advice(text):
    return "`--file -`" in text and "`</dev/null`" in text


@pytest.mark.parametrize("shell", ["bash", "dash", "zsh", "fish"])
@pytest.mark.parametrize("script", ["cat list | RUN review", "RUN review < list"])
def test_piped_or_redirected_text_is_attached_with_a_receipt(stub, shell, script):
    done = finished(in_shell(stub, script, shell))
    assert (done.returncode, done.stdout, "stdin delivered whole" in done.stderr) == (0, "ok\n", True)
    assert attached(stub) == [[("stdin", "one\ntwo\n")]]


def test_json_has_the_receipt_and_keys_are_hidden(stub, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-q7Vx0123456789abcdef")
    done = finished(in_shell(stub, 'echo "+key = $OPENAI_API_KEY" | RUN --json review'))
    receipt = [each for each in map(json.loads, done.stdout.splitlines()) if each["type"] == "instruction_outcome"][-1]
    assert (receipt["instruction"]["name"], receipt["status"]) == ("stdin", "delivered")
    assert ("+key = " in str(stub.requests), "q7Vx" in str(stub.requests)) == (True, False)


@pytest.mark.anyio
@pytest.mark.parametrize("blocking", [True, False])
async def test_a_producer_that_pauses_is_read_to_its_end(stub, blocking):
    reading, writing = os.pipe()
    os.set_blocking(reading, blocking)
    os.write(writing, b"one\n")
    with subprocess.Popen([*stub.command, "review"], stdin=reading) as process:
        await until(lambda: not any(fcntl.ioctl(reading, termios.FIONREAD, bytes(4))))
        os.write(writing, b"two\n")
        os.close(writing)
    os.close(reading)
    assert (process.returncode, attached(stub)) == (0, [[("stdin", "one\ntwo\n")]])


def test_a_socket_is_read_like_a_pipe(stub):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"one\n")
        ours.shutdown(socket.SHUT_WR)
        subprocess.run([*stub.command, "review"], stdin=theirs, check=True)
    assert attached(stub) == [[("stdin", "one\n")]]


@pytest.mark.parametrize("script", ["true | RUN go", "RUN go </dev/null", "RUN go <&-", "RUN go </dev/zero"])
def test_an_empty_or_closed_stdin_or_a_device_attaches_nothing(stub, script):
    done = finished(in_shell(stub, script))
    assert (done.returncode, "stdin" in done.stderr, attached(stub)) == (0, False, [[]])


def test_with_no_prompt_the_piped_text_is_the_prompt(stub):
    assert finished(in_shell(stub, "cat list | RUN --skill tidy")).returncode == 0
    assert ("one\ntwo" in text_in(stub.requests[0]), attached(stub)) == (True, [[]])


def test_a_file_that_claims_to_be_empty_is_read(stub):
    assert finished(in_shell(stub, "RUN review < /proc/version")).returncode == 0
    assert attached(stub) == [[("stdin", Path("/proc/version").read_text())]]


@pytest.mark.parametrize(
    ("producer", "why"),
    [(r"printf 'a\0b'", "binary"), (r"printf 'caf\351'", "UTF-8"), ("yes", f"limit of {DRAFT_LIMIT >> 20} MiB")],
)
def test_binary_or_endless_text_is_refused(stub, producer, why):
    done = finished(in_shell(stub, f"{producer} | RUN review"))
    assert (done.returncode, why in done.stderr, "Traceback" in done.stderr, stub.requests) == (1, True, False, [])


@pytest.mark.parametrize(
    ("shell", "loop"),
    [
        *((shell, "while read x; do RUN go; echo $x $?; done") for shell in ("bash", "dash", "zsh")),
        ("fish", "while read x; RUN go; echo $x $status; end"),
        ("bash", "while read x; do RUN --skill tidy; echo $x $?; done"),
    ],
)
@pytest.mark.parametrize("feed", ["cat list | {}", "{} < list"])
def test_a_loops_input_is_left_to_the_loop(stub, shell, loop, feed):
    done = finished(in_shell(stub, feed.format(loop), shell))
    assert (done.stdout.splitlines(), has_advice(done.stderr)) == (["one 2", "ok", "two 0"], True)
    assert attached(stub) == [[]]


def test_either_piece_of_advice_settles_it(stub):
    done = finished(in_shell(stub, "cat list | { RUN go </dev/null && RUN --file - go; exit $?; }"))
    assert (done.returncode, attached(stub)) == (0, [[], [("stdin", "one\ntwo\n")]])


@pytest.mark.parametrize(("script", "waits"), [("exec RUN go", True), ("RUN go", False), ("RUN --skill tidy", False)])
def test_an_open_and_silent_stdin_does_not_hang_the_run(stub, script, waits):
    with subprocess.Popen(in_shell(stub, script), **PIPES) as process:
        assert (process.wait(60), process.stdout.read()) == (0, "ok\n")
        assert has_advice(process.stderr.read()) == waits


@pytest.mark.anyio
@pytest.mark.parametrize("script", ["exec RUN --json go", "RUN --json go"])
async def test_text_that_comes_later_stops_the_run(stub, script):
    stub.script = lambda _: Reply(hold=Event())
    with subprocess.Popen(in_shell(stub, script), **PIPES) as process:
        await until(lambda: stub.requests)
        out, err = process.communicate("late\n", timeout=60)
    assert (process.returncode, json.loads(out.splitlines()[-1])["status"]) == (1, "interrupted")
    assert ("did not get it" in err, has_advice(err), attached(stub)) == (True, True, [[]])


@pytest.mark.anyio
async def test_a_silent_stdin_that_ends_does_not_stop_the_run(stub):
    rest = Event()
    stub.script = lambda _: Reply(hold=rest)
    with subprocess.Popen(in_shell(stub, "RUN go"), **PIPES) as process:
        await until(lambda: stub.requests)
        process.stdin.close()
        rest.set()
        assert (process.wait(60), process.stdout.read()) == (0, "ok\n")


def test_without_proc_lsof_tells_a_shared_stdin_from_another():
    needs("lsof")
    reading, writing = os.pipe()
    children = [subprocess.Popen(["cat"], stdin=each) for each in (reading, reading, subprocess.PIPE)]
    try:
        first, second, other = (stdin._listed_by_lsof(child.pid) for child in children)
    finally:
        os.close(reading)
        os.close(writing)
        for child in children:
            child.communicate()
    assert first == second != other
