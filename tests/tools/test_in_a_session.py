import pytest

from evener_tui.config.folders import config_folder
from evener_tui.protocol import events as ev
from tests.support.agent import calls, running, text_in
from tests.support.files import needs, write

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("sandbox", ["off", "workspace-write", "restricted"])
async def test_the_users_own_skills_folders_are_free_to_read_unless_restricted(project, home, sandbox):
    if sandbox != "off":
        needs("bwrap")
    write(config_folder() / "launch.toml", 'skills_dirs = ["~/mine", "more"]')
    roots = (home / ".agents/skills", home / "mine", config_folder() / "more", home / "flag")
    paths = [write(root / "look/notes.md", "beside the skill") for root in roots]
    async with running(project, permissions="ask", sandbox=sandbox, skills_dirs=(str(home / "flag"),)) as agent:
        agent.replies(*(calls("read_file", file_path=str(path)) for path in paths))
        await agent.send("go")
        assert not agent.of(ev.ApprovalRequested)
        assert text_in(agent.request).count("beside the skill") == (0 if sandbox == "restricted" else 4)


@pytest.mark.parametrize("way", ["a project's setting", "a link in a skill", "a link in the project"])
async def test_no_other_folder_becomes_free_to_read(project, home, way):
    path = write(home / "private/notes.md", "private")
    if way == "a project's setting":
        write(project / ".evener/launch.toml", 'skills_dirs = ["~/private"]')
    else:
        link = home / ".agents/skills/look" if way == "a link in a skill" else project / "mine"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path.parent)
        path = link / path.name
    async with running(project, permissions="ask", trust=True, skills_dirs=("mine",)) as agent:
        agent.replies(calls("read_file", file_path=str(path)))
        await agent.send("go")
        assert agent.status.question.approval.title == "Read outside the project?"


@pytest.mark.parametrize("name", [".mcp.json", ".claude/settings.json"])
async def test_accept_edits_still_asks_about_other_agents_settings(project, name):
    async with running(project, permissions="accept-edits") as agent:
        agent.replies(calls("write_file", file_path=name, content="{}"))
        await agent.send("go")
        assert agent.status.question.approval.title == f"Create {name}, a protected path?"
