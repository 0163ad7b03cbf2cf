"""A session in the home folder, where the credentials are in the project."""

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol.items import FileItem
from evener_tui.protocol.reports import ApprovalAnswer
from tests.extensions.authoring import commit
from tests.rules.judging import outcome
from tests.support.agent import calls, running, text_in
from tests.support.files import write

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def _files(home):
    for name in (".ssh/id_ed25519", ".aws/credentials", ".aws/config", ".netrc", ".config/gh/hosts.yml"):
        write(home / name, "some closed words\n")
    write(home / "todo.txt", "some open words\n")
    write(home / "notes/list", "some open words\n")
    (home / "notes/key").symlink_to("../.ssh/id_ed25519")


@pytest.mark.parametrize(
    "call",
    [
        calls("read_file", file_path=".ssh/id_ed25519"),
        calls("read_file", file_path="~/.aws/credentials"),
        calls("read_file", file_path="notes/key"),
        calls("grep", pattern="words", path=".config/gh"),
        calls("edit_file", file_path=".netrc", old_string="some closed word s", new_string="x"),
        calls("write_file", file_path=".ssh/authorized_keys", content="x"),
        calls("shell", command="cat .netrc"),
        calls("shell", command="grep -r words ."),
    ],
    ids=lambda call: str(call.calls[0]),
)
async def test_reading_credentials_asks_in_the_home_folder(home, call):
    async with running(home, permissions="accept-edits", allow=("ReadOnlyCommands", "Read")) as agent:
        agent.replies(calls("read_file", file_path="todo.txt"), call)
        await agent.send("go")
        assert "open words" in text_in(agent.request)
        await agent.answer(ApprovalAnswer("deny"))
    assert "closed words" not in text_in(agent.request)


async def test_a_search_leaves_them_out_and_says_so(home):
    async with running(home, permissions="ask") as agent:
        agent.replies(calls("grep", pattern="some \\w+ words"), calls("glob", pattern="*"))
        await agent.send("go")
    text = text_in(agent.request)
    assert "todo.txt\n1:some open words" in text
    assert text.count("Credentials are left out") == 2
    assert "closed words" not in text
    assert "id_ed25519" not in text


async def test_a_yes_for_the_session_covers_that_file_alone(home):
    async with running(home, permissions="ask") as agent:
        agent.replies(
            *(calls("read_file", file_path=each) for each in (".aws/config", ".aws/config", ".aws/credentials"))
        )
        await agent.send("go")
        assert agent.status.question.approval.title == "Read credentials?"
        await agent.answer(ApprovalAnswer("session"))
        assert agent.status.question.approval.body == str(home / ".aws/credentials")
    assert text_in(agent.request).count("closed words") == 2


async def test_an_attachment_goes_only_if_a_rule_names_it(home):
    async with running(home, permissions="ask", allow=("Read(~/**)", "Read(~/.aws/config)")) as agent:
        await agent.send("look", FileItem(".aws/credentials"))
        assert "guard on credentials" in agent.of(ev.InputFailed)[0].message
        assert not agent.requests()
        await agent.send("look", FileItem(".aws/config"))
    assert "closed words" in text_in(agent.request)


@pytest.mark.parametrize("command", ["cat ~/.netrc", "cat --show-all ~/.ssh/*", "grep -R words ~", "cat < ~/.netrc"])
def test_a_broad_rule_does_not_reach_them_from_a_project(project, command):
    assert outcome(project, command, allow=["Bash(cat *)", "Bash(grep *)", "Read(~/**)"]) == "asks"


@pytest.mark.parametrize(
    "command", ["ls -a", "cat todo.txt", "grep -r words notes", "grep -r --include='*.txt' x", "rg x"]
)
def test_other_commands_in_the_home_folder_run(home, command):
    assert outcome(home, command, allow=["ReadOnlyCommands"]) == "runs"


def test_git_does_not_show_them_from_a_repository_of_dotfiles(home):
    commit(home)
    outcomes = [outcome(home, each, allow=["ReadOnlyCommands"]) for each in ("git show", "git show -- todo.txt")]
    assert outcomes == ["asks", "runs"]
