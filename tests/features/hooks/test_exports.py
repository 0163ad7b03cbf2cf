"""CLAUDE_ENV_FILE."""

import shlex

import pytest

from evener_tui.config.folders import exports_path
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from evener_tui.session import managing
from tests.support.agent import calls, running, texts_in
from tests.support.files import needs, write
from tests.support.hooks import hook, write_hooks

pytestmark = pytest.mark.anyio


def exporting(line, matcher=None):
    return hook(f'echo {shlex.quote(line)} >> "$CLAUDE_ENV_FILE"', matcher)


async def output_of(agent, command):
    agent.replies(calls("shell", command=command))
    await agent.send("go")
    return texts_in(agent.request)[-1].strip()


def warnings(agent):
    return " ".join(each.message for each in agent.of(ev.Notice) if each.code == "hook")


async def test_commands_get_what_each_hook_exports_but_no_key_and_hooks_get_none(project, config):
    lines = ("export APP_MODE=test OPENAI_API_KEY=back", 'export PATH="/one:$PATH"', 'PATH="/two:$PATH"')
    write_hooks(config / "hooks.json", SessionStart=list(map(exporting, lines)), Stop="env > env.log")
    async with running(project) as agent:
        assert (
            await output_of(agent, "printenv APP_MODE; echo -n $OPENAI_API_KEY; echo ${PATH::9}") == "test\n/two:/one"
        )
    assert ("APP_MODE" in (project / "env.log").read_text(), warnings(agent)) == (False, "")


async def test_they_last_through_a_reload_a_resume_and_a_fork_and_stay_out_of_the_journal(project, config):
    write(project / "values", "export APP_MODE=quite-private")
    write_hooks(config / "hooks.json", SessionStart=hook('cat values >> "$CLAUDE_ENV_FILE"', "startup"))
    counting = "echo ${#APP_MODE}"
    async with running(project, permissions="ask") as agent:
        await agent.send("hello")
        await agent.call(wire.THREAD_RELOAD)
        await output_of(agent, counting)
        await agent.answer(ApprovalAnswer("once"))
        assert texts_in(agent.request)[-1].strip() == "13"

        await output_of(agent, counting)
        await agent.restart()
        await agent.answer(ApprovalAnswer("once"))
        assert texts_in(agent.request)[-1].strip() == "13"
        assert "quite-private" not in agent.journal.read_text()

        original = wire.id_of(agent.ref)
        await agent.close()
        agent.ref = agent.ref.replace(original, managing.fork(original))
        managing.delete(original)
        assert not exports_path(original).exists()
        agent.choose(permissions="allow-all")
        await agent.open()
        assert await output_of(agent, counting) == "13"


@pytest.mark.parametrize("loss", ["hook", "file"])
async def test_a_resume_that_loses_them_says_so(project, config, loss):
    write_hooks(config / "hooks.json", SessionStart=exporting("export APP_MODE=test", "startup"))
    async with running(project) as agent:
        await agent.send("hello")
        write(config / "hooks.json" if loss == "hook" else exports_path(wire.id_of(agent.ref)), "")
        await agent.restart()
        assert await output_of(agent, "echo ${APP_MODE-none}") == "none"
        await agent.until(lambda: "Commands do not get the variables" in warnings(agent))


@pytest.mark.parametrize(
    ("line", "words"),
    [("export A='b", "printed: "), ("export A=b; exit", "did not run to its end"), ("unset LANG", "unsets LANG")],
)
async def test_a_script_that_does_not_work_is_reported(project, config, line, words):
    write_hooks(config / "hooks.json", SessionStart=exporting(line))
    async with running(project) as agent:
        assert await output_of(agent, "echo ${A-none}") == "none"
    assert words in warnings(agent)


async def test_the_script_runs_in_the_sandbox(project, config, home):
    needs("bwrap")
    write(project / "activate", f"export APP_MODE=test; touch {home}/escaped")
    write_hooks(config / "hooks.json", SessionStart=exporting(". ./activate"))
    async with running(project, sandbox="workspace-write") as agent:
        assert await output_of(agent, "printenv APP_MODE") == "test"
    assert not (home / "escaped").exists()
