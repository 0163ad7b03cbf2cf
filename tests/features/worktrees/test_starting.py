import codecs
import json
import shutil
from pathlib import Path

import pytest

from evener_tui.cli.main import main
from evener_tui.config.folders import state_folder
from evener_tui.config.worktrees import WorktreePlace
from evener_tui.extensions.environment.review import project_review, trust_project
from evener_tui.features.worktrees.creating import create
from evener_tui.features.worktrees.removing import listing, remove
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import SkillItem
from evener_tui.protocol.reports import ApprovalAnswer
from evener_tui.rules.saved_rules import change_saved_rules
from tests.features.confinement.conftest import Confined
from tests.features.rewind.work import commit_all, git
from tests.features.worktrees.conftest import files_in
from tests.support.agent import calls, running, skills_in, text_in
from tests.support.files import needs, write, write_skill
from tests.support.hooks import run_headless, write_hooks

pytestmark = pytest.mark.anyio


def folder_of(checkout):
    return WorktreePlace.planned(checkout, "fix").root


def trust(checkout):
    trust_project(checkout, review_digest=project_review(checkout).digest)


def test_run_works_in_the_worktree_says_what_stays_and_returns_there(checkout, capsys):
    write(checkout / "draft.txt", "mine")
    write(checkout / ".agents/skills/added/SKILL.md", "---\nname: added\ndescription: It comes along.\n---\nGo.\n")
    before, flags = files_in(checkout), ("--permissions", "accept-edits")
    reply = calls("write_file", file_path="new.txt", content="x")
    code, requests = run_headless(checkout / "lib", reply, "--worktree", "fix", *flags)
    task = folder_of(checkout)
    assert (code, files_in(checkout), (task / "lib/new.txt").read_text()) == (0, before, "x")
    assert git(task, "branch", "--show-current") == b"evener/fix\n"
    assert "stays behind in the checkout: draft.txt." in capsys.readouterr().err
    assert "worktree of your own" in text_in(requests[0])
    for number, how in enumerate([("--continue",), ("--continue", "-w", "fix")]):
        run_headless(checkout / "lib", calls("write_file", file_path=str(number), content="x"), *how, *flags)
        assert (task / f"lib/{number}").exists()
    capsys.readouterr()
    main(["sessions", "--json"])
    (session,) = json.loads(capsys.readouterr().out)
    assert main(["rewind", session["id"], "--yes"]) == 0
    assert not (task / "lib/1").exists()
    task.rename(aside := task.with_name("aside"))
    assert main(["run", "--resume", session["id"], "go"]) == 1
    assert "worktree fix has been removed or deleted" in capsys.readouterr().err
    aside.rename(task)
    assert main(["sessions", "delete", session["id"], "--yes"]) == 0
    assert (task / "lib/new.txt").exists()


@pytest.mark.parametrize(
    "name", ["", "a b", "../up", "-x", "a.lock", ".hidden", "a~b", "x" * 300, "\x1b[2J", "a\udce9"]
)
def test_a_name_that_is_no_branch_is_refused(checkout, name):
    with pytest.raises(Problem, match="cannot name a git branch"):
        create(checkout, name)


def test_no_repository_no_commit_and_a_taken_name_are_each_named(project):
    def refusal(name):
        with pytest.raises(Problem) as caught:
            create(project, name)
        return str(caught.value)

    assert "not in a git repository" in refusal("fix")
    git(project, "init", "-q")
    assert "no commit yet" in refusal("fix")
    git(project, "commit", "-q", "--allow-empty", "-m", "first")
    git(project, "branch", "evener/theirs")
    create(project, "fix")
    assert "exists already" in refusal("fix")
    assert "taken by the branch evener/fix" in refusal("fix/more")
    assert "taken by the branch evener/theirs" in refusal("theirs")


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
    ],
)
def test_included_files_are_those_named_and_ignored_and_no_link_leads_out(checkout, tmp_path, saved):
    write(checkout / ".worktreeinclude", saved(".env\n# mine\nlocal/\ndraft.txt\n"))
    for name in (".env", "local/é.json", "draft.txt", "other.log"):
        write(checkout / name, name).chmod(0o600)
    (checkout / "local/inside").symlink_to("../.env")
    (checkout / "local/outside").symlink_to(write(tmp_path / "outside/secret", "x").parent)
    (checkout / "local/back").symlink_to(checkout / "a.txt")
    task, notices = create(checkout, "fix")
    assert set(files_in(task)) - set(files_in(checkout)) == set()
    left_out = {".worktreeinclude", "draft.txt", "other.log", "local/outside", "local/back"}
    assert set(files_in(checkout)) - set(files_in(task)) == left_out
    assert (task / ".env").stat().st_mode & 0o777 == 0o600
    assert "local/back and local/outside" in notices[-1].message


async def test_only_an_empty_worktree_that_no_session_can_return_to_goes_unasked(checkout):
    async with running(checkout, worktree="fix"):
        with pytest.raises(Problem, match="session is open"):
            remove(checkout, "fix", discard=True)
    assert not folder_of(checkout).exists()
    async with running(checkout, worktree="fix"):
        write(folder_of(checkout) / "by-hand", "x")
    async with running(checkout, worktree="used") as agent:
        await agent.send("a question")
    assert [row.name for row in listing(checkout).worktrees] == ["fix", "used"]


async def test_what_is_not_committed_configures_it_and_what_it_writes_does_not(checkout):
    notes = write(write_skill(checkout / "skills", "tidy", "Be tidy.\n").with_name("notes.md"), "the skill's notes")
    write(checkout / "AGENTS.md", "the user's instructions")
    write(checkout / "lib/AGENTS.md", "about the library")
    write(checkout / ".evener/commands/ship.md", "Ship it.")
    rules = '[rules]\nallow = ["Edit(/lib/**)", "ReadOnlyCommands"]\ndeny = ["Read(/b.txt)"]\n'
    write(checkout / ".evener/launch.toml", rules)
    change_saved_rules(checkout, add=["Bash(touch made)"])
    trust(checkout)
    async with running(checkout, worktree="fix", permissions="ask") as agent:
        work, task = Confined(agent), folder_of(checkout)
        await agent.send("go", SkillItem("tidy"))
        assert skills_in(agent.request) == [("tidy", "Be tidy.\n")]
        assert "ship" in [each.name for each in agent.setup.diagnostics.commands]
        await work.turn(calls("read_file", file_path=str(notes)), calls("write_file", file_path="lib/new", content="x"))
        await work.run("touch made")
        assert "lib/new" in await work.run("git status --short")
        await work.turn(calls("grep", pattern="line 20"))
        assert "lib/c.txt" in work.told
        for said in ("the user's instructions", "the skill's notes", "about the library"):
            assert said in text_in(agent.request)
        for folder in (task, checkout):
            await work.turn(calls("read_file", file_path=str(folder / "b.txt")))
            assert "Denied by" in work.told
        write(task / "AGENTS.md", "the task's instructions")
        write_skill(task / "skills", "planted")
        await agent.call(wire.THREAD_RELOAD)
        agent.replies(calls("write_file", file_path=str(checkout / "lib/new"), content="x"))
        await agent.send("go")
        assert agent.status.question
        assert "task's instructions" not in text_in(agent.request)
        assert "planted" not in text_in(agent.request)


async def test_a_hook_runs_its_reviewed_script_in_the_worktree_or_else_in_the_checkout(checkout, tmp_path):
    write(checkout / "committed.sh", f"pwd >> {tmp_path}/committed")
    commit_all(checkout)
    write(checkout / "private.sh", f"pwd >> {tmp_path}/private")
    write_hooks(checkout / ".evener/hooks.json", UserPromptSubmit="sh committed.sh", Stop="sh private.sh")
    trust(checkout)
    async with running(checkout, worktree="fix") as agent:
        await agent.send("go")
        assert "hooks_in_checkout" in [each.code for each in agent.setup.notices]
        for name in ("committed.sh", "private.sh"):
            write(folder_of(checkout) / name, f"touch {tmp_path}/planted")
        await agent.send("again")
    assert (tmp_path / "committed").read_text().split() == [str(folder_of(checkout))]
    assert (tmp_path / "private").read_text().split() == [str(checkout)] * 2
    assert not (tmp_path / "planted").exists()


@pytest.mark.parametrize("in_home", [False, True])
async def test_auto_works_in_it_and_reaches_neither_the_checkout_nor_our_own_files(checkout, home, in_home):
    needs("bwrap")
    if in_home:
        checkout = Path(shutil.move(checkout, home / "project"))
    write(checkout / "skills/tidy/run.sh", "echo from the skill")
    other, before = create(checkout, "other")[0], files_in(checkout)
    async with running(checkout, worktree="fix", permissions="auto") as agent:
        auto, task = Confined(agent), folder_of(checkout)
        assert " M a.txt" in await auto.run("echo more >> a.txt; git status --short; git log --oneline; git diff")
        assert "from the skill" in await auto.run(f"sh {checkout}/skills/tidy/run.sh")
        await auto.turn(calls("write_file", file_path="new.txt", content="x"))
        closed = [checkout / name for name in ("a.txt", "skills/tidy/run.sh", ".git/config", ".git/hooks/x")]
        closed += [other / "a.txt", task / ".git", task.parent / "x", state_folder() / "trust.json"]
        assert await auto.writable("b.txt", *map(str, closed)) == ["b.txt"]
        await auto.asks("git add -A && git commit -qm second")
        await agent.answer(ApprovalAnswer("allow"))
        assert git(checkout, "log", "--format=%s", "evener/fix") == b"second\nall\n"
        agent.replies(calls("write_file", file_path=str(checkout / "x"), content="x"))
        await agent.send("go")
        assert agent.status.question
    assert files_in(checkout) == before


async def test_a_wide_allow_rule_does_not_open_the_state_folder_around_it(checkout):
    async with running(checkout, worktree="fix", permissions="ask", allow=("Edit(~/**)",)) as agent:
        agent.replies(calls("write_file", file_path=str(state_folder() / "rules.json"), content="{}"))
        await agent.send("go")
        assert agent.status.question


async def test_the_secrets_that_stayed_in_the_checkout_are_hidden(checkout):
    write(checkout / ".env", "SHOP_TOKEN=tok_9f8e7d6c5b4a39281706\n")
    async with running(checkout, worktree="fix", permissions="allow-all") as agent:
        assert await Confined(agent).run(f"grep -rh SHOP_TOKEN {checkout}") == "SHOP_TOKEN=[secret hidden: SHOP_TOKEN]"


async def test_a_rule_for_the_stash_does_not_let_a_task_take_the_users(checkout):
    write(checkout / "a.txt", "mine")
    git(checkout, "stash")
    async with running(checkout, worktree="fix", permissions="ask", allow=("Bash(git stash *)",)) as agent:
        assert "stash@{0}" in await Confined(agent).run("git stash list")
        assert "worktrees share" in (await Confined(agent).asks("git stash; git stash pop")).reason


def test_a_skill_that_is_added_there_goes_where_its_sessions_look(checkout, task, tmp_path):
    write_skill(tmp_path / "source", "tidy", "Be tidy.\n")
    assert main(["skill", "add", str(tmp_path / "source/tidy"), "--yes", "--dir", str(task)]) == 0
    code, requests = run_headless(task, "done", "--skill", "tidy")
    assert (code, skills_in(requests[0])) == (0, [("tidy", "Be tidy.\n")])
    assert (checkout / ".evener/skills.lock").exists()
