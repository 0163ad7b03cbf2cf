"""The permanent prompt is short, and the same bytes in every request of a session."""

import json
import os
import subprocess

import pytest

from tests.support.agent import MODEL, calls, running, text_in, texts_in
from tests.support.files import needs
from tests.support.model_server import ModelStub
from tests.support.program import PROGRAM
from tests.support.tui import model_flags, opened

pytestmark = pytest.mark.anyio


@pytest.fixture
def stub():
    with ModelStub() as stub:
        yield stub


def prefix_of(request):
    return json.dumps([request["messages"][0], request["tools"]], ensure_ascii=False, separators=(",", ":")).encode()


@pytest.mark.parametrize("model", [MODEL, "openai-compatible/gpt-5"])
@pytest.mark.parametrize("mode", ["ask", "auto"])
async def test_it_is_at_most_12_kb_and_never_changes(project, mode, model):
    if mode == "auto":
        needs("bwrap")
    async with running(project, permissions=mode, model=model, allow=("Bash",)) as agent:
        agent.replies(calls("shell", command="touch a; seq 100000 &"), calls("todo", items=[]), "done")
        await agent.send("one")
        await agent.restart()
        await agent.send("two")
        [prefix] = set(map(prefix_of, agent.requests()))
    assert len(prefix) <= 12_000
    assert (b"in a sandbox" in prefix, b"apply_patch" in prefix) == (mode == "auto", model != MODEL)
    assert b"Make independent tool calls together" in prefix
    assert b"may hold the user's own changes" in prefix
    assert b"nobody can answer" not in prefix


async def test_headless_it_says_that_nobody_can_answer_until_the_user_joins(project, stub):
    subprocess.run([*PROGRAM, "run", *model_flags(stub), "hi"], cwd=project, env=os.environ, check=True, timeout=60)
    assert "nobody can answer" in texts_in(stub.requests[0])[0]
    async with opened(project, "--continue", stub=stub) as tui:
        await tui.type("again\n")
        await tui.idle()
    assert texts_in(stub.requests[-1])[0] == texts_in(stub.requests[0])[0]
    assert text_in(stub.requests[-1]).count("The user has joined") == 1
