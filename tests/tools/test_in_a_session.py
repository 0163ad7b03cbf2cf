import pytest

from evener_tui.config.folders import config_folder
from evener_tui.protocol import events as ev
from evener_tui.protocol.items import FileItem
from tests.support.agent import calls, running, text_in
from tests.support.files import needs, write

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("item", "content"),
    [(FileItem("a"), "new"), (FileItem("a", lines=(1, 1)), "one\ntwo\n"), (FileItem("a", content="x"), "one\ntwo\n")],
)
async def test_a_file_that_was_attached_whole_needs_no_reading(project, item, content):
    path = write(project / "a", "one\ntwo\n")
    async with running(project) as agent:
        agent.replies(calls("write_file", file_path="a", content="new"))
        await agent.send("rewrite", item)
    assert path.read_text() == content


async def test_an_attached_file_that_changed_since_is_kept(project):
    path = write(project / "a", "one\n")
    async with running(project) as agent:
        await agent.send("look", FileItem("a"))
        path.write_text("mine\n")
        agent.replies(calls("write_file", file_path="a", content="new"))
        await agent.send("rewrite")
    assert path.read_text() == "mine\n"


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
