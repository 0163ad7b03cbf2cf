import pytest

from evener_tui.cli.main import main
from evener_tui.config.folders import state_folder
from evener_tui.config.trust import trust_of
from evener_tui.extensions.environment.settings import Settings
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from evener_tui.sandbox.workspace import Workspace
from evener_tui.session import permissions
from tests.support.agent import calls, running, text_in, tools_in
from tests.support.files import write, write_skill

pytestmark = pytest.mark.anyio


async def test_a_bug_fix_needs_two_answers_and_none_the_next_day(project):
    commands = [f"pytest --version -k case{number} 2>&1 | tail -{number + 1}" for number in range(8)]
    commands = ["git status", *commands, "git diff --stat", "git log -3", "git show", "git blame a"]
    for expected in (2, 0):
        async with running(project, permissions="ask") as agent:
            agent.replies(*(calls("shell", command=each.replace("pytest", "./pytest")) for each in commands))
            await agent.send("fix it")
            while question := agent.status.question:
                offer = question.approval
                rules = () if offer.offers_read_only else offer.rules
                await agent.answer(ApprovalAnswer("session", rules=rules, read_only=not rules, always=True))
            assert len(agent.of(ev.ApprovalAnswered)) == expected
    assert agent.of(ev.ToolFinished)[1].result.allowed_by == "rule ./pytest *, read-only set"
    workspace = Workspace(project, project)
    assert permissions.explain_command(workspace, set(), "git log")[0] == "Runs without asking."
    permissions.remove(workspace, set(), permissions.report(workspace, Settings(), set()).entries[0].id)
    assert permissions.explain_command(workspace, set(), "git log")[0] == "Asks."


async def test_a_wrong_rule_leaves_the_question_open(project):
    async with running(project, permissions="ask") as agent:
        agent.replies(calls("shell", command="touch a"), calls("shell", command="touch b"))
        await agent.send("go")
        with pytest.raises(wire.WireError, match="cannot be understood"):
            await agent.answer(ApprovalAnswer("session", rules=("Bash(touch",)))
        await agent.answer(ApprovalAnswer("session", rules=("Bash(touch *)",)))
        (entry,) = (await agent.call(wire.PERMISSIONS_READ)).entries
        await agent.call(wire.PERMISSIONS_REMOVE, name=entry.id)
        await agent.restart()
        assert (await agent.call(wire.PERMISSIONS_EXPLAIN, name="touch c")).lines[0] == "Asks."
    assert (project / "b").exists()


async def test_damaged_saved_rules_allow_nothing_and_stop_no_tool(project):
    damaged = write(state_folder() / "rules.json", "{")
    async with running(project, permissions="ask") as agent:
        agent.replies(calls("shell", command="touch a"))
        await agent.send("go")
        await agent.answer(ApprovalAnswer("session", rules=("Bash(touch *)",), always=True))
        with pytest.raises(wire.WireError, match="Repair it"):
            await agent.call(wire.PERMISSIONS_READ)
        assert "rule_not_saved" in [each.code for each in agent.of(ev.Notice)]
    assert ((project / "a").exists(), damaged.read_text()) == (True, "{")


async def test_deny_flags_hold_for_delegates_and_resumes_and_allow_flags_do_not_last(project):
    write_skill(project / "skills", "tidy")
    deny = ("Bash(touch no)", "Grep", "Skill(tidy)", "Agent(explorer)")
    async with running(project, permissions="ask", allow=("Bash",), deny=deny) as agent:
        agent.replies(calls("use_skill", skill_name="/tidy"), calls("delegate", task="x", agent_type="explorer"))
        await agent.send("go")
        assert text_in(agent.request).count("Denied by") == 2
        await agent.restart(allow=(), deny=())
        agent.replies(calls("delegate", task="x"), calls("shell", command="touch yes"))
        agent.replies(calls("shell", command="touch no"), to="delegate")
        await agent.send("again")
        assert "Bash(touch no) (--deny)" in text_in(agent.requests("delegate")[-1])
        assert (agent.status.question.approval.body, "grep" in tools_in(agent.request)) == ("touch yes", False)


async def test_a_switch_to_plan_mode_holds_for_a_call_that_is_waiting(project):
    async with running(project, permissions="ask") as agent:
        agent.replies(calls("write_file", file_path="a", content="x"))
        await agent.send("go")
        (hosted,) = agent.host.sessions.values()
        hosted.runtime.config.workspace.permissions = "plan"
        await agent.answer(ApprovalAnswer("once"))
    assert ("plan mode" in text_in(agent.request), (project / "a").exists()) == (True, False)


def test_the_trust_command(project, capsys):
    write(project / ".evener/launch.toml", "[rules]\nallow = ['Bash(make)']")
    assert main(["trust", "--yes", "--dir", str(project)]) == 0
    assert ("Bash(make)" in capsys.readouterr().out, len(trust_of(project).confirmed)) == (True, 1)
    assert (main(["trust", "--revoke", "--dir", str(project)]), trust_of(project)) == (0, None)
