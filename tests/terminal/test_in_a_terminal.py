"""The real program in a pseudo-terminal."""

import asyncio
import base64
import re
import signal
import socket
import sys
import threading

import pytest

from evener_tui.session.store.journal import sessions_folder
from tests.support.agent import skills_in, texts_in
from tests.support.files import write, write_skill
from tests.support.model_server import ModelStub, Reply
from tests.support.tui import READY, in_terminal, opened

HOSTILE = "[/tmp/x] rows[i and \x1b]52;c;aGk=\x07"


@pytest.fixture
def stub():
    with ModelStub() as stub:
        yield stub


def composer(terminal):
    """The rows between its two rules."""
    lines = terminal.text.split("\n")
    top, bottom = [y for y, line in enumerate(lines) if line.startswith("─")][-2:]
    return [line[3:] for line in lines[top + 1 : bottom]]


def test_pastes_and_newline_keys_make_a_draft_and_send_nothing(project, stub):
    cases = {
        "\x1b[200~a\x1b[31mb\rc\x1b[201~": ["ab", "c"],
        "\x1b[200~d\x1b[27;5;106~e\x1b[13ue\x1b[201~": ["d", "e", "e"],
        "f\ng": ["f", "g"],
        "h\x1b[13;2ui": ["h", "i"],
        "j\x1b[27;2;13~k": ["j", "k"],
        "l\\\x1b[13um": ["l", "m"],
        "n\\\r\n": ["n", ""],
        "one\rtwo\rthree\r": ["one", "two", "three", ""],
    }
    with in_terminal(project, stub=stub) as terminal:
        for keys, rows in cases.items():
            terminal.send(keys)
            terminal.wait_until(lambda rows=rows: composer(terminal) == rows)
            terminal.send("\x1b[1089::99;5u")  # Ctrl+C on a Cyrillic layout
            terminal.pump(0.15)
        terminal.send("x\x1b[<64;")
        terminal.pump(0.15)
        terminal.send("10;5My\x1b[O\x1b[Iz")
        terminal.wait_until(lambda: composer(terminal) == ["xyz"])
        assert terminal.cursor == (6, 21)
    assert stub.requests == []


def test_keys_typed_before_the_first_frame_are_kept(project):
    with in_terminal(project, ready="") as terminal:
        terminal.send("early bird")
        terminal.wait_for(READY)
        assert composer(terminal) == ["early bird"]


def test_typing_shows_while_the_session_is_still_opening(project):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        flags = ("--model", "openai-compatible/x", "--base-url", f"http://127.0.0.1:{silent.getsockname()[1]}/v1")
        with in_terminal(project, *flags, ready="F1 help") as terminal, silent.accept()[0]:
            terminal.send("meanwhile")
            terminal.wait_for("meanwhile")
            assert READY not in terminal.text


def test_outside_text_is_shown_and_never_commands_the_terminal(project, stub):
    write_skill(project / "skills", "odd", description='"[/tmp/x] rows[i and \\e]52;c;aGk=\\a"')
    name = HOSTILE.replace("/", "")
    write(project / name, HOSTILE)
    replies = iter([Reply("", calls=(("read_file", {"file_path": name}),)), Reply(f"said {HOSTILE} END")])
    stub.script = lambda _: next(replies)
    with in_terminal(project, "--detail", "full", stub=stub) as terminal:
        terminal.send("/odd")
        terminal.wait_for("[/tmp/x] rows[i and ]52")
        terminal.send("\r\r")
        terminal.wait_for("said [/tmp/x] rows[i and ␛]52;c;aGk=␇ END")
        assert "read_file [tmpx] rows[i and" in terminal.text
        assert not re.search(rb"\x1b\](?!2;)", terminal.output)  # but for the title


def test_a_draft_and_its_chip_survive_any_size(project, stub):
    write_skill(project / "skills", "tidy", "Tidy.\n")
    with in_terminal(project, stub=stub) as terminal:
        terminal.send("東京🙂 /tidy\t/")
        terminal.wait_for("About tidy")
        for size in ((3, 24), (1, 1), (40, 3), (40, 10), (80, 24)):
            terminal.resize(*size)
            terminal.pump(0.1)
        terminal.wait_for("❯ 東京🙂 /tidy /")
        terminal.send("\x7f\r")
        terminal.wait_for("delivered whole")
    assert "東京🙂 /tidy \n" in "\n".join(texts_in(stub.requests[0]))
    assert skills_in(stub.requests[0]) == [("tidy", "Tidy.\n")]


@pytest.mark.parametrize(
    ("flags", "env", "absent"),
    [
        (("--theme", "dark"), {"NO_COLOR": "1"}, b"[36"),
        (("--theme", "dark"), {"TERM": "xterm", "COLORTERM": ""}, b"8;5;"),
        (("--theme", "light"), {"TERM": "screen-256color", "COLORTERM": ""}, b"8;2;"),
        ((), {"TERM": "linux", "COLORTERM": ""}, "❯".encode()),
    ],
)
def test_chips_prose_and_the_chosen_row_differ_by_more_than_colour(project, flags, env, absent):
    write_skill(project / "skills", "tidy")
    write(project / ".evener/commands/greet.md", "Hello")
    with in_terminal(project, *flags, **env) as terminal:
        terminal.send("prose /tidy\t/greet\t/r")
        terminal.wait_for("/greet /r")
        terminal.wait_for("Find why something fails")
        assert terminal.look_of("/review-changes").reverse != terminal.look_of("/root-cause").reverse
        looks = [terminal.look_of(text)._replace(fg="", bg="") for text in ("prose", "/tidy", "/greet /r")]
        assert len(set(looks)) == 3
        assert absent not in terminal.output


def test_copying_sends_source_to_the_terminal_and_claims_no_more(project, stub):
    answer = "Use **this** now:\n\n```sh\nmake test\n```\n"
    stub.script = lambda _: Reply(answer)

    def copied(text):
        return b"\x1b]52;c;" + base64.b64encode(text.encode()) + b"\x07" in terminal.output

    with in_terminal(project, stub=stub) as terminal:
        terminal.send("go\r")
        terminal.wait_until(lambda: "make test" in terminal.text and "interrupts" not in terminal.text)
        terminal.send("\x0fcb")
        terminal.wait_for("was sent to the terminal")
        terminal.wait_until(lambda: copied(answer) and copied("make test\n"))
        y = 1 + next(y for y, line in enumerate(terminal.text.split("\n")) if "Use this" in line)
        terminal.send(f"q\x1b[<0;8;{y}M\x1b[<32;15;{y}M\x1b[<0;15;{y}m")
        terminal.wait_until(lambda: copied("this now"))


def test_the_view_stays_put_while_an_answer_streams(project, stub):
    hold = threading.Event()
    first = "".join(f"line {n}\n\n" for n in range(40))
    stub.script = lambda _: Reply(first + "later\n\n" * 30 + "END", chunk_chars=len(first), hold=hold)
    with in_terminal(project, stub=stub) as terminal:
        terminal.send("go\r")
        terminal.wait_for("line 39")
        terminal.send("\x1b[5~")
        terminal.wait_for("more below")
        before = terminal.text.split("\n")[:20]
        hold.set()
        terminal.wait_until(lambda: "interrupts" not in terminal.text)
        assert terminal.text.split("\n")[:20] == before
        terminal.send("\x1b")
        terminal.wait_for("END")


def test_frames_are_dropped_while_the_terminal_is_behind(project, stub):
    text = "".join(f"paragraph {n}: {n * 7919 % 10007} " + f"{n}abc " * 12 + "\n\n" for n in range(600)) + "END"
    stub.script = lambda _: Reply(text, chunk_chars=1000, chunk_pause=0.02)
    with in_terminal(project, stub=stub) as terminal:
        terminal.answering, before = False, len(terminal.output)
        terminal.send("go\r")
        terminal.wait_until(lambda: b"turn_finished" in b"".join(path.read_bytes() for path in journals()))
        behind = terminal.output[before:]
        terminal.answering = True
        terminal.send("\x1b[1;1R" * behind.count(b"\x1b[6n"))
        terminal.wait_for("END")
        assert len(terminal.output) - before < len(text) / 3


def journals():
    return sessions_folder().glob("*.jsonl")


@pytest.mark.anyio
async def test_idle_it_sets_no_timer_that_could_write(project):
    def timers():
        return [each for each in asyncio.get_running_loop()._scheduled if not each.cancelled()]

    async with opened(project) as tui:
        await tui.type("hello\n")
        await tui.idle()
        await tui.until(lambda: len(timers()) == 1)  # the time limit of this very wait


def test_ctrl_l_repaints(project):
    with in_terminal(project, "--no-mouse") as terminal:
        terminal.play(("settled", "❯ settled"))
        before, screen = len(terminal.output), terminal.text
        terminal.send("\x0c")
        terminal.wait_until(lambda: READY.encode() in terminal.output[before:] and terminal.text == screen)
        assert b"?1002h" not in terminal.output


@pytest.mark.parametrize("ending", ["/quit\r", "\x03\x03", signal.SIGTERM, signal.SIGINT])
def test_however_it_ends_the_terminal_is_given_back(project, ending):
    with in_terminal(project) as terminal:
        terminal.send("hello\r")
        terminal.wait_until(lambda: "not a language model" in terminal.text and "interrupts" not in terminal.text)
        terminal.send(ending) if isinstance(ending, str) else terminal.process.send_signal(ending)
        assert terminal.wait_for_exit() == 0
        assert not terminal.raw_mode
        parting = terminal.output.rpartition(b"\x1b[?1002l")[2].decode()
    assert all(code in parting for code in ("\x1b[?1049l", "\x1b[?25h", "\x1b[?2004l", "\x1b[<u"))
    assert f"evener-tui --resume {next(journals()).stem}" in parting


def test_the_editor_keeps_chips_gets_no_key_and_the_screen_comes_back(project, stub):
    write_skill(project / "skills", "tidy", "Tidy.\n")
    write_skill(project / "skills", "other")
    editor = write(
        project / "edit.py",
        "import os, pathlib, sys\npath = pathlib.Path(sys.argv[1])\nprint('\\x1b[2JEDITOR WAS HERE')\n"
        "path.write_text(f'{os.environ.get(\"OPENAI_API_KEY\")} then {path.read_text()}and /other\\r\\n')\n",
    )
    with in_terminal(project, stub=stub, EDITOR=f"{sys.executable} {editor}", OPENAI_API_KEY="sk-secret-1") as terminal:
        terminal.send("use /tidy\t\x07")
        terminal.wait_for("❯ None then use /tidy and /other")
        assert "EDITOR WAS HERE" not in terminal.text
        terminal.send("\r")
        terminal.wait_for("delivered whole")
    assert skills_in(stub.requests[0]) == [("tidy", "Tidy.\n")]


def test_without_the_frame_writer_the_screen_is_the_same(project, home):
    def screen():
        with in_terminal(project, "--permissions", "ask") as terminal:
            terminal.send("hi /")
            terminal.wait_for("Esc closes")
            terminal.pump(0.2)
            shown, size = (terminal.text, terminal.cursor), len(terminal.output)
            terminal.send("\x15/quit\r")
            terminal.wait_for_exit()
            return shown, size

    shown, size = screen()
    write(home / ".config/evener/launch.toml", "[terminal]\nframe_writer = false\n")
    plainly_shown, plain_size = screen()
    assert plainly_shown == shown
    assert plain_size > size


def test_the_mouse_copies_a_word_or_more_than_a_screen_and_an_address_is_a_link(project, stub):
    address, lines = "https://example.com/~a/" + "b" * 90, "\n".join(f"row{n}" for n in range(30))
    stub.script = lambda _: Reply(f"{lines}\n\n{address}\n\nend")

    def copies():
        passed_on = b"".join(re.findall(rb"\x1bP(.*?)\x1b\\", terminal.output))  # as GNU screen does
        return [base64.b64decode(each).decode() for each in re.findall(rb"\x1b]52;c;(.*?)\x07", passed_on)]

    with in_terminal(project, stub=stub, STY="1.pts") as terminal:
        terminal.send("go\r")
        terminal.wait_until(lambda: "   end" in terminal.text and "interrupts" not in terminal.text)
        assert re.findall(rb"\x1b]8;;(.*?)\x1b\\", terminal.output)[-2:] == [address.encode(), b""]
        y = 1 + terminal.text.split("\n").index("   row29")
        terminal.send(f"\x1b[<0;9;{y + 2}M\x1b[<0;9;{y + 2}m" * 2)
        terminal.wait_for("was sent to the terminal")
        y = 1 + terminal.text.split("\n").index("   row29")
        terminal.send(f"\x1b[<0;20;{y}M" + "\x1b[<32;1;1M" * 30 + "\x1b[<0;1;1m")
        terminal.wait_until(lambda: len(copies()) == 2)
        assert copies()[0] == address
        assert copies()[1].endswith(f"\ngo\n\n{lines}")
