"""`evener_tui.api`, with real session processes."""

import asyncio
import json
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import psutil
import pytest

from evener_tui.api import Question, RunError, Session, run
from tests.support.agent import MODEL, calls, skills_in, text_in, texts_in
from tests.support.files import write, write_skill
from tests.support.model_server import ModelStub, Reply
from tests.support.program import is_running, until
from tests.support.sshd import Sshd

JOB = calls("shell", command="setsid sleep 47 & sleep 47", background=True)

# What a program can see of itself before and after `run`. It writes to a file, since it must print nothing.
GUEST = """
import json, os, signal, sys, threading, psutil
from evener_tui.api import run

def state():
    handlers = [repr(signal.getsignal(each)) for each in signal.valid_signals()]
    return [handlers, os.getcwd(), dict(os.environ), threading.active_count()]

before, during, pids = state(), [], set()
def on_event(event):
    during.append(state())
    pids.update(each.pid for each in psutil.Process().children(recursive=True))
    if "Ctrl+C" in event.get("text", ""):
        raise KeyboardInterrupt
try:
    ending = run("go", on_event=on_event, **json.loads(sys.argv[1])).status
except KeyboardInterrupt:
    ending = "KeyboardInterrupt"
facts = {
    "ending": ending,
    "same": all(each == before for each in [*during, state()]),
    "seen": len(pids),
    "left": [pid for pid in pids if psutil.pid_exists(pid)],
    "textual": "textual" in sys.modules,
}
with open(sys.argv[2], "w") as file:
    json.dump(facts, file)
"""


@pytest.fixture
def stub(project):
    with ModelStub(lambda _: stub.replies.pop(0) if stub.replies else Reply()) as stub:
        stub.replies = []
        stub.arguments = {"cwd": str(project), "model": MODEL, "base_url": stub.url}
        yield stub


def test_run_works_from_threads(stub, project):
    write_skill(project / "skills", "tidy", "The body of tidy.\n")
    write(project / "a.txt", "The file.")
    stub.script = lambda _: Reply("[1]")
    given = {"skills": ["tidy"], "files": ["a.txt"], "instructions": "Be brief.", "output_schema": {"type": "array"}}
    with ThreadPoolExecutor() as threads:
        first, second = threads.map(lambda prompt: run(prompt, **given, **stub.arguments), ["one", "two"])
    assert (first.output, second.output, first.session_id != second.session_id) == ([1], [1], True)
    assert {each.name for each in first.receipts if each.whole} == {
        "tidy",
        "a.txt",
        "instructions",
        "the output schema",
    }
    assert skills_in(stub.requests[0]) == [("tidy", "The body of tidy.\n")]
    assert "Be brief." in texts_in(stub.requests[0])[0]


@pytest.mark.parametrize(
    ("arguments", "code", "why"),
    [
        ({}, "provider_error", "scripted failure"),
        ({"model": None, "base_url": None}, "no_model", "No model is set up"),
        ({"output_schema": {"type": "text"}}, "usage", "not a valid JSON Schema"),
        ({"permissions": "yes"}, "usage", "permissions"),
        ({"allow": "Bash"}, "usage", "allow"),
        ({"resume": ""}, "usage", "needs a session's id"),
    ],
)
def test_a_failure_is_an_exception_with_its_code(stub, arguments, code, why):
    stub.replies = [Reply(status=400)]
    with pytest.raises(RunError, match=why) as raised:
        run("go", **stub.arguments | arguments)
    assert (pickle.loads(pickle.dumps(raised.value)).code, raised.value.result.status) == (code, "failed")


@pytest.mark.anyio
async def test_misuse_is_explained():
    with pytest.raises(RuntimeError, match="async with Session"):
        run("go")
    with pytest.raises(TypeError, match="permission"):
        Session(permission="ask")
    with pytest.raises(TypeError, match="takes a list"):
        await Session().send("go", skills="tidy")
    with pytest.raises(RuntimeError, match="not open"):
        await Session().send("go")


def guest(stub, tmp_path):
    arguments = json.dumps(stub.arguments | {"permissions": "allow-all"})
    command = [sys.executable, "-c", GUEST, arguments, tmp_path / "facts"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True)


@pytest.mark.parametrize("ending", ["completed", "Ctrl+C in a callback", "SIGINT"])
@pytest.mark.anyio
async def test_the_calling_process_is_left_as_it_was(stub, tmp_path, ending):
    stub.replies = [JOB, calls("shell", command="true"), Reply(ending, hold=None if ending == "completed" else Event())]
    with guest(stub, tmp_path) as process:
        if ending == "SIGINT":
            await until(lambda: len(stub.requests) == 3)
            os.killpg(process.pid, signal.SIGINT)  # as Ctrl+C does
        assert process.communicate()[0] == b""
    facts = json.loads((tmp_path / "facts").read_text())
    assert facts.pop("seen") >= 5
    assert facts.pop("ending") == ("completed" if ending == "completed" else "KeyboardInterrupt")
    assert facts == {"same": True, "left": [], "textual": False}


@pytest.mark.anyio
async def test_nothing_outlives_a_caller_that_is_killed(stub, tmp_path):
    stub.replies = [JOB, Reply(hold=Event())]
    with guest(stub, tmp_path) as process:
        await until(lambda: len(stub.requests) == 2)
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert "sleep" in str(family)
    await until(lambda: not any(is_running(each.pid) for each in family))


@pytest.mark.anyio
async def test_a_session_takes_turns_asks_streams_and_resumes(stub, project):
    events, asked, answers = [], [], iter([["Red", "or pink"], True, "yes", True])

    async def on_question(question):
        asked.append(question)
        return next(answers)

    stub.replies = [
        calls("ask_user", questions=[{"question": "Colour?", "options": ["Red", "Blue"], "multiple": True}]),
        calls("present_plan", plan="The plan."),
        calls("shell", command="touch refused"),
        calls("shell", command="touch allowed"),
        Reply("All done here."),
    ]
    async with Session(
        permissions="plan", on_event=events.append, on_question=on_question, **stub.arguments
    ) as session:
        first, second = await asyncio.gather(session.send("one"), session.send("two"))
    assert (first.files_changed, [each.subject for each in first.denied]) == (("allowed",), ["touch refused"])
    assert (second.answer, second.denied, second.steps) == ("ok", (), 1)
    assert asked[0] == Question("question", "Colour?", options=("Red", "Blue"))
    assert [(each.kind, each.detail) for each in asked[1:3]] == [("plan", "The plan."), ("approval", "touch refused")]
    assert all(each in text_in(stub.requests[-1]) for each in ("or pink", "denied this call. yes"))
    assert "".join(each["text"] for each in events if each["type"] == "text_delta") == "All done here.ok"
    async with Session(resume=session.id) as again:
        await again.send("three")
    assert "All done here." in text_in(stub.requests[-1])


@pytest.mark.anyio
async def test_a_turn_is_interrupted_in_each_way_and_the_session_goes_on(stub):
    asked, seen = asyncio.Event(), []

    async def never_answer(question):
        if question.detail == "touch raises":
            raise LookupError
        asked.set()
        await asyncio.Event().wait()

    async with Session(on_question=never_answer, on_event=seen.append, **stub.arguments) as session:
        stub.replies = [Reply("The start of an answer.", hold=Event())]
        turn = asyncio.create_task(session.send("one"))
        await until(lambda: any(each["type"] == "text_delta" for each in seen))
        await session.interrupt()
        assert ((await turn).status, (await turn).answer) == ("interrupted", "The start of an ")

        stub.replies = [calls("shell", command="touch waits"), calls("shell", command="touch raises")]
        turn = asyncio.create_task(session.send("two"))
        await asked.wait()
        turn.cancel()
        with pytest.raises(asyncio.CancelledError):
            await turn
        with pytest.raises(LookupError):
            await session.send("three")
        await session.interrupt()
        assert (await session.send("four")).answer == "ok"
    endings = [each["status"] for each in seen if each["type"] == "turn_finished"]
    assert endings == ["interrupted", "interrupted", "interrupted", "completed"]


def test_a_session_whose_process_dies_is_lost_and_can_be_resumed(stub):
    before = set(psutil.Process().children(recursive=True))

    def kill(event):
        if event["type"] == "text_delta":
            (served,) = (each for each in set(psutil.Process().children(True)) - before if "serve" in each.cmdline())
            served.kill()

    stub.replies = [Reply("The start.", hold=Event()), Reply("[]")]
    with pytest.raises(RunError, match="session_lost") as raised:
        run("go", output_schema={"type": "array"}, on_event=kill, **stub.arguments)
    assert run(resume=raised.value.result.session_id).output == []


@pytest.mark.anyio
async def test_a_link_that_has_dropped_is_not_replaced_unseen(stub, tmp_path, monkeypatch):
    with Sshd(tmp_path / "box") as box:
        monkeypatch.setenv("PATH", f"{box.bin}:{os.environ['PATH']}")
        async with Session(host="box", **stub.arguments) as session:
            box.drop()
            for _ in range(2):
                with pytest.raises(RunError, match="session_lost"):
                    await session.send("go")
    assert stub.requests == []


def test_it_runs_on_a_host(stub, tmp_path, monkeypatch):
    with Sshd(tmp_path / "box") as box:
        monkeypatch.setenv("PATH", f"{box.bin}:{os.environ['PATH']}")
        write_skill(box.home / "work/skills", "theirs", "The host's skill.\n")
        stub.replies = [calls("shell", command="echo $$ > pid; sleep 47", background=True), Reply("[2]")]
        given = stub.arguments | {
            "cwd": "~/work",
            "host": "box",
            "permissions": "allow-all",
            "instructions": "Be brief.",
        }
        result = run("go", skills=["theirs"], output_schema={"type": "array"}, **given)
        assert (result.output, skills_in(stub.requests[0])) == ([2], [("theirs", "The host's skill.\n")])
        assert "Be brief." in texts_in(stub.requests[0])[0]
        assert not is_running(int((box.home / "work/pid").read_text()))
        assert list(box.home.rglob(f"sessions/{result.session_id}.jsonl"))
        box.go_down()
        with pytest.raises(RunError, match="not_started: ssh cannot reach box"):
            run("go", **given)
