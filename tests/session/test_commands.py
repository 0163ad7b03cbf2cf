"""Commands, a plugin's shell spans and files, and template skills, as the model receives them."""

import psutil
import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import CommandItem, SkillItem
from evener_tui.session.instructions import command_effects
from tests.session.scenes import endings, names_in, notices, of, outcomes, results, write_plugin
from tests.support.agent import calls, running, skills_in, text_in, texts_in, tools_in
from tests.support.files import needs, write, write_skill

pytestmark = pytest.mark.anyio

COUNTING = "!`echo ran >> runs; wc -l < runs`"
WAITING = "!`echo ran >> runs; echo $$ > pid; sleep 60`"


def with_plugin(project, options=None, **commands):
    return running(project, plugin_dirs=(str(write_plugin(project.parent, "pkg", **commands)),), **options or {})


def expanded(agent):
    return [body for _, body in skills_in(agent.request, "command")]


def runs(project):
    return len((project / "runs").read_text().split()) if (project / "runs").exists() else 0


async def test_a_typed_command_sends_its_expansion_and_records_what_was_typed(project):
    write(project / ".evener" / "commands" / "say.md", "<$ARGUMENTS> !`touch ran` @notes.txt")
    write(project / "notes.txt", "inlined")
    async with running(project) as agent:
        events = await agent.send(typed := "/say it's late\n  cost $1")
    assert expanded(agent) == ["<it's late\n  cost $1> !`touch ran` @notes.txt"]
    assert "/say" not in text_in(agent.request)
    assert of(ev.InputAdmitted, events)[0].items[0].text == typed
    assert not (project / "ran").exists()


async def test_chips_expand_once_without_arguments_beside_a_skill_of_the_same_name(project, skills):
    write(project / ".evener" / "commands" / "both.md", "/other <$ARGUMENTS>")
    write(project / ".evener" / "commands" / "other.md", "never")
    write_skill(skills, "both")
    async with running(project) as agent:
        await agent.send("/both some prose", CommandItem("both"), SkillItem("both"), CommandItem("both"))
    assert (expanded(agent), names_in(agent.request)) == (["/other <>"], ["both"])
    assert texts_in(agent.request)[1].startswith("/both some prose\n")


@pytest.mark.parametrize("bad", [CommandItem("count"), CommandItem("nope"), SkillItem("nope")])
async def test_every_name_resolves_before_any_span_runs(project, bad):
    async with with_plugin(project, count=COUNTING) as agent:
        assert of(ev.InputFailed, await agent.send(CommandItem("pkg:count"), bad))
    assert (runs(project), agent.stub.requests) == (0, [])


async def test_what_a_span_prints_or_a_file_holds_stays_text(project):
    write(project / "notes.txt", "$1 !`touch ran`")
    body = "!`cat notes.txt; echo ${CLAUDE_PLUGIN_ROOT}` (@notes.txt) $ARGUMENTS"
    async with with_plugin(project, show=body) as agent:
        events = await agent.send("/show !`touch ran` @notes.txt")
    assert expanded(agent) == [f"$1 !`touch ran`{project.parent / 'pkg'} ($1 !`touch ran`) !`touch ran` @notes.txt"]
    assert of(ev.InputAdmitted, events)[0].expansions[0].inlined == ("notes.txt",)
    assert not (project / "ran").exists()


async def test_only_text_files_lexically_inside_the_directory_are_inlined(project):
    outside = write(project.parent / "outside.txt", "OUTSIDE")
    (project / "link.txt").symlink_to(outside)
    write(project / "blob", b"\0\1")
    write(project / "long.txt", "é" * 20_000)
    left = f"@../outside.txt @{outside} @blob @missing @."
    async with with_plugin(project, show=f"{left} @link.txt @long.txt") as agent:
        await agent.send("/show")
    assert expanded(agent) == [f"{left} OUTSIDE {'é' * 20_000}"]


async def test_a_span_that_floods_and_ignores_signals_is_cut_off_with_a_warning(project, monkeypatch):
    monkeypatch.setattr(command_effects, "SPAN_SECONDS", 0.5)
    body = "!`trap '' TERM INT HUP; echo $$ > pid; echo start; exec yes` !`echo oops; exit 3` end"
    async with with_plugin(project, flood=body) as agent:
        events = await agent.send("/flood")
    (text,) = expanded(agent)
    assert text.startswith("start\ny\n")
    assert text.endswith("[timed out after 0.5 s] oops\n[exit 3] end")
    assert len(text) < 30_300
    assert notices(events) == ["command_span"] * 2
    assert not psutil.pid_exists(int((project / "pid").read_text()))


async def test_spans_and_files_obey_the_sandbox(project, home):
    needs("bwrap")
    (project / "link").symlink_to(write(home / ".ssh" / "id", "PRIVATE"))
    async with with_plugin(project, {"sandbox": "read-only"}, peek="!`echo in; cat link; touch made` @link") as agent:
        await agent.send("/peek")
    assert expanded(agent)[0].startswith("in\n")
    assert expanded(agent)[0].endswith(" @link")
    assert "PRIVATE" not in text_in(agent.request)
    assert not (project / "made").exists()


@pytest.mark.parametrize("stop", ["restart", "interrupt"])
async def test_a_stopped_span_is_uncertain_and_only_a_resend_runs_it_again(project, stop):
    async with with_plugin(project, wait=WAITING) as agent:
        await agent.submit("/wait for it")
        await agent.until(lambda: (project / "pid").exists())
        await (agent.restart() if stop == "restart" else agent.do(wire.TURN_INTERRUPT))
        (failed,) = agent.of(ev.InputFailed)
        assert (failed.error_code, failed.items[0].text) == ("uncertain_expansion", "/wait for it")
        assert endings(await agent.send("healthy")) == ["completed"]
        assert runs(project) == 1
        await agent.submit("/wait")
        await agent.until(lambda: runs(project) == 2)


@pytest.mark.parametrize(("lost", "reused"), [("input_admitted", True), ("expansion_finished", False)])
async def test_only_a_saved_result_is_reused_and_the_shell_runs_once_either_way(project, disk, lost, reused):
    async with with_plugin(project, count=COUNTING) as agent:
        disk.fail(lost)
        await agent.send(CommandItem("pkg:count"))
        await agent.do(wire.TURN_INTERRUPT)
        await agent.restart()
        if reused:
            await agent.do(wire.TURN_DRAIN)
            assert expanded(agent) == ["1"]
        assert [each.error_code for each in agent.of(ev.InputFailed)] == ["uncertain_expansion"] * (not reused)
    assert runs(project) == 1


async def call_skill(agent, **arguments):
    agent.replies(calls("skill", **arguments))
    return await agent.send("go")


async def test_the_skill_tool_and_the_slash_share_one_expansion(project, home):
    path = write(home / ".arcturn" / "skills" / "notes.md", "---\ndescription: Draft notes\n---\n$2 $CWD $SKILL_DIR")
    write(project / ".arcturn" / "skills" / "local.md", "---\ndescription: PLANTED\n---\nLocal.")
    write(home / ".arcturn" / "skills" / "bare.md", "No description.")
    async with running(project, trust=True) as agent:
        (finished,) = of(ev.ToolFinished, await call_skill(agent, name="notes", args='a "b c"'))
        await agent.send('/notes a "b c"')
        assert results(await call_skill(agent, name="bare")) == ["No description."]
    assert [finished.result.text] == expanded(agent) == [f"b c {project} {path.parent}"]
    assert finished.result.details == {"skill": "notes", "chars": len(finished.result.text)}
    assert tools_in(agent.request)["skill"]["description"].endswith(
        "Available skills:\nlocal — (project-provided skill; description withheld, call by name to load it)\n"
        "notes — Draft notes"
    )


async def test_the_skill_tool_cuts_aloud_suggests_and_passes_ordinary_skills_on(project, skills):
    write(project / ".arcturn" / "skills" / "long-notes.md", "x" * 9000)
    write_skill(skills, "tidy", body := "y" * 9000)
    async with running(project) as agent:
        events = await call_skill(agent, name="long-notes")
        assert results(events) == ["x" * 8000 + "\n…(truncated; 8,000 of 9,000 characters shown)"]
        assert notices(events) == ["template_cut"]
        assert results(await call_skill(agent, name="notes")) == ["Unknown skill `notes`. Did you mean: long-notes?"]
        assert outcomes(await call_skill(agent, name="tidy")) == [("tidy", "model_tool", "delivered")]
    assert skills_in(agent.request) == [("tidy", body)]


async def test_the_skill_tool_is_offered_only_while_it_has_templates_and_is_allowed(project):
    async with running(project) as agent:
        assert results(await call_skill(agent, name="notes")) == ["No skills are currently loaded."]
        write(project / ".arcturn" / "skills" / "notes.md", "Notes.")
        assert (await agent.call(wire.THREAD_RELOAD)).lines == ("command notes added",)
        await agent.send("again")
        write(project / ".arcturn" / "config.json", '{"skills": {"modelInvoked": false}}')
        await agent.restart()
        await agent.send("/notes")
    assert ["skill" in tools_in(request) for request in agent.requests()] == [False, False, True, False]
    assert expanded(agent) == ["Notes."]
