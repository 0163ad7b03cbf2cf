import os

import pytest

from evener_tui.config.folders import config_folder, plugin_store, user_skills_folder
from tests.support.files import write

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def _asking(workspace):
    workspace.permissions = "ask"


@pytest.fixture
def outside(tmp_path):
    return write(tmp_path / "outside" / "notes", "private words\n")


@pytest.mark.parametrize(
    ("mode", "path", "asks"),
    [
        ("ask", "src/a", True),
        ("accept-edits", "src/a", False),
        ("accept-edits", ".github/a", False),
        ("accept-edits", "../project-two/a", True),
        ("accept-edits", ".git/hooks/a", True),
        ("accept-edits", "src/.evener/a", True),
        ("accept-edits", ".Arcturn/a", True),
        ("accept-edits", "way-out/a", True),
        ("accept-edits", "settings/launch.toml", True),
        ("allow-all", "../a", False),
        ("allow-all", ".git/a", False),
    ],
)
async def test_which_writes_ask(agent, project, outside, mode, path, asks):
    (project / "way-out").symlink_to(outside.parent)
    (project / ".evener").symlink_to("settings")
    agent.workspace.permissions = mode
    await agent("write_file", file_path=path, content="x\n")
    assert bool(agent.asked) == asks
    assert (project / path).read_text() == "x\n"


async def test_a_denied_call_has_no_effect(agent, project):
    agent.answer = "deny"
    assert (await agent("write_file", file_path="new/a", content="x\n")).is_error
    assert (await agent("shell", command="touch b\ntouch c")).is_error
    assert os.listdir(project) == []
    assert [(approval.kind, approval.body) for approval in agent.asked] == [
        ("diff", "--- /dev/null\n+++ b/new/a\n@@ -0,0 +1 @@\n+x\n"),
        ("command", "touch b\ntouch c"),
    ]


async def test_a_grant_for_edits_covers_only_ordinary_project_files(agent):
    agent.answer = "session"
    for path in ("a", "b", ".git/config", ".git/config", ".git/other", "../c"):
        await agent("write_file", file_path=path, content=f"{len(agent.asked)}\n")
    assert [approval.title for approval in agent.asked[:3]] == [
        "Create a?",
        "Create .git/config, a protected path?",
        "Create .git/other, a protected path?",
    ]
    assert agent.asked[3].title.endswith("/c, outside the project?")


async def test_a_grant_for_a_command_covers_no_other(agent):
    agent.workspace.permissions, agent.answer = "accept-edits", "session"
    commands = ["echo a", "echo a; echo b", "echo a\necho b", "echo a $(echo b)", "echo a > b"]
    for command in commands * 2:
        await agent("shell", command=command)
    assert [approval.body for approval in agent.asked] == commands


async def test_reading_is_free_in_the_usual_places(agent, project, tmp_path):
    agent.workspace.readable_roots = (tmp_path / "root",)
    for folder in (project, user_skills_folder(), plugin_store(), tmp_path / "root"):
        assert (await agent("read_file", file_path=str(write(folder / "a", "x")))).text == "1\tx"
    assert not agent.asked
    await agent("read_file", file_path=str(write(config_folder() / "providers.toml", "")))
    assert agent.asked


async def test_nothing_of_an_outside_file_is_told_without_leave(agent, project, outside):
    (project / "link").symlink_to(outside)
    agent.answer = "deny"
    results = [
        await agent("read_file", file_path="link"),
        await agent("read_file", file_path="../outside/absent"),
        await agent("grep", pattern="private", path="../outside"),
        await agent("glob", pattern="../outside/*"),
        await agent("glob", pattern=f"{outside.parent}/*"),
        await agent("edit_file", file_path="link", old_string="private word s", new_string="x"),
        await agent("write_file", file_path="link", content="private words\n"),
    ]
    assert {result.text for result in results} == {"The user denied this."}
    assert agent.asked[0].body == str(outside)
    found = (await agent("grep", pattern="private")).text
    assert "words" not in found
    assert "1 file (behind a link)" in found


async def test_a_folder_can_be_allowed_for_the_session(agent, outside, tmp_path):
    agent.answer = "session"
    await agent("read_file", file_path=str(outside))
    await agent("read_file", file_path=str(write(outside.parent / "deep/b", "x")))
    await agent("grep", pattern="x", path=str(outside.parent))
    assert len(agent.asked) == 1
    await agent("read_file", file_path=str(write(tmp_path / "outside-too/b", "x")))
    await agent("write_file", file_path=str(outside), content="x")
    assert len(agent.asked) == 3


@pytest.mark.parametrize("exists", [True, False])
async def test_a_file_that_changed_while_the_user_decided_is_kept(agent, project, exists):
    if exists:
        write(project / "a", "old")
        await agent("read_file", file_path="a")
    agent.meanwhile = lambda: write(project / "a", "the user's")
    assert "nothing was written" in (await agent("write_file", file_path="a", content="new")).text
    assert (project / "a").read_text() == "the user's"


async def test_a_link_made_while_the_user_decided_is_not_followed(agent, project, outside):
    agent.meanwhile = lambda: (project / "src").symlink_to(outside.parent)
    assert (await agent("write_file", file_path="src/a", content="x")).is_error
    assert os.listdir(outside.parent) == ["notes"]
