"""`outside_sandbox`, git's writes, and what holds in `auto` whatever the sandbox does."""

import os

import pytest

from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from tests.features.confinement.conftest import Confined
from tests.features.rewind.work import commit_all, git
from tests.support.agent import running
from tests.support.files import write

pytestmark = pytest.mark.anyio

COMMIT = "git add -A && git commit -m \"$(cat <<'EOF'\nFix it\n\nBecause.\nEOF\n)\" && git log --oneline | head -1"


async def test_any_syntax_runs_unasked_but_deny_and_ask_rules_hold(auto, config):
    write(config / "launch.toml", '[rules]\ndeny = ["Bash(sudo *)"]\nask = ["Bash(make *)"]\n')
    await auto.restart()
    assert "2" in await auto.run('x=$(expr 1 + 1); eval "echo $x"')
    assert "Denied by" in await auto.run("sudo true")
    assert "each time" in (await auto.asks("make")).reason


async def test_a_result_blames_the_sandbox_also_on_exit_0_but_not_for_what_a_search_found(auto, project):
    write(project / "log", "Read-only file system")
    assert "outside_sandbox" in await auto.run("touch ~/new; true")
    assert "outside_sandbox" not in await auto.run("grep system log")


async def test_an_allow_rule_lets_nothing_out(auto, home):
    await auto.restart(allow=("Bash",))
    await auto.run("touch ~/new")
    assert not (home / "new").exists()
    assert (await auto.asks("touch ~/new", outside_sandbox=True)).title == "Run outside the sandbox?"


async def test_leaving_is_one_question_whose_always_is_a_rule_of_its_own_kind(auto, home):
    approval = await auto.asks("touch ~/new", outside_sandbox=True, reason="it is in your home")
    assert "it is in your home" in approval.reason
    assert approval.rules == ("Outside(touch ~/new)",)
    with pytest.raises(Problem, match="not about this kind"):
        await auto.agent.answer(ApprovalAnswer("session", rules=("Bash(touch *)",)))
    await auto.agent.answer(ApprovalAnswer("session", rules=approval.rules, always=True))
    (home / "new").unlink()
    await auto.run("touch ~/new")
    assert not (home / "new").exists()
    await auto.run("touch ~/new", outside_sandbox=True)
    assert (home / "new").exists()


async def test_a_command_that_was_let_out_for_the_session_is_the_only_one(auto):
    await auto.asks("touch ~/new", outside_sandbox=True)
    await auto.agent.answer(ApprovalAnswer("session"))
    await auto.run("touch ~/new", outside_sandbox=True)
    assert await auto.asks("touch ~/other", outside_sandbox=True)


async def test_the_outside_setting_covers_every_part_and_needs_a_review_in_a_project(auto, project, home, config):
    write(config / "launch.toml", '[rules]\noutside = ["Bash(touch *)"]\n')
    write(project / ".evener/launch.toml", '[rules]\noutside = ["Bash(mkdir *)"]\n')
    await auto.restart(trust=True)
    await auto.run("touch ~/new | tail -1", outside_sandbox=True)
    assert (home / "new").exists()
    assert (await auto.asks("touch ~/new && mkdir ~/b", outside_sandbox=True)).rules == ("Outside(mkdir ~/b)",)


async def test_a_sandbox_that_the_user_chose_is_never_left(repository, home):
    async with running(repository, permissions="auto", sandbox="workspace-write") as agent:
        await Confined(agent).asks("touch ~/new", outside_sandbox=True)
        await agent.answer(ApprovalAnswer("once"))
    assert not (home / "new").exists()


async def test_a_switch_of_mode_does_not_change_where_a_waiting_command_runs(auto, project, home):
    await auto.asks("git add -A; touch ~/new")
    await auto.agent.call(wire.MODE_SET, mode="ask")
    await auto.agent.answer(ApprovalAnswer("once"))
    assert not (home / "new").exists()


async def test_a_commit_is_one_question_with_a_narrow_always(auto, project):
    await auto.run("echo two >> a.py; git status; git branch -a; git stash list; git diff")
    approval = await auto.asks(COMMIT)
    assert approval.rules == ("Bash(git add *)", "Bash(git commit *)")
    await auto.agent.answer(ApprovalAnswer("session", rules=approval.rules, always=True))
    await auto.run("echo three >> a.py")
    await auto.run(COMMIT)
    assert git(project, "log", "--format=%s") == b"Fix it\nFix it\nall\n"


async def test_a_git_write_stays_confined_and_cannot_change_hooks_or_configuration(auto, project, home):
    await auto.asks("git tag v1; touch ~/new .git/hooks/pre-commit; git config core.pager x")
    await auto.agent.answer(ApprovalAnswer("once"))
    assert git(project, "tag") == b"v1\n"
    assert not (home / "new").exists()
    assert not (project / ".git/hooks/pre-commit").exists()
    assert "closes git's configuration" in auto.told


async def test_git_behind_a_script_is_told_why_it_fails_and_a_scratch_repository_needs_no_question(auto):
    assert "names git plainly" in await auto.run("echo two >> a.py; sh -c 'git add -A'")
    assert "first" in await auto.run("cd /tmp && git init -q && git commit --allow-empty -m first")


async def test_git_that_trips_over_a_denied_file_is_told_a_way_round_that_works(repository):
    write(repository / ".env", "A=1\n")
    commit_all(repository)
    async with running(repository, permissions="auto", allow=("Bash(git *)",), deny=("Read(.env)",)) as agent:
        auto = Confined(agent)
        await auto.run("echo two >> a.py")
        for command in ("git diff", "git add -A"):
            assert "may have closed .env" in await auto.run(command)
        assert "+two" in await auto.run("git diff -- . ':!.env'")
        await auto.run("git add -A -- . ':!.env' && git commit -m second")
    assert git(repository, "show", "--format=", "--name-only") == b"a.py\n"


async def test_a_linked_worktree_writes_its_repository_only_for_a_git_write(repository, tmp_path):
    git(repository, "worktree", "add", "-q", str(tree := tmp_path / "tree"))
    async with running(tree, permissions="auto", allow=("Bash(git commit *)",)) as agent:
        auto = Confined(agent)
        await auto.run(f"echo two >> a.py; rm -rf {repository}/.git/refs .git")
        await auto.run("git commit -am second")
    assert git(tree, "log", "--format=%s") == b"second\nall\n"


@pytest.mark.parametrize("options", [{"sandbox": "workspace-write"}, {"permissions": "auto", "allow": ("Bash",)}])
async def test_everyday_git_meets_nothing_of_the_sandboxs_own(repository, options):
    write(repository / "a.py", "edited\n")
    write(repository / "new.py", "new\n")
    async with running(repository, **options) as agent:
        work = Confined(agent)
        assert "Exit code" not in await work.run("git stash -u && git stash pop")
        assert (work.read("a.py"), work.read("new.py")) == ("edited\n", "new\n")
        assert await work.run("git clean -fd") == "Removing new.py"
    assert sorted(os.listdir(repository)) == [".git", ".gitignore", "a.py"]


@pytest.mark.parametrize("options", [{"sandbox": "workspace-write"}, {"permissions": "auto", "allow": ("Bash",)}])
async def test_the_model_is_told_what_the_sandbox_kept_git_from_writing(project, options):
    write(project / ".claude/commands/ship.md", "earlier")
    commit_all(project)
    git(project, "branch", "earlier")
    write(project / ".claude/commands/ship.md", "later")
    git(project, "commit", "-qam", "later")
    async with running(project, **options) as agent:
        said = await Confined(agent).run("git switch -q earlier 2>/dev/null")
    assert "The sandbox kept git from writing .claude/commands/ship.md" in said


async def test_git_can_delete_refs_in_a_linked_worktree_and_leaves_the_checkouts_own_files(repository, tmp_path):
    git(repository, "worktree", "add", "-q", str(tree := tmp_path / "tree"))
    write(repository / "a.py", "two\n")
    git(repository, "commit", "-qam", "second")
    git(repository, "branch", "spare")
    git(repository, "pack-refs", "--all")
    async with running(tree, permissions="auto", allow=("Bash",)) as agent:
        auto = Confined(agent)
        assert "packed-refs" not in await auto.run("git cherry-pick spare && git branch -D spare")
        assert "cherry-pick" not in await auto.run("git status")
        names = ("HEAD", "index", "config", "hooks/x", "info/exclude", "worktrees/x")
        attempts = "; ".join(f"touch {repository}/.git/{name}" for name in names)
        assert (await auto.run(f"git add -A; {attempts}")).count("Read-only file system") == len(names)
    assert not git(repository, "branch", "--list", "spare")
