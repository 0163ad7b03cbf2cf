"""Hooks of the session and its turns."""

import pytest

from evener_tui.cli.main import main
from evener_tui.features.hooks import feature
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from tests.session.scenes import endings, notices, talk
from tests.support.agent import MODEL, calls, running, text_in, texts_in
from tests.support.hooks import hook, logged, says, write_hooks
from tests.support.model_server import ModelStub, Reply

pytestmark = pytest.mark.anyio

LOG = "cat >> seen.log"


async def test_session_start_adds_context_with_a_receipt_and_again_after_a_compaction(project, config):
    greeting = f"{LOG}; echo 'The branch is frozen.'"
    write_hooks(config / "hooks.json", SessionStart=[hook(greeting, "startup|compact"), hook(LOG, "resume")])
    async with running(project) as agent:
        await talk(agent)
        assert [text_in(each).count("The branch is frozen.") for each in agent.requests()] == [1, 1]
        await agent.compact()
        await agent.send("go on")
        assert text_in(agent.request).count("The branch is frozen.") == 1
        await agent.restart()
        await agent.send("and on")
    assert [each["source"] for each in logged(project / "seen.log")] == ["startup", "compact", "resume"]
    assert [each.status for each in agent.of(ev.InstructionOutcome)] == ["pending", "delivered"] * 2


async def test_undoing_the_first_turn_keeps_what_session_start_said(project, config):
    write_hooks(config / "hooks.json", SessionStart=f"{LOG}; echo 'The branch is frozen.'")
    async with running(project) as agent:
        for _ in range(2):
            await agent.send("one")
            await agent.send("two")
            await agent.call(wire.REWIND_START, choice=wire.RewindChoice(turns=2))
    assert [text_in(each).count("The branch is frozen.") for each in agent.requests()] == [1] * 4
    assert len(logged(project / "seen.log")) == 1


async def test_a_stop_hook_demands_passing_tests(project, config):
    write_hooks(config / "hooks.json", Stop=f"{LOG}; test -e fixed || {{ echo 'test_a fails' >&2; exit 2; }}")
    async with running(project) as agent:
        agent.replies("All done.", calls("write_file", file_path="fixed", content=""), "Now it is.")
        assert endings(await agent.send("go")) == ["completed"]
    assert "test_a fails" in texts_in(agent.requests()[1])[-1]
    seen = [(each["stop_hook_active"], each["last_assistant_message"]) for each in logged(project / "seen.log")]
    assert seen == [(False, "All done."), (True, "Now it is.")]


async def test_a_stop_hook_that_never_relents_gets_eight_tries_also_for_a_delegate(project, config):
    write_hooks(config / "hooks.json", SubagentStop=hook(says(decision="block", reason="More."), "general"))
    async with running(project) as agent:
        agent.replies(calls("delegate", task="look"))
        events = await agent.send("go")
    assert (len(agent.requests("delegate")), len(agent.requests()), notices(events)) == (9, 2, ["delegate"])


async def test_an_async_hook_that_outlasts_its_turn_runs_in_the_next_too(project, config):
    outlasting = hook(f"{LOG}; until [ -e go ]; do sleep 0.01; done", **{"async": True})
    write_hooks(config / "hooks.json", Stop=[outlasting, hook("true")])
    async with running(project) as agent:
        await agent.send("one")
        await agent.send("two")
        (project / "go").touch()
    assert len(logged(project / "seen.log")) == 2


async def test_a_prompt_hook_adds_context_or_rejects_the_input(project, config):
    write_hooks(
        config / "hooks.json", UserPromptSubmit="grep -q secret && { echo No. >&2; exit 2; }; echo 'It is May.'"
    )
    async with running(project) as agent:
        assert endings(await agent.send("a secret")) == ["hook_blocked"]
        await agent.send("hello")
    (request,) = agent.stub.requests
    assert ("It is May." in texts_in(request)[-1], "secret" in texts_in(request)[-1]) == (True, False)
    assert agent.of(ev.InputFailed)[0].message.endswith("rejected it. No.")


async def test_the_other_events(project, config, monkeypatch):
    monkeypatch.setattr(feature, "IDLE_SECONDS", 0)
    monkeypatch.setattr(feature, "ASKING_SECONDS", 0)
    write_hooks(config / "hooks.json", Notification=LOG, PreCompact=hook(LOG, "manual"), SessionEnd=LOG)

    def seen():
        return {each.get("notification_type") or each["hook_event_name"] for each in logged(project / "seen.log")}

    async with running(project, permissions="ask") as agent:
        await talk(agent)
        await agent.compact()
        agent.replies(calls("shell", command="make"))
        await agent.send("go")
        await agent.until(lambda: seen() == {"idle_prompt", "PreCompact", "permission_prompt"})
        listed = (await agent.call(wire.HOOK_LIST)).hooks
        assert [row.last and row.last.outcome for row in listed[1:]] == ["passed", None]
    assert "SessionEnd" in seen()


def test_a_headless_run_calls_nobody_about_a_question_that_it_answers_itself(project, config, monkeypatch):
    monkeypatch.setattr(feature, "ASKING_SECONDS", 30)
    write_hooks(config / "hooks.json", Notification=LOG, Stop=LOG)
    replies = iter([calls("shell", command="make"), Reply("ok")])
    with ModelStub(lambda _: next(replies)) as stub:
        assert main(["run", "go", "--dir", str(project), "--model", MODEL, "--base-url", stub.url]) == 0
    assert [each["hook_event_name"] for each in logged(project / "seen.log")] == ["Stop"]
