"""What hooks and servers leave running ends with the session."""

import json
import shlex

import pytest

from tests.features.mcp.servers import Plain, configure
from tests.support.agent import MODEL, calls, running
from tests.support.files import needs, write
from tests.support.hooks import hook, hooks_table, write_hooks
from tests.support.model_server import ModelStub, Reply
from tests.support.program import is_running, started, until

pytestmark = pytest.mark.anyio

LEAVING = "sleep 47 & echo $! >> pids; setsid sleep 47 & echo $! >> pids"


def pids_in(project):
    return list(map(int, (project / "pids").read_text().split()))


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("who", ["hook", "server"])
async def test_what_is_left_running_ends_with_the_run(project, config, tmp_path, who, killed):
    needs("setsid")
    write(project / "pids", "")
    if who == "hook":
        write_hooks(config / "hooks.json", SessionStart=LEAVING)
    else:
        entry = Plain(tmp_path).entry()
        server = shlex.join([entry["command"], *entry["args"]])
        configure(plain={"command": "sh", "args": ["-c", f"{LEAVING}; exec {server}"]})
    waiting = calls("shell", command="touch began; until [ -e go ]; do sleep 0.01; done")
    with ModelStub(lambda _: waiting) as stub:
        flags = ("--dir", str(project), "--model", MODEL, "--base-url", stub.url, "--permissions", "allow-all")
        async with started("run", "go", *flags) as process:
            await until(lambda: (project / "began").exists() and len(pids_in(project)) == 2)
            assert all(map(is_running, pids_in(project)))
            if killed:
                process.kill()
                await until(lambda: not any(map(is_running, pids_in(project))))
            else:
                stub.script = lambda _: Reply("ok")
                write(project / "go", "")
                assert await process.wait() == 0
    assert not any(map(is_running, pids_in(project)))


@pytest.mark.parametrize("group", [hook("(WORK) &"), hook("WORK", **{"async": True})])
async def test_a_session_end_hooks_own_work_goes_on(project, config, group):
    work = "for _ in $(seq 3000); do [ -e go ] && break; sleep 0.01; done; touch done"
    write(config / "hooks.json", json.dumps(hooks_table(SessionEnd=group)).replace("WORK", work))
    async with running(project) as agent:
        await agent.send("go")
    write(project / "go", "")
    await until((project / "done").exists)


async def test_a_hook_that_never_reads_a_large_input_holds_nothing_up(project, config):
    write_hooks(config / "hooks.json", PreToolUse=[hook("true"), hook("sleep 47 <&0 &")])
    async with running(project) as agent:
        agent.replies(calls("write_file", file_path="big", content="line\n" * 40_000))
        await agent.send("go")
    assert (project / "big").stat().st_size == 200_000
