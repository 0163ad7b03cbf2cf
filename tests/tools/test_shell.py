"""Where a command runs, how it is stopped, and what it does with nobody at a terminal."""

import asyncio
import subprocess

import pytest

from tests.support.files import needs, write

pytestmark = pytest.mark.anyio


@pytest.fixture
def repository(project):
    needs("git")
    script = (
        "git init -q -b main; git config user.name test; git config user.email test@example.com; "
        "for n in 1 2 3; do echo $n > a; git add a; git commit -qm $n; done"
    )
    subprocess.run(["sh", "-ec", script], cwd=project, check=True)
    return project


async def test_workdir_is_where_it_runs_and_what_is_asked_about(agent, workspace, project):
    (project / "a b").mkdir()
    assert (await agent("shell", command="pwd", workdir=str(project))).text == str(project)
    workspace.permissions = "ask"
    assert (await agent("shell", command="touch made; pwd", workdir="a b")).text == f"{project}/a b"
    assert agent.asked[-1].body == "cd './a b' && touch made; pwd"

    missing = await agent("shell", command="true; touch elsewhere", workdir="missing")
    assert (missing.is_error, "missing: No such file" in missing.text) == (True, True)
    assert not (project / "elsewhere").exists()


@pytest.mark.parametrize("sandbox", ["off", "workspace-write"])
async def test_a_commit_that_is_stopped_in_its_hook_leaves_no_lock(agent, workspace, repository, sandbox):
    needs("bwrap")
    workspace.sandbox = sandbox
    write(repository / ".git/hooks/pre-commit", "#!/bin/sh\ntouch began; sleep 60")
    (repository / ".git/hooks/pre-commit").chmod(0o755)
    write(repository / "a", "4")
    task = asyncio.create_task(agent("shell", command="git commit -am two"))
    while not (task.done() or (repository / "began").exists()):
        await asyncio.sleep(0.01)
    assert (repository / ".git/index.lock").exists()
    task.cancel()
    await asyncio.wait([task])
    assert not (repository / ".git/index.lock").exists()


async def test_an_interactive_rebase_fails_with_a_way_round_that_works(agent, repository):
    result = await agent("shell", command="git rebase -i HEAD~2")
    assert (result.is_error, "Successfully" in result.text) == (True, False)
    way_round = "GIT_SEQUENCE_EDITOR=\"sed -i '2s/pick/fixup/'\""
    assert way_round in result.text
    result = await agent("shell", command=f"{way_round} git rebase -qi HEAD~2 && git log --format=%s")
    assert result.text.endswith("2\n1")


async def test_a_prepared_message_is_accepted_and_said_not_to_be_edited(agent, repository):
    result = await agent("shell", command="git commit --amend")
    assert (result.is_error, "message is not edited" in result.text) == (False, True)


@pytest.mark.parametrize(
    ("command", "way_round"),
    [
        ("git add -p", "git apply --cached"),
        ("git status && git stash -p", "git apply --cached"),
        ("vim a", "file tools"),
        ("git commit --allow-empty", "-m or -F"),
        ("git config --edit", "NAME VALUE"),
        ('sh -c "$EDITOR a"', "There is no editor"),
        ("read -r name </dev/tty", "There is no terminal"),
    ],
)
async def test_what_needs_a_person_fails_at_once(agent, repository, command, way_round):
    result = await agent("shell", command=command)
    assert (result.is_error, way_round in result.text) == (True, True)


@pytest.mark.parametrize("command", ["echo y | git add -p", "git log -p -1", "git stash list -p"])
async def test_what_only_looks_like_that_runs(agent, repository, command):
    assert not (await agent("shell", command=command)).is_error
