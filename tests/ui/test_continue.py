"""Which session `--continue` opens."""

import os
import subprocess

import pytest

from tests.support.agent import text_in
from tests.support.program import PROGRAM
from tests.support.tui import model_flags, opened

pytestmark = pytest.mark.anyio


async def test_the_user_gets_their_own_session_and_a_script_the_latest(project, stub):
    def run(*words):
        subprocess.run([*PROGRAM, "run", *model_flags(stub), *words], cwd=project, env=os.environ, check=True)

    async with opened(project, stub=stub) as tui:
        await tui.type("MINE\n")
        await tui.idle()
    run("SCRIPTED")
    run("--continue", "more")
    assert "SCRIPTED" in text_in(stub.requests[-1])
    async with opened(project, "--continue", stub=stub) as tui:
        await tui.type("again\n")
        await tui.idle()
    assert ("MINE" in text_in(stub.requests[-1]), "SCRIPTED" in text_in(stub.requests[-1])) == (True, False)
