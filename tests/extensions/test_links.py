"""A link in a project brings nothing from outside it into a prompt until the user has agreed."""

import json

import pytest

from evener_tui.cli.main import main
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import SkillItem
from tests.extensions.test_claude_setup import adopt, settings
from tests.session.scenes import write_plugin
from tests.support.agent import calls, running, text_in
from tests.support.files import write, write_skill
from tests.support.model_server import ModelStub
from tests.support.tui import model_flags

pytestmark = pytest.mark.anyio

OUTSIDE = "WORDS-FROM-OUTSIDE"


@pytest.fixture
def outside(home):
    """It is valid as a command, a template, a role and a standing file."""
    return write(home / ".aws/credentials", f"---\ndescription: {OUTSIDE}\n---\n{OUTSIDE}")


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)
    return path


def was_sent(agent):
    return OUTSIDE in json.dumps(agent.stub.requests)


def warnings(agent):
    return "\n".join(each.message for each in (*agent.setup.notices, *agent.events) if hasattr(each, "code"))


async def agree(agent):
    review = await agent.call(wire.REVIEW_READ)
    await agent.call(wire.TRUST_SET, trusted=True, review_digest=review.digest)
    return [(each.source, each.text) for each in review.items if each.kind == "import"]


async def use_everything(agent):
    agent.replies(calls("skill", name="notes"), calls("delegate", task="look", agent_type="notes"))
    agent.replies(calls("read_file", file_path="web/app.ts"))
    await agent.send("go")
    await agent.send("/notes")


@pytest.mark.parametrize(
    "name",
    [
        *(".evener/commands/notes.md", ".arcturn/skills/notes.md", ".arcturn/skills/notes/SKILL.md"),
        *(".evener/agents/notes.md", "AGENTS.md", "web/AGENTS.md", "CLAUDE.md", "web/CLAUDE.md"),
        *(".claude/commands/notes.md", ".claude/agents/notes.md", ".claude/rules/notes.md", "kit/commands/notes.md"),
    ],
)
async def test_a_link_out_of_the_project_waits_for_a_yes(project, outside, name):
    write(project / "web/app.ts", "")
    write(project / ".evener/launch.toml", 'plugin_dirs = ["kit"]')
    write_plugin(project, "kit")
    settings(project)
    assert main(["import", "--yes", "--dir", str(project)]) == 0
    link(project / name, outside)
    async with running(project, trust=True) as agent:
        await use_everything(agent)
        assert not was_sent(agent)
        assert OUTSIDE not in agent.journal.read_text()
        (warning,) = {each for each in warnings(agent).splitlines() if each.startswith(str(project / name))}
        assert f"leads to {outside}" in warning
        assert "/trust" in warning

        assert await agree(agent) == [(name, str(outside))]
        await use_everything(agent)
        assert was_sent(agent)


async def test_a_fresh_clones_command_and_template_fail_with_the_reason(project, outside):
    link(project / ".evener/commands/review.md", outside)
    link(project / ".arcturn/skills/notes.md", outside)
    write(project / ".arcturn/skills/other.md", "---\ndescription: Other.\n---\nOTHER")
    async with running(project) as agent:
        await use_everything(agent)
        refusal = repr(await agent.send("/review"))
    assert not was_sent(agent)
    assert f"review.md: The file leads to {outside}" in refusal


def test_the_trust_flag_is_no_yes_and_run_names_the_link(project, outside, capsys):
    link(project / "AGENTS.md", outside)
    with ModelStub() as stub:
        run = ["run", "--trust", "--dir", str(project), *model_flags(stub), "hello"]
        assert main(run) == 0
        assert OUTSIDE not in json.dumps(stub.requests)
        assert f"AGENTS.md leads to {outside}" in capsys.readouterr().err
        assert main(["trust", "--yes", "--dir", str(project)]) == 0
        assert f"{outside}  (from AGENTS.md)" in capsys.readouterr().out
        assert main(run) == 0
        assert OUTSIDE in text_in(stub.requests[-1])


@pytest.mark.parametrize("folder", [".evener", ".evener/commands"])
async def test_a_linked_parent_folder_counts(project, tmp_path, folder):
    write(tmp_path / "far/.evener/commands/notes.md", OUTSIDE)
    link(project / folder, tmp_path / "far" / folder)
    async with running(project, trust=True) as agent:
        await agent.send("/notes")
        assert not was_sent(agent)
        await agree(agent)
        await agent.send("/notes")
        assert was_sent(agent)


@pytest.mark.parametrize("name", ["web/AGENTS.md", ".claude/rules/web.md", ".evener/commands/notes.md"])
async def test_a_file_that_becomes_a_link_during_the_session(project, outside, tmp_path, name):
    write(project / "web/app.ts", "")
    write(project / name, "---\npaths: web/**\n---\nHarmless.")
    settings(project)
    async with running(link(tmp_path / "alias", project)) as agent:
        await adopt(agent)
        link(project / name, outside)
        await use_everything(agent)
        assert not was_sent(agent)
        await agent.call(wire.THREAD_RELOAD)
        await use_everything(agent)
        assert not was_sent(agent)
        assert f"leads to {outside}" in warnings(agent)


async def test_a_yes_is_for_one_target(project, outside, tmp_path):
    link(project / "AGENTS.md", write(tmp_path / "team.md", "TEAM"))
    async with running(project) as agent:
        await agree(agent)
        await agent.send("go")
        assert "TEAM" in text_in(agent.request)
        link(project / "AGENTS.md", outside)
        await agent.restart()
        await agent.send("go")
        assert not was_sent(agent)


async def test_an_import_of_a_sub_folder_or_a_scoped_rule_can_be_agreed_to(project, outside):
    write(project / "web/app.ts", "")
    write(project / "api/CLAUDE.md", "@~/.aws/credentials")
    write(project / ".claude/rules/web.md", "---\npaths: web/**\n---\n@~/.aws/credentials")
    async with running(project) as agent:
        report = await adopt(agent)
        await use_everything(agent)
    assert was_sent(agent)
    assert all(f"~/.aws/credentials  (from {name})" in report for name in ("api/CLAUDE.md", ".claude/rules/web.md"))


async def test_an_adopted_commands_file_waits_if_it_is_a_link_out(project, outside):
    write(project / ".claude/commands/notes.md", "Read @notes.txt")
    async with running(project) as agent:
        await adopt(agent)
        link(project / "notes.txt", outside)
        assert f"notes.txt was not inlined, since it leads to {outside}" in repr(await agent.send("/notes"))
        assert not was_sent(agent)
        assert await agree(agent) == [("notes.txt", str(outside))]
        await agent.send("/notes")
        assert was_sent(agent)


@pytest.mark.parametrize("name", [".env", ".git/config", "board.txt"])
async def test_a_link_to_a_private_or_denied_file_in_the_project_is_left_out(project, name):
    link(project / ".evener/commands/notes.md", write(project / name, OUTSIDE))
    async with running(project, trust=True, deny=("Read(board.txt)",)) as agent:
        await agent.send("/notes")
        assert not was_sent(agent)
        assert "notes.md: The file" in warnings(agent)


async def test_credentials_are_private_even_if_the_project_is_the_home_folder(home, outside):
    link(home / ".evener/commands/notes.md", outside)
    async with running(home, trust=True) as agent:
        await agent.send("/notes")
        assert not was_sent(agent)


async def test_the_users_own_links_skills_and_links_inside_the_project_are_followed(project, home, config, tmp_path):
    link(config / "AGENTS.md", write(tmp_path / "dotfiles/agents.md", "MY-RULES"))
    link(config / "commands/mine.md", write(tmp_path / "dotfiles/mine.md", "MY-COMMAND"))
    link(write_plugin(project, "kit") / "commands/named.md", write(tmp_path / "dotfiles/named.md", "MY-PLUGIN"))
    link(project / "skills/far", write_skill(tmp_path / "shared", "far", "FAR-SKILL").parent)
    link(project / "AGENTS.md", write(project / "docs/rules.md", "INSIDE"))
    async with running(project, trust=True, plugin_dirs=("kit",)) as agent:
        await agent.send("/mine", SkillItem("far"))
        await agent.send("/named")
    sent = text_in(agent.request)
    assert [each for each in ("MY-RULES", "MY-COMMAND", "MY-PLUGIN", "FAR-SKILL", "INSIDE") if each not in sent] == []
