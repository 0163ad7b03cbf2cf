"""The user's aliases in their own commands."""

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from tests.support.agent import calls, running, text_in
from tests.support.files import needs, write

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def _uses_bash(monkeypatch):
    monkeypatch.setenv("SHELL", needs("bash"))


async def output_of(agent, command):
    before = len(agent.of(ev.JobEnded))
    await agent.call(wire.SHELL_RUN, command=command)
    await agent.until(lambda: len(agent.of(ev.JobEnded)) > before)
    return (await agent.call(wire.JOB_READ, job_id=f"!{before + 1}")).text.strip()


async def test_only_the_users_commands_have_them_and_the_start_up_file_runs_once(project, home, monkeypatch):
    monkeypatch.setattr("evener_tui.features.jobs.aliases.WAIT_SECONDS", 20)
    write(
        home / ".bashrc",
        "case $- in *i*) ;; *) return;; esac\n"
        "echo ran >> ~/runs; echo \"alias pwd='echo printed'\"; read -p 'Update? ' answer\n"
        "alias mark='touch aliased' say=\"echo \\\"it's\\\"\" twice='say a;\nsay' ..='cd ..'\n",
    )
    async with running(project, permissions="allow-all") as agent:
        agent.replies(calls("shell", command="mark"), "done")
        await agent.send("go")
        assert not (home / "runs").exists()
        assert (
            await output_of(agent, "twice b && mark; echo mark; ..; pwd") == f"it's a\nit's b\nmark\n{project.parent}"
        )
        assert await output_of(agent, "say") == "it's"
        agent.replies(calls("shell", command="mark again"), "done")
        await agent.send("go")
        assert text_in(agent.request).count("mark: command not found") == 2
    assert ((project / "aliased").exists(), (home / "runs").read_text()) == (True, "ran\n")


async def test_a_start_up_file_that_hangs_holds_no_command_up(project, home, monkeypatch):
    monkeypatch.setattr("evener_tui.features.jobs.aliases.WAIT_SECONDS", 0.05)
    write(home / ".bashrc", "until [ -e ~/go ]; do sleep 0.05; done; alias say='echo late'\n")
    async with running(project) as agent:
        assert await output_of(agent, "echo first") == "first"
        assert "aliases_late" in [each.code for each in agent.of(ev.Notice)]
        (home / "go").touch()
        for _ in range(100):
            if (said := await output_of(agent, "sleep 0.05; say")) == "late":
                break
        assert said == "late"
