"""Switching modes, and planning."""

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import FileItem, ImageItem
from evener_tui.protocol.reports import PlanAnswer
from tests.session.scenes import endings, held_turn, notices, of, prose, results, talk, write_plugin
from tests.support.agent import calls, running, skills_in, text_in
from tests.support.files import write

pytestmark = pytest.mark.anyio

EDIT = calls("write_file", file_path="a", content="x")


async def cycle(agent, times):
    seen = []
    for _ in range(times):
        await agent.call(wire.MODE_SET)
        seen.append(agent.status.permissions)
    return seen


async def test_allow_all_is_reached_only_from_a_session_that_began_there(project):
    async with running(project, permissions=None) as agent:
        assert await cycle(agent, 3) == ["accept-edits", "plan", "ask"]
        with pytest.raises(wire.WireError, match="--permissions allow-all"):
            await agent.call(wire.MODE_SET, mode="allow-all")
    async with running(project) as agent:
        assert await cycle(agent, 4) == ["ask", "accept-edits", "plan", "allow-all"]


async def test_what_a_project_tightened_is_never_loosened(project):
    async with running(project, permissions=None, trust=True) as agent:
        await agent.call(wire.MODE_SET, mode="accept-edits")
        await agent.call(wire.THREAD_RELOAD)
        assert agent.status.permissions == "accept-edits"
        write(project / ".evener/launch.toml", 'permissions = "ask"')
        await agent.call(wire.THREAD_RELOAD)
        assert [agent.status.permissions, *await cycle(agent, 2)] == ["ask", "plan", "ask"]


async def test_a_switch_in_mid_turn_holds_for_the_next_call_and_leaves_the_prefix(project):
    async with running(project) as agent:
        release = await held_turn(agent, calls=EDIT.calls)
        await agent.call(wire.MODE_SET, mode="plan")
        release.set()
        await agent.idle()
    first, second = agent.requests()
    assert ("plan mode allows no changes" in results(agent.events)[0], (project / "a").exists()) == (True, False)
    assert (second["tools"], second["messages"][:2]) == (first["tools"], first["messages"])
    assert "Plan mode is on" in text_in(second)


@pytest.mark.parametrize(("chosen", "after"), [("plan", "plan"), ("accept-edits", "ask")])
async def test_only_a_stricter_mode_outlives_a_restart(project, chosen, after):
    async with running(project, permissions=None) as agent:
        await agent.send("hello")
        await agent.call(wire.MODE_SET, mode=chosen)
        await agent.restart()
        assert agent.status.permissions == after
        await agent.restart(permissions="accept-edits")
        assert agent.status.permissions == "accept-edits"


async def test_an_accepted_plan_ends_plan_mode_and_no_compaction_touches_it(project):
    plan = prose(1500, "step")
    async with running(project, permissions="plan") as agent:
        agent.replies(calls("present_plan", plan="A first try."), calls("present_plan", plan=plan), EDIT)
        await agent.send("plan it")
        with pytest.raises(wire.WireError, match="cannot go on in allow-all"):
            await agent.answer(PlanAnswer("allow-all"))
        await agent.answer(PlanAnswer(None, "Add tests."))
        assert "plan mode stays on. Add tests." in text_in(agent.request)
        await agent.restart(permissions=None)
        assert (agent.status.question.plan, agent.status.question.modes) == (plan, ("ask", "accept-edits"))
        assert endings(await agent.answer(PlanAnswer("accept-edits"))) == ["completed"]
        assert ((project / "a").exists(), "Plan mode is off" in text_in(agent.request)) == (True, True)
        for _ in range(2):
            await talk(agent)
            assert of(ev.CompactionPublished, await agent.compact())
        await agent.send("go on")
    assert skills_in(agent.request, "command") == [("plan", plan)]
    assert [each.status for each in agent.of(ev.InstructionOutcome)] == ["pending", "delivered"]


async def test_the_model_is_reminded_of_plan_mode_after_a_compaction(project):
    async with running(project, permissions="plan") as agent:
        await talk(agent)
        await talk(agent)
        await agent.compact()
        await agent.send("go on")
    assert text_in(agent.request).count("Plan mode is on") == 1


async def test_a_denied_path_can_be_neither_attached_nor_inlined(project):
    write(project / "private/key.txt", "THE SECRET")
    (project / "link").symlink_to("private/key.txt")
    plugin, picture = (
        write_plugin(project.parent, "pkg", show="See @link"),
        ImageItem("image/gif", "R0lGODlh", "private/a.gif"),
    )
    async with running(project, deny=("Read(./private/**)",), plugin_dirs=(str(plugin),)) as agent:
        for item in (FileItem("private/key.txt"), FileItem("link"), picture):
            (failed,) = of(ev.InputFailed, await agent.send("look", item))
            assert (failed.error_code, "Read(./private/**)" in failed.message) == ("policy_denied", True)
        assert notices(await agent.send("/show")) == ["file_not_inlined"]
    assert "THE SECRET" not in repr(agent.stub.requests)
