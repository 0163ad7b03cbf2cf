"""The real program through a real sshd on loopback, and sessions that outlive their terminal."""

import os
import shlex
import subprocess
import sys

import psutil
import pytest

from evener_tui.appwire.transport.sockets import live_sessions
from tests.support.agent import calls, skills_in, text_in
from tests.support.files import needs, write, write_skill
from tests.support.hooks import write_hooks
from tests.support.model_server import Reply
from tests.support.released import program
from tests.support.sshd import Sshd
from tests.support.terminal import ENTER, Terminal
from tests.support.tui import READY, in_terminal, model_flags


@pytest.fixture
def sshd(tmp_path, monkeypatch):
    with Sshd(tmp_path / "sshd") as sshd:
        monkeypatch.setenv("PATH", f"{sshd.bin}:{os.environ['PATH']}")
        write_skill(sshd.home / "skills", "remote-only", "From the host.\n" * 300)
        yield sshd
        for process in processes_of(sshd.home):
            process.kill()


def processes_of(home):
    found = psutil.process_iter(["environ", "cmdline", "status"])
    running = (each for each in found if each.info["status"] != psutil.STATUS_ZOMBIE)
    return [
        each for each in running if (each.info["environ"] or {}).get("HOME") == str(home) and each.pid != os.getpid()
    ]


def logged_in(sshd, *command):
    return Terminal(["ssh", "-tt", "box", *command], sshd.folder, os.environ, 80, 24)


def test_inside_tmux_a_chip_is_sent_the_detail_toggled_and_the_session_compacted(sshd, stub):
    tmux = (needs("tmux"), "-u", "-f", "/dev/null", "-S", str(sshd.folder / "tmux"))
    with logged_in(sshd, *tmux, "new", "evener-tui", *model_flags(stub)) as terminal:
        try:
            terminal.wait_for(READY)
            terminal.play(
                ("please use /remo", "About remote-only"),
                ("\r\r", "   ok"),
                ("\x14", "detail: activity"),
                ("/compact\r", "[x] remote-only"),
                ("\r", "reloads with the next message"),
                ("go on\r", "reloaded whole: remote-only"),
            )
        finally:
            subprocess.run([*tmux, "kill-server"], check=False)
    assert skills_in(stub.requests[0]) == skills_in(stub.requests[-1]) == [("remote-only", "From the host.\n" * 300)]


def test_an_answer_outlives_the_connection_and_no_process_stays(sshd, stub, hold):
    with logged_in(sshd, "evener-tui", *model_flags(stub)) as terminal:
        terminal.wait_for(READY)
        terminal.play(("go\r", "first half"), ("half typed", "half typed"))
        sshd.drop()
        terminal.wait_for_exit()
    with logged_in(sshd, "evener-tui", "--continue") as terminal:
        terminal.wait_for("first half")
        terminal.wait_for("❯ half typed")
        hold.set()
        terminal.wait_for("first half second half")
        terminal.wait_until(lambda: "interrupts" not in terminal.text)
        terminal.send("\x15/quit\r")
        assert terminal.wait_for_exit() == 0
    assert len(stub.requests) == 1
    psutil.wait_procs(processes_of(sshd.home), 20)
    assert processes_of(sshd.home) == []


def test_with_host_a_job_outlives_the_link_and_quitting_leaves_no_process(sshd, project, stub):
    replies = iter([calls("shell", command="expr 40 + 2; sleep 60", background=True)])
    stub.script = lambda _: next(replies, Reply("it runs"))
    with in_terminal(project, "--host", "box", "--permissions", "allow-all", stub=stub) as terminal:
        terminal.play(("serve\r", "it runs"))
        sshd.go_down()
        terminal.wait_for("reconnecting")
        sshd.down = False
        terminal.wait_until(lambda: "reconnecting" not in terminal.text)
        terminal.play(("/jobs\r", "1   running"), ("\r", "│ 42   "))
        terminal.play(("q\x03!ls skills\r", "│ remote-only"))
        terminal.play(("/quit\r", "Stopped 1 job."))
        assert terminal.wait_for_exit() == 0
    psutil.wait_procs(processes_of(sshd.home), 20)
    assert processes_of(sshd.home) == []


def test_with_host_an_input_is_applied_exactly_once_across_a_dropped_link(sshd, project, stub):
    write(sshd.home / "notes-on-the-host.txt", "")
    with in_terminal(project, "--host", "box", stub=stub) as terminal:
        terminal.send("see @notes")
        terminal.wait_for("❯ @notes-on-the-host.txt")
        terminal.send("\t/remote\t\r")
        terminal.wait_for("   ok")
        sshd.deaf = True
        terminal.send("arrives unacknowledged\r")
        terminal.wait_until(lambda: len(stub.requests) == 2)
        sshd.go_down()
        terminal.wait_for("reconnecting")
        terminal.send("sent while down\r")
        terminal.wait_for("sending  sent while down")
        sshd.down = False
        terminal.send("\r")
        terminal.wait_until(lambda: terminal.text.count("   ok") == 3)
        assert [terminal.text.count(text) for text in ("arrives unacknowledged", "sent while down")] == [1, 1]
    assert [text_in(stub.requests[-1]).count(text) for text in ("arrives unacknowledged", "sent while down")] == [1, 1]
    assert (len(stub.requests), skills_in(stub.requests[0])[0][0]) == (3, "remote-only")


def test_while_the_link_is_down_nothing_is_sent_in_part_and_quitting_says_that_the_turn_goes_on(
    sshd, project, stub, hold
):
    with in_terminal(project, "--host", "box", stub=stub, size=(200, 24)) as terminal:
        terminal.send("go\r")
        terminal.wait_for("first half")
        sshd.go_down()
        terminal.wait_for("reconnecting")
        terminal.send("\x1b")
        terminal.wait_for("cannot be interrupted until the link is back")
        terminal.send("see @pic.png please\r")
        terminal.wait_for("pic.png cannot be attached, so nothing was sent")
        assert "❯ see @pic.png please" in terminal.text
        terminal.send("\x15/quit\r")
        assert terminal.wait_for_exit() == 0
        assert "The session goes on" in terminal.text
    hold.set()


def test_a_denial_that_is_written_across_a_dropped_link_is_still_a_denial(sshd, project, stub):
    replies = iter([calls("shell", command="touch ran"), Reply("understood")])
    stub.script = lambda _: next(replies)
    with in_terminal(project, "--host", "box", stub=stub, size=(200, 24)) as terminal:
        terminal.play(("go\r", "allows once"), ("\x18n", "Tell the model:"), ("use the other ", "the other"))
        sshd.go_down()
        terminal.wait_for("ssh cannot reach box")
        terminal.send("script\r")
        terminal.wait_for("sent when the link is back")
        sshd.down = False
        terminal.send("\r")
        terminal.wait_for("understood")
    assert "use the other script" in text_in(stub.requests[-1])
    assert not (sshd.home / "ran").exists()


def test_a_compaction_whose_acknowledgement_is_lost_happens_once_with_its_note(sshd, project, stub):
    with in_terminal(project, "--host", "box", stub=stub) as terminal:
        terminal.play(("use /remo", "About remote"), ("\r\r", "   ok"), (f"/compact{ENTER}\tmy note", "my note"))
        sshd.deaf = True
        terminal.send("\r")
        terminal.wait_until(lambda: len(stub.requests) > 1)
        sshd.drop()
        terminal.send("go on\r")
        terminal.wait_for("reloaded whole: remote-only")
        terminal.wait_until(lambda: "go on" in text_in(stub.requests[-1]))
        assert terminal.text.count("Compacted") == 1
    assert "my note" in text_in(stub.requests[-1])


def test_a_half_written_denial_survives_a_hang_up(sshd, stub):
    stub.script = lambda _: calls("shell", command="touch ran")
    with logged_in(sshd, "evener-tui", *model_flags(stub)) as terminal:
        terminal.play(("", READY), ("go\r", "allows once"), ("\x18n", "Tell the model:"), ("too risky", "too risky"))
        sshd.drop()
        terminal.wait_for_exit()
    with logged_in(sshd, "evener-tui", "--continue") as terminal:
        terminal.wait_for("? Run")
        terminal.wait_for("too risky")


def test_the_goodbye_names_each_session_that_was_left_at_work(sshd, project, stub, hold):
    stub.script = lambda _: Reply(f"answer {len(stub.requests)} that is never finished", hold=hold)
    with in_terminal(project, "--host", "box", stub=stub, size=(200, 24)) as terminal:
        terminal.send("one\r")
        terminal.wait_for("answer 1")
        terminal.send(f"/new{ENTER}two\r")
        terminal.wait_for("answer 2")
        terminal.process.terminate()
        terminal.wait_for_exit()
        assert "was still working: evener-tui --host box --resume" in terminal.text
        assert "The session goes on" in terminal.text
    hold.set()


@pytest.mark.parametrize(
    ("script", "advice"),
    [(None, "was not found on box. Install it there"), ("exit 2", "too old. Upgrade it"), ("down", "`ssh box` works")],
)
def test_a_host_that_cannot_serve_says_what_to_do(sshd, project, script, advice):
    sshd.down = script == "down"
    sshd.program.write_text(f"#!/bin/sh\n{script}\n") if script else sshd.program.unlink()
    with in_terminal(project, "--host", "box", ready="", size=(300, 24)) as terminal:
        assert terminal.wait_for_exit() == 1
        assert advice in terminal.text


def test_a_host_of_the_first_release_is_to_be_upgraded(sshd, project, released):
    sshd.program.write_text(f'#!/bin/sh\nexec {shlex.join(program(released))} "$@"\n')
    with in_terminal(project, "--host", "box", ready="", size=(300, 24)) as terminal:
        assert terminal.wait_for_exit() == 1
        assert "The evener-tui on box is too old. Upgrade it" in terminal.text


def test_a_client_of_the_first_release_is_told_to_use_one_version(sshd, project, released, stub):
    """It names no protocol, so it is served this one, and stops at the first event that it does not know."""
    replies = iter([calls("write_file", file_path="a.txt", content="a"), Reply()])
    stub.script = lambda _: next(replies)
    command = [*program(released), "--host", "box", "--permissions", "accept-edits", *model_flags(stub)]
    with Terminal(command, project, os.environ, 300, 24) as terminal:
        terminal.wait_for("Type a message")
        terminal.send("go\r")
        terminal.wait_for("Use one version of evener-tui on both sides")


def test_detach_gives_the_prompt_back_and_the_running_command_and_the_queue_go_on(project, home, stub):
    command = "touch started; while [ ! -e go ]; do sleep 0.02; done; exit 7"
    replies = iter([calls("shell", command=command), Reply("first done"), Reply("second done")])
    stub.script = lambda _: next(replies)
    with in_terminal(project, "--permissions", "allow-all", stub=stub) as terminal:
        terminal.send(f"one{ENTER}two\r")
        terminal.wait_until((project / "started").exists)
        terminal.send("/detach\r")
        assert terminal.wait_for_exit() == 0
        assert "The session goes on" in terminal.text
    assert len(live_sessions()) == 1
    write(project / "go", "")
    with in_terminal(project, "--continue", ready="second done") as terminal:
        assert "exit 7" in terminal.text
        terminal.send("/quit\r")
        terminal.wait_for_exit()
    psutil.wait_procs(processes_of(home), 20)
    assert (len(stub.requests), processes_of(home)) == (3, [])


def test_two_terminals_share_a_session_and_the_first_answer_wins(project, stub):
    replies = iter([calls("shell", command="echo x >> ran"), Reply("all done")])
    stub.script = lambda _: next(replies)
    with in_terminal(project, "--permissions", "ask", stub=stub) as one:
        one.send("go\r")
        one.wait_for("? Run")
        with in_terminal(project, "--continue", ready="? Run") as two:
            two.send("\x18y")
            for terminal in (one, two):
                terminal.wait_for("all done")
                assert "? Run" not in terminal.text
    assert (project / "ran").read_text() == "x\n"


def test_with_host_a_turn_is_shown_undone_forked_and_found(sshd, project, stub):
    replies = iter([calls("shell", command="rm notes"), Reply("The quince is gone.")])
    stub.script = lambda request: next(replies)
    notes = write(sshd.home / "work/notes", "precious\n")
    flags = ("--host", "box", "--dir", str(notes.parent), "--permissions", "allow-all")
    with in_terminal(project, *flags, stub=stub) as terminal:
        for keys, shown in (
            ("clean up\r", "/diff /undo"),
            ("/diff\r", "1 - precious"),
            ("\r/fork\r", "This is a fork"),
            (f"/resume{ENTER}quince", "│ The quince is gone."),
            ("\x03/undo\r", "recreate notes"),
            ("\r", "back in the composer"),
        ):
            terminal.send(keys)
            terminal.wait_for(shown)
    assert notes.read_text() == "precious\n"


def test_with_host_a_command_for_logins_is_ignored_and_a_dropped_image_comes_from_here(sshd, project, home, stub):
    config = sshd.folder / "ssh_config"
    write(config, config.read_text() + "RemoteCommand tmux new -A\nRequestTTY force\n")
    write(home / "shot.png", b"\x89PNG\r\n\x1a\n" + bytes(30))
    with in_terminal(project, "--host", "box", stub=stub) as terminal:
        terminal.play(("\x1b[200~~/shot.png\x1b[201~", "[image: ~/shot.png]"), ("\r", "   ok"))
    assert "image/png" in str(stub.requests[0])


def test_a_server_started_as_a_job_outlives_the_link_and_ends_at_quit(sshd, stub, free_tcp_port):
    write(sshd.home / "page.txt", "Served by the job.")
    serving = calls("shell", command=f"{sys.executable} -m http.server -b 127.0.0.1 {free_tcp_port}", background=True)
    fetching = calls("web_fetch", url=f"http://127.0.0.1:{free_tcp_port}/page.txt")
    replies = iter([serving, Reply("It is up."), fetching])
    stub.script = lambda _: next(replies, Reply("Fetched."))
    with logged_in(sshd, "evener-tui", *model_flags(stub), "--permissions", "allow-all") as terminal:
        terminal.play(("", READY), ("serve\r", "It is up."), ("/jobs\r", "1   running"), ("\r", "Serving HTTP"))
        terminal.play(("\x1b", "Enter output"), ("\x1b", "Type a message"), ("fetch\r", "Fetched."))
        sshd.drop()
        terminal.wait_for_exit()
    assert "Served by the job." in text_in(stub.requests[-1])
    with logged_in(sshd, "evener-tui", "--continue") as terminal:
        terminal.play(("", "1 job"), ("/jobs\r", "1   running"), ("\x1b", "Type a message"))
        terminal.send("/quit\r")
        assert terminal.wait_for_exit() == 0
    psutil.wait_procs(processes_of(sshd.home), 20)
    assert processes_of(sshd.home) == []


def test_with_host_the_hosts_setup_is_adopted_and_its_hooks_run_there(sshd, project, stub):
    write(sshd.home / ".claude/CLAUDE.md", "The host's memory.")
    write_hooks(sshd.home / ".claude/settings.json", UserPromptSubmit="echo The hook ran.; touch ran")
    with in_terminal(project, "--host", "box", stub=stub) as terminal:
        terminal.play(("/import\r", "These hooks run"), ("y", "is adopted"), ("go\r", "   ok"), ("/hooks\r", "passed"))
    assert all(each in text_in(stub.requests[0]) for each in ("The host's memory.", "The hook ran."))
    assert ((sshd.home / "ran").exists(), (project / "ran").exists()) == (True, False)
