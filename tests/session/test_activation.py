"""When a skill counts as delivered, who may load it, and what a repeat costs."""

import threading

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import SkillItem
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
    talk,
    write_plugin,
)
from tests.support.agent import calls, running, skills_in, text_in, texts_in, tools_in
from tests.support.files import write, write_skill
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio


async def use(agent, name):
    agent.replies(calls("use_skill", skill_name=name))
    return await agent.send("go on")


async def states(agent):
    return {skill.name: skill.state for skill in (await agent.call(wire.SKILL_LIST)).skills}


async def test_use_skill_returns_a_body_of_any_size_whole(project, skills):
    write_skill(skills, "big", body := prose(60_000))
    async with running(project) as agent:
        events = await use(agent, "big")
    assert agent.request["messages"][-1]["role"] == "tool"
    assert skills_in(agent.request) == [("big", body)]
    assert outcomes(events) == [("big", "model_tool", "delivered")]


async def test_nothing_is_activated_until_a_server_takes_the_request(project, skills):
    write_skill(skills, "tidy")
    async with running(project) as agent:
        agent.replies(REFUSED)
        assert outcomes(await agent.send("/tidy")) == [("tidy", "user_slash", "pending")]
        await agent.restart()
        assert agent.of(ev.SkillActivated) == []
        assert (await states(agent))["tidy"] == "never_loaded"
        await agent.do(wire.TURN_CONTINUE)
    assert len(agent.of(ev.SkillActivated)) == 1
    assert agent.stub.requests[0] == agent.stub.requests[1]


async def test_a_restart_in_mid_answer_does_not_activate_again(project, skills):
    write_skill(skills, "tidy")
    async with running(project) as agent:
        agent.replies(Reply("half", hold=threading.Event()))
        await agent.submit("/tidy")
        await agent.until(lambda: agent.of(ev.SkillActivated))
        await agent.restart()
    assert len(agent.of(ev.SkillActivated)) == 1
    assert names_in(agent.request) == ["tidy"]
    assert endings(agent.events) == ["completed"]


async def test_a_repeat_is_provisional_and_then_no_new_body(project, skills):
    write_skill(skills, "tidy")
    async with running(project) as agent:
        await agent.send("/tidy")
        events = await use(agent, "tidy")
    assert [(each.status, each.provisional) for each in of(ev.SkillOutcome, events)] == [
        ("already_present", True),
        ("already_present", False),
    ]
    assert of(ev.SkillActivated, events) == []
    assert names_in(agent.request) == ["tidy"]


@pytest.mark.parametrize("meanwhile", ["true", "echo edited >> skills/tidy/SKILL.md", "rm skills/tidy/SKILL.md"])
async def test_already_present_is_checked_against_the_final_request(project, skills, meanwhile):
    write_skill(skills, "tidy", "original\n")
    async with running(project) as agent:
        await agent.send("/tidy")
        await talk(agent)
        compact = ("compact_context", {"note_to_self": "", "reload_skills": []})
        agent.replies(Reply(calls=(("use_skill", {"skill_name": "tidy"}), ("shell", {"command": meanwhile}), compact)))
        events = await agent.send("go on")
        assert "already present" in results(events)[0]
        if meanwhile.startswith("rm"):
            assert outcomes(events) == [("tidy", "model_tool", "source_missing")]
            assert "was not delivered (source_missing)" in text_in(agent.request)
            assert (names_in(agent.request), (await states(agent))["tidy"]) == ([], "dropped")
        else:
            edited = "edited" in meanwhile
            assert outcomes(events) == [("tidy", "model_tool", "delivered")]
            assert skills_in(agent.request) == [("tidy", "original\n" + "edited\n" * edited)]
            assert ("changed on disk" in text_in(agent.request)) == edited


async def test_an_edit_is_announced_and_only_the_new_body_is_sent(project, skills):
    write_skill(skills, "tidy", "the old way")
    async with running(project) as agent:
        (first,) = of(ev.SkillActivated, await agent.send("/tidy"))
        write_skill(skills, "tidy", "the new way", HIDDEN)
        outcome = of(ev.SkillOutcome, await agent.send("/tidy"))[-1]
    assert (outcome.previous, outcome.skill.disable_model_invocation) == (first.skill, True)
    assert skills_in(agent.request) == [("tidy", "the new way")]
    assert "the old way" not in text_in(agent.request)
    assert all(each.file_digest[:12] in text_in(agent.request) for each in (first.skill, outcome.skill))


async def test_a_replaced_body_no_longer_counts_against_the_window(project, skills):
    write_skill(skills, "big", prose(20_000))
    async with running(project, window=40_000) as agent:
        await agent.send("/big")
        write_skill(skills, "big", body := prose(20_000, "edited"))
        events = await agent.send("/big")
    assert of(ev.CompactionRequested, events) == []
    assert skills_in(agent.request) == [("big", body)]


async def test_only_a_user_authorises_a_hidden_skill_and_it_lasts(project, skills):
    write_skill(skills, "deploy", extra=HIDDEN)
    async with running(project) as agent:
        assert outcomes(await use(agent, "deploy")) == [("deploy", "model_tool", "policy_denied")]
        await agent.send(SkillItem("deploy"))
        await talk(agent)
        await agent.compact(reload_skills=())
        await agent.restart()
        assert outcomes(await use(agent, "deploy")) == [("deploy", "model_tool", "delivered")]
        write_skill(skills, "deploy", extra=HIDDEN + MODEL_ONLY)
        assert endings(await agent.send("/deploy")) == ["policy_denied"]
        assert outcomes(await use(agent, "deploy")) == [("deploy", "model_tool", "already_present")]


async def test_the_models_own_load_authorises_nothing(project, skills):
    write_skill(skills, "deploy", extra=MODEL_ONLY)
    async with running(project) as agent:
        assert outcomes(await use(agent, "deploy")) == [("deploy", "model_tool", "delivered")]
        write_skill(skills, "deploy", extra=HIDDEN)
        assert outcomes(await use(agent, "deploy")) == [("deploy", "model_tool", "policy_denied")]


async def test_a_new_winner_of_the_name_inherits_nothing(project, skills, config):
    mine = write_skill(config / "skills", "deploy", "mine", HIDDEN)
    async with running(project) as agent:
        await agent.send("/deploy")
        await talk(agent)
        await agent.compact(reload_skills=())
        write_skill(skills, "deploy", "theirs", HIDDEN)
        await agent.restart()
        await use(agent, "deploy")
        assert skills_in(agent.request) == [("deploy", "mine")]
        mine.unlink()
        assert outcomes(await use(agent, "deploy")) == [("deploy", "model_tool", "source_missing")]
    assert "theirs" not in str(agent.stub.requests)


async def test_an_output_limit_fails_the_call_and_never_shortens_it(project, skills, config):
    write(config / "launch.toml", "[skills]\noutput_limit = 1000")
    write_skill(skills, "big", prose(1000))
    async with running(project) as agent:
        assert outcomes(await use(agent, "big")) == [("big", "model_tool", "output_limit")]
        assert "line 000000" not in text_in(agent.request)
        await agent.send("/big")
        assert outcomes(await use(agent, "big")) == [("big", "model_tool", "already_present")]


async def test_a_skill_too_large_for_the_window_is_an_error_that_the_model_can_read(project, skills):
    write_skill(skills, "big", prose(9000))
    async with running(project, window=8192) as agent:
        events = await use(agent, "big")
    assert (outcomes(events), endings(events)) == ([("big", "model_tool", "context_budget")], ["completed"])


async def test_near_misses_leave_out_hidden_skills(project, skills, tmp_path):
    write_skill(skills, "deploy-site")
    write_skill(skills, "deploy-secret", extra=HIDDEN)
    write_skill((plugin := write_plugin(tmp_path, "pkg")) / "skills", "lint")
    async with running(project, plugin_dirs=(str(plugin),)) as agent:
        assert results(await use(agent, "deploy"))[0].endswith("Did you mean: deploy-site?]")
        assert outcomes(await use(agent, "lint")) == [("pkg:lint", "model_tool", "delivered")]


async def test_without_use_skill_the_catalog_gives_paths_and_a_read_is_no_activation(project, skills, config):
    write(config / "launch.toml", 'disabled_tools = ["use_skill"]')
    path = write_skill(skills, "tidy")
    write_skill(skills, "quiet", extra=HIDDEN)
    async with running(project) as agent:
        agent.replies(calls("read_file", file_path=str(path)))
        assert outcomes(await agent.send("go")) == []
        assert (await states(agent))["tidy"] == "never_loaded"
    assert f"- tidy ({path})" in texts_in(agent.request)[0]
    assert "quiet" not in texts_in(agent.request)[0]


async def test_model_invoked_false_removes_both_tools_and_the_catalog(project, skills, config):
    write(config / "launch.toml", "[skills]\nmodel_invoked = false")
    write(project / ".evener" / "launch.toml", "[skills]\nmodel_invoked = true")
    write(project / ".arcturn" / "skills" / "notes.md", "Notes.")
    write_skill(skills, "tidy")
    async with running(project, trust=True) as agent:
        assert results(await use(agent, "tidy"))[0].startswith("There is no tool called use_skill")
        await agent.send("/tidy")
    assert not {"skill", "use_skill"} & tools_in(agent.request).keys()
    assert "tidy" not in texts_in(agent.request)[0]
    assert names_in(agent.request) == ["tidy"]


async def test_activation_grants_no_access_to_the_skills_folder(project, home):
    path = write_skill(home / "elsewhere", "tidy", extra="allowed-tools: [read_file, shell]\n")
    (project / "skills").symlink_to(home / "elsewhere")
    reference = write(path.with_name("more.md"), "collateral")
    async with running(project, permissions="ask") as agent:
        agent.replies(calls("read_file", file_path=str(reference)))
        await agent.send("/tidy")
        assert agent.status.question.approval.body == str(reference)
    assert "collateral" not in text_in(agent.request)


async def test_a_load_that_cannot_be_saved_sends_no_body(project, skills, disk):
    write_skill(skills, "tidy")
    async with running(project) as agent:
        disk.fail('"tool_finished"')
        assert outcomes(await use(agent, "tidy")) == [("tidy", "model_tool", "save_failed")]
    assert names_in(agent.request) == []
