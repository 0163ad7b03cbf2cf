"""`evener-tui run`, from the arguments to the request that the model received."""

import base64
import io
import json
import os
import signal
import socket
import subprocess
import sys
from threading import Event

import pytest

from evener_tui.cli.arguments import parse
from evener_tui.cli.main import main
from evener_tui.config.folders import config_folder
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import TextItem
from evener_tui.protocol.limits import DRAFT_LIMIT
from evener_tui.session.store.journal import read_events, sessions_folder
from tests.providers.streams import chat, message_item, messages, responses, sse, text_block
from tests.support.agent import calls, skills_in
from tests.support.files import write, write_skill
from tests.support.model_server import ModelStub, Reply
from tests.support.program import PROGRAM, speaking

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


@pytest.fixture
def stub(project, monkeypatch):
    monkeypatch.chdir(project)
    write_skill(project / "skills", "tidy", "The body of tidy.\n")
    with ModelStub(lambda request: stub.replies.pop(0) if stub.replies else Reply()) as stub:
        stub.replies = []
        stub.flags = ["--model", "openai-compatible/stub", "--base-url", stub.url]
        yield stub


@pytest.fixture
def run(stub, capsys, monkeypatch):
    """The exit code, stdout and stderr."""

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return main(["run", *stub.flags, *arguments]), *capsys.readouterr()

    return run


@pytest.fixture
def running(stub):
    """A real process in the middle of its answer."""
    rest = Event()
    stub.replies = [Reply("An answer that does not end.", hold=rest)]
    command = [*PROGRAM, "run", *stub.flags, "--json", "--skill", "tidy", "go"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert any("skill_activated" in line for line in process.stdout)
        yield process
        process.kill()


def last_said(stub):
    return stub.requests[-1]["messages"][-1]["content"]


def journal():
    (path,) = sessions_folder().iterdir()
    return read_events(path)


def test_only_the_answer_is_on_stdout(run, stub, project):
    write(project / "a.txt", "one\n")
    stub.replies = [Reply("Let me look.", (("read_file", {"file_path": "a.txt"}),)), Reply("It says\tone.")]
    code, out, err = run("/tidy what is in a.txt?")
    assert (code, out) == (0, "It says\tone.\n")
    assert all(part in err for part in ("✓ tidy delivered whole", "Let me look.", "▸ read_file a.txt"))


@pytest.mark.parametrize("arguments", [(), ("-",)])
@pytest.mark.parametrize("stdin", ["two\nlines 東京\n".encode(), "two\r\nlines 東京".encode("utf-8-sig")])
def test_the_prompt_may_come_on_stdin(run, stub, arguments, stdin):
    assert run(*arguments, stdin=stdin)[:2] == (0, "ok\n")
    assert last_said(stub) == "two\nlines 東京"


def test_skills_commands_and_images_repeat(run, stub, project):
    write_skill(project / "skills", "other", "The body of the other.\n")
    write(project / ".evener/commands/greet.md", "Greet <$ARGUMENTS>.")
    write(project / "a.png", PNG)
    flags = "--skill tidy --skill other --command greet --image a.png --image a.png"
    assert run(*flags.split(), "my words")[0] == 0
    sent = str(stub.requests[0]["messages"][1:])
    assert all(part in sent for part in ("my words", "The body of tidy.", "The body of the other.", "Greet <>."))
    assert sent.count(base64.b64encode(PNG).decode()) == 2


def test_json_prints_the_documented_events(run, stub, project):
    write(project / "skills/broken/SKILL.md", "no frontmatter")
    stub.replies = [Reply("x " * 500), Reply("", (("compact_context", {"note_to_self": "n", "reload_skills": []}),))]

    def events(*arguments):
        code, out, _ = run("--json", *arguments)
        lines = [json.loads(line) for line in out.splitlines()]
        assert (lines[0]["type"], lines[-1]["type"]) == ("session_started", "turn_finished")
        return code, {line["type"]: line for line in lines}

    code, first = events("--skill", "tidy", "go")
    outcome = {"name": "tidy", "route": "user_selection", "status": "delivered", "error_code": None}
    assert (code, first["turn_finished"]["status"]) == (0, "completed")
    assert (first["warning"]["code"], "broken" in first["warning"]["message"]) == ("skill_diagnostic", True)
    assert first["skill_activated"].items() >= {"name": "tidy", "route": "user_selection"}.items()
    assert first["skill_outcome"].items() >= outcome.items()

    _, second = events("--continue", "make room")
    assert second["session_started"]["session_id"] == first["session_started"]["session_id"]
    assert "compaction_published" in second

    sent = len(stub.requests)
    code, third = events("--skill", "tidy", "--skill", "tid", "go")
    assert (code, third["turn_finished"]["status"], len(stub.requests)) == (1, "failed", sent)
    assert third["skill_outcome"]["error_code"] == "source_missing"
    assert "/tid cannot be delivered" in third["input_failed"]["message"]


@pytest.mark.parametrize(("flags", "runs"), [((), False), (("--permissions", "allow-all"), True)])
def test_a_tool_that_would_need_approval_is_denied(run, stub, project, flags, runs):
    stub.replies = [Reply("", (("shell", {"command": "touch made"}),))]
    assert run(*flags, "go")[0] == 0
    assert (project / "made").exists() == runs
    assert ("--permissions" in last_said(stub)) != runs
    assert "user denied" not in last_said(stub)


def test_continue_and_resume_go_on_with_the_right_session(run, stub, tmp_path):
    older = json.loads(run("--json", "the older")[1].splitlines()[0])["session_id"]
    os.utime(sessions_folder() / f"{older}.jsonl", (1, 1))
    run("the newer")
    run("--dir", str(tmp_path), "elsewhere")
    stub.flags = []  # the session remembers its model
    for flags, first in ((["-c"], "the newer"), (["-r", older[:8]], "the older")):
        assert run(*flags, "more")[0] == 0
        assert [message["content"] for message in stub.requests[-1]["messages"][1:]] == [first, "ok", "more"]
    assert run("--continue")[:2] == (0, "")


def test_a_401_is_a_plain_message_and_continue_tries_the_same_prompt_again(run, stub):
    stub.replies = [Reply(status=401, error="bad key")]
    code, out, err = run("precious words")
    assert (code, out, "bad key" in err) == (1, "", True)
    assert run("--continue")[:2] == (0, "ok\n")
    assert stub.requests[1] == stub.requests[0]


def test_an_unreachable_server_is_named_and_the_prompt_is_kept(run):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        code, out, err = run("--base-url", f"http://{address}/v1", "precious words")
    assert (code, out, address in err) == (1, "", True)
    assert journal()[0].title == "precious words"


@pytest.mark.parametrize(
    ("arguments", "stdin", "code", "why"),
    [
        ([], b" \n", 2, "give a prompt"),
        (["--skill", " "], b"", 2, "need a name"),
        ([], "hi".encode("utf-16"), 1, "UTF-8"),
        ([os.fsdecode(b"caf\xe9")], b"", 1, "UTF-8"),
        (["--skill", os.fsdecode(b"caf\xe9")], b"", 1, "UTF-8"),
        pytest.param([], b"x" * (DRAFT_LIMIT + 1), 1, "limit of 4 MiB", id="too long"),
        (["--image", "gone.png", "go"], b"", 1, "gone.png does not exist"),
        (["--dir", "gone", "go"], b"", 1, "not a directory"),
        (["--model", "nobody/x", "go"], b"", 1, "nobody"),
        (["--continue"], b"", 1, "no session to continue"),
        (["--resume", "../x"], b"", 1, "No sessions have an id or a name like"),
    ],
)
def test_bad_input_is_explained_and_leaves_nothing(run, stub, arguments, stdin, code, why):
    got, out, err = run(*arguments, stdin=stdin)
    assert (got, out) == (code, "")
    assert why in err
    assert not stub.requests
    assert not list(sessions_folder().glob("*"))


def test_a_bad_setting_names_its_file_and_key(run):
    path = write(config_folder() / "launch.toml", "skills_dirs = 3\n")
    code, _, err = run("go")
    assert (code, str(path) in err, "skills_dirs" in err) == (1, True, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_interrupts_the_turn(running, number):
    running.send_signal(number)
    out, err = running.communicate(timeout=30)
    assert (running.returncode, json.loads(out.splitlines()[-1])["status"]) == (1, "interrupted")
    assert "Traceback" not in err
    assert journal()[-1].status == "interrupted"


def test_a_signal_before_the_session_has_opened_ends_quietly(project):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        flags = ["--model", "openai-compatible/stub", "--base-url", f"http://127.0.0.1:{silent.getsockname()[1]}/v1"]
        process = subprocess.Popen([*PROGRAM, "run", *flags, "go"], cwd=project, stderr=subprocess.PIPE)
        silent.settimeout(30)
        with silent.accept()[0]:
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=30)[1], process.returncode) == (b"", 1)


def test_unfinished_work_goes_first(running, run, stub):
    running.kill()
    running.wait()
    stub.replies = [Reply("The first answer."), Reply("The second.")]
    assert run("--continue", "and then")[:2] == (0, "The first answer.\nThe second.\n")


def test_flags_that_a_live_session_cannot_take_stop_the_run(running, run):
    code, _, err = run("--continue", "--sandbox", "read-only", "careful now")
    assert (code, "keeps its own sandbox" in err) == (1, True)
    assert "careful now" not in str(journal())


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_with_no_model_set_up_it_fails_and_says_how_to_set_one_up(project, flags):
    command = [*PROGRAM, "run", *flags, "go"]
    done = subprocess.run(command, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert all(part in done.stderr for part in ("No model", "ANTHROPIC_API_KEY", "/model", "--model preview"))
    assert not list(sessions_folder().glob("*"))


@pytest.mark.anyio
async def test_a_session_that_the_stand_in_began_is_not_continued_by_it(project):
    async with speaking("serve") as (_, client):
        await client.call(wire.THREAD_START, wire.Start(str(project), input=(TextItem("hello"),)))
    command = [*PROGRAM, "run", "--continue", "more"]
    done = subprocess.run(command, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, "No model is set up" in done.stderr, "'more'" in str(journal())) == (1, True, False)


@pytest.mark.parametrize("chosen_in", ["environment", "settings", "session"])
def test_the_preview_answers_wherever_it_was_chosen(run, stub, monkeypatch, chosen_in):
    stub.flags = []
    if chosen_in == "environment":
        monkeypatch.setenv("EVENER_MODEL", "preview")
    elif chosen_in == "settings":
        write(config_folder() / "launch.toml", 'model = "preview"\n')
    else:
        run("--model", "preview", "first")
        stub.flags = ["--continue"]
    code, out, _ = run("--skill", "tidy", "go")
    assert (code, "tidy" in out) == (0, True)


@pytest.mark.parametrize(
    ("providers", "advice"),
    [("[providers.work", "not valid TOML"), ('[providers.work]\nbase = "ollama"\n', "--model work/NAME")],
)
def test_a_set_up_that_was_begun_is_told_what_it_lacks(run, stub, providers, advice):
    write(config_folder() / "providers.toml", providers)
    stub.flags = []
    code, _, err = run("go")
    assert (code, advice in err) == (1, True)


CUT_ANSWERS = [
    *(
        ("openai-compatible", chat({"content": "Once upon"}, finish=reason))
        for reason in ("length", "model_length", "MAX_TOKENS", "model_context_window_exceeded")
    ),
    ("openai-responses", responses(message_item("Once upon"), incomplete="max_output_tokens")),
    ("anthropic-compatible", messages(text_block("Once upon"), stop="max_tokens")),
    ("anthropic-compatible", messages(text_block("Once upon"), stop="model_context_window_exceeded")),
]


@pytest.mark.parametrize(("provider", "events"), CUT_ANSWERS)
def test_an_answer_that_was_cut_short_is_printed_and_fails(run, stub, provider, events):
    stub.replies = [Reply(raw=sse(events))]
    code, out, err = run("--model", f"{provider}/stub", "go")
    assert (code, out, "output limit" in err, "--continue" in err) == (1, "Once upon\n", True, True)


def test_continue_gets_the_rest_of_an_answer_that_was_cut_short(run, stub):
    stub.replies = [Reply("Once upon", finish="length"), Reply("a time.")]
    code, out, _ = run("--json", "go")
    ending = json.loads(out.splitlines()[-1])
    assert (code, ending["status"], ending["error_code"]) == (1, "failed", "output_limit")
    assert run("--continue")[:2] == (0, "a time.\n")
    assert (stub.requests[1]["messages"][-2]["content"], "cut off" in last_said(stub)) == ("Once upon", True)


def test_reasoning_that_leaves_no_room_for_an_answer_fails_also_after_work(run, stub):
    stub.replies = [calls("glob", pattern="*"), Reply("", reasoning="Hm.", finish="length")]
    code, out, err = run("go")
    assert (code, out, "output limit" in err) == (1, "", True)


@pytest.mark.parametrize("reason", ["content_filter", "sensitive", "SAFETY", "RECITATION", "refusal"])
def test_an_answer_that_a_filter_stopped_fails(run, stub, reason):
    stub.replies = [Reply("Once upon", finish=reason)]
    code, out, err = run("go")
    assert (code, out, "refused" in err, "Once upon" in err) == (1, "", True, True)


def test_the_preview_answers_in_any_locale(project):
    write_skill(project / "skills", "東京")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    command = [*PROGRAM, "--dir", str(project), "run", "--model", "preview"]
    done = subprocess.run(command, input="/東京 go".encode(), capture_output=True, env=environment, timeout=60)
    assert done.returncode == 0
    assert rb"\u6771\u4eac" in done.stdout


def test_files_and_stdin_are_attached_whole(run, stub, project):
    write(project / "a.txt", "one\ntwo\nthree\n")
    write(project / "odd:2", "named so")
    files = ("--file", "-", "--file", str(project / "a.txt:2-3"), "--file", "odd:2")
    code, out, _ = run("--json", *files, "review this", stdin=b"the diff\n")
    assert skills_in(stub.requests[0], "file") == [
        ("stdin", "the diff\n"),
        ("a.txt:2-3", "two\nthree\n"),
        ("odd:2", "named so"),
    ]
    statuses = [each["status"] for each in map(json.loads, out.splitlines()) if each["type"] == "instruction_outcome"]
    assert (code, statuses.count("delivered")) == (0, 3)


def test_a_file_that_cannot_be_attached_sends_nothing(run, stub):
    assert run("--file", "absent.txt", "look")[0] == 1
    assert run("--file", "-", "-")[0] == 2
    assert stub.requests == []


def test_an_input_that_is_always_refused_is_taken_back_with_one_flag(run, stub):
    stub.script = lambda request: Reply(status=400) if "poison" in str(request) else Reply()
    code, _, said = run("poison")
    assert (code, "--withdraw" in said, run("--continue", "next")[0]) == (1, True, 1)
    assert run("--continue", "--withdraw", "clean")[:2] == (0, "ok\n")


def test_a_limit_stops_the_run_and_continue_goes_on(run, stub):
    stub.replies = [calls("glob", pattern="a"), calls("glob", pattern="b")]
    code, out, _ = run("--json", "--max-steps", "2", "go")
    ending = json.loads(out.splitlines()[-1])
    assert (code, ending["error_code"], ending["cost_usd"], len(stub.requests)) == (1, "step_limit", None, 2)
    assert run("--continue")[:2] == (0, "ok\n")
    code, _, said = run("--max-cost", "1", "go")
    assert (code, "no price is known" in said, len(stub.requests)) == (1, True, 3)


def test_a_question_is_told_at_once_that_nobody_is_there(run, stub):
    stub.replies = [calls("ask_user", questions=[{"question": "Which?"}])]
    assert run("go")[0] == 0
    assert "Nobody is there to answer" in stub.requests[1]["messages"][-1]["content"]


def test_a_plan_is_never_accepted_with_nobody_there(run, stub, project):
    stub.replies = [calls("present_plan", plan="Do it."), calls("write_file", file_path="a", content="x")]
    assert run("--permissions", "plan", "go")[0] == 0
    assert ("as your final answer" in str(stub.requests[1]), (project / "a").exists()) == (True, False)


def test_resume_without_an_id_says_where_to_choose_one(capsys):
    with pytest.raises(SystemExit):
        parse(["run", "--resume"])
    assert "`evener-tui sessions` lists them" in capsys.readouterr().err
