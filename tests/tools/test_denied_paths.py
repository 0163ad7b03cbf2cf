import pytest

from evener_tui.tools.files.access import unreadable_because
from tests.rules.judging import rules
from tests.support.files import needs, write

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def _denied(workspace, project):
    for name in (".env", "deep/server.pem", "vault/inner/key"):
        write(project / name, "hidden words\n")
    write(project / "open", "open words\n")
    (project / "link").symlink_to(".env")
    (project / "secrets").symlink_to("vault")
    workspace.rules = rules(deny=["Read(.env)", "Read(*.pem)", "Read(/secrets/**)", "Edit(/open)"])


@pytest.mark.parametrize("path", [".env", "link", "deep/../deep/server.pem", "secrets/inner/key", "vault/inner/key"])
async def test_it_is_closed_to_every_file_tool_and_to_attachments(agent, path):
    for result in (
        await agent("read_file", file_path=path),
        await agent("grep", pattern="words", path=path),
        await agent("edit_file", file_path=path, old_string="hidden word s", new_string="x"),
        await agent("write_file", file_path=path, content="x"),
    ):
        assert result.text.startswith("Denied by the deny rule Read(")
    assert "launch.toml" in unreadable_because(agent.workspace, path)
    assert not unreadable_because(agent.workspace, "open")


async def test_searches_leave_it_out_and_say_so(agent):
    found, listed = (await agent("grep", pattern="words")).text, (await agent("glob", pattern="*")).text
    assert found.startswith("open\n1:open words\n[Paths are left out by the deny rule")
    assert "hidden" not in found
    assert listed.splitlines()[:-1] == ["link", "open"]
    assert (await agent("read_file", file_path=".")).text.splitlines()[:-1] == ["deep/", "link", "open"]


async def test_an_allow_rule_needs_both_a_link_and_its_target(agent, project, tmp_path):
    agent.workspace.permissions, agent.workspace.rules = "ask", rules(allow=["Edit(src/**)"])
    await agent("write_file", file_path="src/a", content="x")
    assert not agent.asked
    (project / "src/out").symlink_to(tmp_path)
    (project / "in").symlink_to("src")
    for path in ("src/out/a", "in/b"):
        await agent("write_file", file_path=path, content="x")
    assert len(agent.asked) == 2


async def test_the_sandbox_closes_it_to_a_program_that_opens_it_by_itself(agent, project):
    needs("bwrap")
    write(project / "script", "cat .env deep/* vault/inner/key open; echo changed > open; echo new > other")
    agent.workspace.sandbox = "workspace-write"
    text = (await agent("shell", command="sh script")).text
    assert ("open words" in text, "hidden words" in text) == (True, False)
    assert [(project / name).read_text() for name in ("open", "other")] == ["open words\n", "new\n"]
