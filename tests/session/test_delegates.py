"""A delegate: its fresh context, its frozen role, and the limits that it inherits."""

import threading

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from evener_tui.session.store.journal import journal_path, read_events
from tests.session.scenes import (
    HIDDEN,
    MODEL_ONLY,
    REFUSED,
    endings,
    names_in,
    of,
    outcomes,
    prose,
    results,
    without_delegates_id,
    write_plugin,
)
from tests.support.agent import calls, running, skills_in, text_in, texts_in, tools_in
from tests.support.files import write, write_skill
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio

REVIEW = calls("delegate", task="review it", agent_type="reviewer")


def write_role(folder, extra=""):
    write(folder / "agents" / "reviewer.md", f"---\ndescription: Reviews.\n{extra}\n---\nROLE PROMPT")


def own_events(agent):
    return read_events(journal_path(agent.of(ev.DelegateStarted)[-1].session_id))


async def test_a_delegate_sees_only_its_task_and_its_preloads(project, config):
    write_skill(config / "skills", "rules", "THE RULES", HIDDEN + MODEL_ONLY)
    write_role(config, "skills: rules")
    async with running(project) as agent:
        agent.replies(REVIEW, calls("use_skill", skill_name="rules"))
        agent.replies(calls("use_skill", skill_name="rules"), "two findings", to="delegate")
        events = await agent.send("PARENT WORDS")
    first = agent.requests("delegate")[0]
    assert "ROLE PROMPT" in texts_in(first)[0]
    assert (texts_in(first)[1:], skills_in(first)) == (["review it"], [("rules", "THE RULES")])
    assert outcomes(own_events(agent)) == [
        ("rules", "role_preload", "delivered"),
        ("rules", "model_tool", "policy_denied"),
    ]
    assert results(events)[0] == "two findings"
    assert "✓ rules delivered whole · role preload" in of(ev.ToolFinished, events)[0].trace
    assert (outcomes(events), names_in(agent.request)) == ([("rules", "model_tool", "policy_denied")], [])


async def test_a_preload_stays_frozen_through_compactions_and_a_restart(project, config):
    path = write_skill(config / "skills", "rules", "frozen")
    write_role(config, "skills: [rules]")
    write(project / "data.txt", prose(2000))
    read = calls("read_file", file_path="data.txt")
    async with running(project) as agent:
        agent.replies(REVIEW)
        selecting = calls("compact_context", note_to_self="", reload_skills=["rules"])
        agent.replies(read, selecting, Reply(hold=threading.Event()), to="delegate")
        await agent.submit("go")
        await agent.until(lambda: len(agent.requests("delegate")) == 3)
        path.unlink()
        (config / "agents" / "reviewer.md").unlink()
        agent.replies(read, calls("compact_context", note_to_self="N"), "done", to="delegate")
        await agent.restart()
    events = own_events(agent)
    assert all(skills_in(request) == [("rules", "frozen")] for request in agent.requests("delegate"))
    assert (len(of(ev.CompactionPublished, events)), len(of(ev.SkillActivated, events))) == (2, 1)
    assert outcomes(events) == [("rules", "role_preload", "delivered")]
    assert "- rules (preload): permanent" in text_in(agent.requests("delegate")[-1])
    assert (results(agent.events), len(agent.of(ev.DelegateStarted))) == (["done"], 1)


async def test_a_name_that_is_preloaded_and_loaded_is_sent_once_and_listed_twice(project, config):
    write_skill(config / "skills", "rules")
    write_role(config, "skills: rules")
    async with running(project) as agent:
        agent.replies(REVIEW)
        agent.replies(calls("use_skill", skill_name="rules"), calls("compact_context", note_to_self="N"), to="delegate")
        await agent.send("go")
    (handoff,) = of(ev.HandoffDelivered, own_events(agent))
    rows = [(row.provenance, row.availability) for row in handoff.inventory]
    assert rows == [("preload", "permanent"), ("ordinary", "already_present")]
    assert names_in(agent.requests("delegate")[-1]) == ["rules"]


@pytest.mark.parametrize(("name", "code"), [("absent", "source_missing"), ("local", "policy_denied")])
async def test_a_preload_that_cannot_be_loaded_fails_the_call(project, skills, config, name, code):
    write_skill(skills, "local")
    write_role(config, f"skills: {name}")
    async with running(project) as agent:
        agent.replies(REVIEW)
        assert outcomes(await agent.send("go")) == [(name, "role_preload", code)]
    assert agent.requests("delegate") == []


async def test_a_preload_too_large_for_the_window_fails_as_that_skill(project, config):
    write_skill(config / "skills", "rules", prose(9000))
    write_role(config, "skills: rules")
    async with running(project, window=8192) as agent:
        agent.replies(REVIEW)
        events = await agent.send("go")
    assert "skill rules (permanent) 9" in results(events)[0]
    assert "/rules was not delivered (context_budget)" in of(ev.Notice, events)[0].message
    assert agent.requests("delegate") == []


async def test_a_plugins_role_prefers_its_own_skill_and_can_name_a_model(project, config, tmp_path):
    plugin = write_plugin(tmp_path, "pkg")
    write_role(plugin, "skills: rules\nmodel: openai-compatible/other")
    write_skill(plugin / "skills", "rules")
    write_skill(config / "skills", "rules")
    async with running(project, plugin_dirs=(str(plugin),)) as agent:
        agent.replies(REVIEW)
        await agent.send("go")
    (request,) = agent.requests("delegate")
    assert (names_in(request), request["model"], agent.request["model"]) == (["pkg:rules"], "other", "stub")


async def test_a_task_cannot_pass_for_a_users_invocation(project, skills):
    write_skill(skills, "deploy", extra=HIDDEN)
    async with running(project) as agent:
        agent.replies(calls("delegate", task="/deploy now"))
        await agent.send("go")
    assert names_in(agent.requests("delegate")[0]) == []


async def test_a_delegate_has_no_tool_that_its_role_or_its_parent_lacks(project, config):
    write(config / "launch.toml", 'disabled_tools = ["grep"]')
    async with running(project) as agent:
        agent.replies(calls("delegate", task="look", agent_type="explorer"))
        agent.replies(calls("shell", command="touch made"), to="delegate")
        await agent.send("go")
    assert set(tools_in(agent.requests("delegate")[0])) == {"read_file", "glob", "use_skill", "compact_context"}
    assert not (project / "made").exists()


async def test_delegation_stops_two_levels_down(project):
    async with running(project) as agent:
        agent.replies(deeper := calls("delegate", task="deeper"))
        agent.replies(deeper, deeper, to="delegate")
        assert endings(await agent.send("go")) == ["completed"]
    assert ["delegate" in tools_in(request) for request in agent.requests("delegate")] == [True, False, False, True]


async def test_its_approvals_reach_the_user_through_a_restart_and_a_grant_is_shared(project, config):
    write_role(config)
    append = calls("shell", command="echo ran >> runs")
    async with running(project, permissions="ask") as agent:
        agent.replies(REVIEW, append)
        agent.replies(append, to="delegate")
        await agent.send("go")
        await agent.restart()
        assert agent.status.question.asker == "reviewer"
        assert endings(await agent.answer(ApprovalAnswer("session"))) == ["completed"]
    assert (project / "runs").read_text() == "ran\nran\n"
    assert any("▸ shell echo ran" in live.text for live in of(ev.ToolOutput, agent.live))


async def test_a_failure_or_an_unknown_role_is_an_error_for_the_parent(project):
    async with running(project) as agent:
        agent.replies(calls("delegate", task="try"), REVIEW)
        agent.replies(REFUSED, to="delegate")
        failed, unknown = results(await agent.send("go"))
    assert "not today" in failed
    assert "use one of: explorer" in unknown


async def test_an_interrupted_delegate_is_not_resumed(project):
    async with running(project) as agent:
        agent.replies(calls("delegate", task="try"))
        agent.replies(Reply(hold=threading.Event()), to="delegate")
        await agent.submit("go")
        await agent.until(lambda: agent.requests("delegate"))
        await agent.do(wire.TURN_INTERRUPT)
        await agent.restart()
        assert endings(await agent.send("something else")) == ["completed"]
    assert len(agent.requests("delegate")) == 1


async def test_a_report_that_was_cut_short_reaches_the_parent_as_a_failure(project):
    async with running(project) as agent:
        agent.replies(calls("delegate", task="try"))
        agent.replies(Reply("The first fault is", finish="length"), to="delegate")
        await agent.send("go")
    told = agent.request["messages"][-1]["content"]
    assert all(part in told for part in ("The delegate failed", "output limit", "The first fault is"))


async def test_work_that_was_done_is_not_reported_as_undone_when_its_result_cannot_be_saved(project, disk):
    async with running(project) as agent:
        agent.replies(calls("delegate", task="try"))
        report = "Done, and quoting <function=glob> earns a warning."
        agent.replies(report, to="delegate")
        disk.fail('"tool_finished"')
        await agent.send("go")
        assert results(await agent.do(wire.TURN_CONTINUE)) == [report]
    assert len(agent.requests("delegate")) == 1


@pytest.mark.parametrize(
    ("call", "last"),
    [(("todo", {"items": []}), "Done, and that is all that there is to say."), (("glob", {"pattern": "*"}), "Done.")],
)
async def test_a_report_beside_a_last_call_reaches_the_parent(project, call, last):
    async with running(project) as agent:
        agent.replies(calls("delegate", task="find it"))
        agent.replies(Reply("The bug is in a.py:3.", calls=(call,)), last, to="delegate")
        await agent.send("go")
    assert without_delegates_id(texts_in(agent.request)[-1]) == f"The bug is in a.py:3.\n\n{last}"


async def test_a_finding_before_the_limit_on_steps_reaches_the_parent(project, config):
    write_role(config, "maxTurns: 3")
    async with running(project) as agent:
        agent.replies(REVIEW)
        finding = Reply("The bug is in a.py:3.", calls=(("glob", {"pattern": "b"}),))
        agent.replies(calls("glob", pattern="a"), finding, calls("glob", pattern="c"), to="delegate")
        await agent.send("go")
    assert "What it had said:\nThe bug is in a.py:3.\n[To give" in texts_in(agent.request)[-1]
    assert ["your last step" in text_in(each) for each in agent.requests("delegate")] == [False, False, True]


@pytest.mark.parametrize("ending", ["interrupt", "outage", "fault"])
async def test_what_a_delegate_said_reaches_the_parent_however_it_ends(project, monkeypatch, ending):
    finding = Reply("The bug is in a.py:3.", calls=(("glob", {"pattern": "b"}),))

    def fault_after_a_step(state):
        if state.role and state.tally.steps:
            raise RuntimeError("a fault of ours")
        return []

    if ending == "fault":
        monkeypatch.setattr("evener_tui.session.turn.endings.when_stuck", fault_after_a_step)
    async with running(project) as agent:
        agent.replies(calls("delegate", task="find it"))
        agent.replies(finding, Reply(hold=threading.Event()) if ending == "interrupt" else REFUSED, to="delegate")
        await agent.submit("go")
        if ending == "interrupt":
            await agent.until(lambda: len(agent.requests("delegate")) == 2)
            await agent.do(wire.TURN_INTERRUPT)
        await agent.idle()
        await agent.send("and?")
    assert "What it had said:\nThe bug is in a.py:3." in text_in(agent.request)
