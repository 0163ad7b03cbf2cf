"""Writing and managing skills from `/skills`."""

import os
import shutil
from pathlib import Path

import pytest

from evener_tui.config.folders import state_folder
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.authoring import Uses
from evener_tui.protocol.items import SkillItem
from tests.extensions.authoring import runner, write_marketplace, write_plugin
from tests.support.agent import calls, running, skills_in, text_in, texts_in
from tests.support.files import write, write_skill
from tests.support.sshd import Sshd
from tests.support.tui import in_terminal, opened


@pytest.fixture(autouse=True)
def tidy(project):
    return write_skill(project / "skills", "tidy", "Run scripts/tidy.sh.\n", description="Sort imports into groups.")


def test_a_skill_is_created_written_in_the_editor_edited_again_and_used(project, stub):
    editor = write(project / "edit.sh", 'echo Step. >> "$1"; sed -i s/Ship:/Shipping:/ "$1"')
    with in_terminal(project, "--trust", stub=stub, EDITOR=f"sh {editor}") as terminal:
        terminal.play(
            ("/skills\r", "Ctrl+O new"),
            ("\x0f\r../x\r", "letters and digits"),
            ("\x15tidy\r", "already a skill called tidy"),
            ("\x15Ship It\tShip: tag #1 and push\r", "Shipping: tag #1"),
        )
        write(editor, 'sed -i s/Shipping:/Release:/ "$1"')
        terminal.play(("\x07", "Release: tag #1"), ("\t\r", "ship-it delivered whole"))
    assert "- ship-it: Release: tag #1 and push" in text_in(stub.requests[0])
    assert skills_in(stub.requests[0])[0][1].endswith("Step.\n")
    assert (project / "skills/ship-it/SKILL.md").exists()


@pytest.mark.anyio
async def test_the_list_has_findings_and_uses_and_turns_a_skill_off(project, stub):
    async with opened(project, "--trust", stub=stub) as tui:
        await tui.type("/tidy now\n")
        await tui.idle()
        await tui.type("/skills\ntidy")
        await tui.shows("1 finding · used 1×")
        await tui.shows("The body names `scripts/tidy.sh`")
        await tui.press("ctrl+t", "down", "enter")
        await tui.shows("user only")
        await tui.press("escape")
        await tui.type("hello\n")
        await tui.until(lambda: len(stub.requests) == 2)
        await tui.type("/skills\nroot")
        await tui.press("ctrl+g")
        await tui.shows("root-cause is bundled")
    assert ["- tidy:" in text_in(request) for request in stub.requests] == [True, False]


@pytest.mark.anyio
async def test_a_switch_holds_at_once_on_every_route_and_only_for_that_skill(project, tidy, tmp_path, capsys):
    before = tidy.read_bytes()
    async with running(project) as agent:
        await agent.call(wire.SKILL_SWITCH, name="tidy", switch="user_only")
        agent.replies(calls("use_skill", skill_name="tidy"))
        await agent.send("go")
        assert (skills_in(agent.request), "the user must select it" in texts_in(agent.request)[-1]) == ([], True)
        await agent.send(SkillItem("tidy"))
        await agent.call(wire.SKILL_PIN, name="tidy", pinned=True)
        await agent.call(wire.SKILL_SWITCH, name="tidy", switch="off")
        assert (await agent.call(wire.THREAD_RELOAD)).lines == ("skill tidy turned off",)
        await agent.compact("tidy")
        agent.replies(calls("use_skill", skill_name="tidy"))
        await agent.send("go on")
        assert "turned off" in texts_in(agent.request)[-1]
        await agent.send("/tidy")
        assert "turned off" in agent.of(ev.InputFailed)[0].message
        assert "[off] Sort" in runner(capsys)("catalog", "--dir", project).out
        write_skill(tmp_path / "other/skills", "tidy")
        assert "[off]" not in runner(capsys)("catalog", "--dir", tmp_path / "other").out
        await agent.call(wire.SKILL_SWITCH, name="tidy", switch="on")
    assert ("[off]" not in runner(capsys)("catalog", "--dir", project).out, tidy.read_bytes()) == (True, before)


def test_the_first_format_of_switches_is_read(project, capsys):
    shutil.copytree(Path(__file__).parents[1] / "formats/skill-switches-1", state_folder())
    skills = {each["name"]: each for each in runner(capsys)("catalog", "--json", "--dir", project).json["skills"]}
    assert (skills["root-cause"]["available"], skills["review-changes"]["disableModelInvocation"]) == (False, True)


@pytest.mark.anyio
async def test_uses_are_counted_across_sessions_but_not_again_in_a_fork_or_a_reload(project):
    async with running(project) as earlier:
        earlier.replies(calls("use_skill", skill_name="tidy"))
        await earlier.send('"type":"skill_activated"')
    async with running(project) as agent:
        await agent.send(SkillItem("tidy"), "long " * 9000)
        await agent.compact("tidy")
        await agent.send("go on")
        await agent.client.call(wire.THREAD_FORK, wire.Fork(options=agent.options, ref=agent.ref))
        assert (await agent.call(wire.SKILL_SURVEY)).uses == {"tidy": Uses(by_user=1, by_model=1)}


@pytest.mark.anyio
async def test_one_row_offers_a_reload_when_a_root_has_changed(project, stub):
    async with opened(project, stub=stub, size=(120, 40)) as tui:
        write_skill(project / "skills", "fresh")
        await tui.type("/")
        await tui.shows("Skills have changed on disk: fresh added. /reload")
        await tui.press("ctrl+u")
        await tui.type("hello\n")
        await tui.idle()
        await tui.type("/reload\n")
        await tui.shows("Reloaded: skill fresh added")
        assert tui.text.count("changed on disk") == 1
        write_skill(project / "skills", "tidy", "Only its body is new.", description="Sort imports into groups.")
        shutil.rmtree(project / "skills/fresh")
        await tui.type("hello\n")
        await tui.shows("Skills have changed on disk: fresh removed. /reload")


@pytest.mark.anyio
async def test_the_model_is_told_of_a_name_that_is_only_on_disk_unless_it_is_hidden(project):
    async with running(project) as agent:
        write_skill(project / "skills", "fresh")
        write_skill(project / "skills", "secret", extra="disable-model-invocation: true\n")
        agent.replies(calls("use_skill", skill_name="fresh"), calls("use_skill", skill_name="secret"))
        await agent.send("go")
        assert ["/reload" in each.result.text for each in agent.of(ev.ToolFinished)] == [True, False]
        assert skills_in(agent.request) == []


@pytest.fixture
def sshd(tmp_path, monkeypatch):
    with Sshd(tmp_path / "sshd") as sshd:
        monkeypatch.setenv("PATH", f"{sshd.bin}:{os.environ['PATH']}")
        yield sshd


def test_the_hosts_skills_are_edited_here_and_its_plugins_installed_there(sshd, stub, project, home):
    remote = write_skill(sshd.home / "skills", "remote-only", "From the host.\n")
    market = write_marketplace(sshd.home / "shop", {"name": "pkg", "source": "./pkg"})
    write_plugin(market / "pkg", skills=["tidy"])
    editor = write(project / "edit.sh", 'sed -i s/About/Edited/ "$1"')
    with in_terminal(project, "--host", "box", stub=stub, EDITOR=f"sh {editor}") as terminal:
        terminal.play(("/skills\r", "Ctrl+G edit"), ("remote\x07", "Edited"))
        write(editor, f'echo mine >> "$1"; echo theirs >> {remote}')
        terminal.play(
            ("\x07", "changed by something else"),
            ("\x03/plugin marketplace add shop\r", "pkg@shop"),
            ("\r", "y install"),
            ("y", "pkg:tidy added"),
            ("use /tidy\t\r", "pkg:tidy delivered whole"),
        )
        terminal.send("/quit\r")
        terminal.process.wait(20)
    assert remote.read_text().endswith("host.\ntheirs\n")
    assert [path.read_text()[-5:] for path in home.rglob("SKILL.md")] == ["mine\n"]
