"""Commands that show a closed file without naming it."""

import subprocess

import pytest

from tests.extensions.authoring import commit, git
from tests.rules.judging import outcome, verdict
from tests.support.agent import calls, running, text_in
from tests.support.files import needs, write

DENY = ["Read(board.txt)"]


def each(*commands):
    return pytest.mark.parametrize("command", commands)


@pytest.fixture
def repository(project):
    """`board.txt` is in the first two commits and in the stash, and is changed. The last commit is without it."""
    for text in ("first", "second"):
        write(project / "docs/board.txt", f"note: closed {text}\n")
        write(project / "open.txt", f"note: open {text}\n")
        commit(project)
    write(project / "src/a.py", "note = 'open'\n")
    commit(project)
    write(project / "docs/board.txt", "note: closed stashed\n")
    git(project, "stash")
    write(project / "docs/board.txt", "note: closed changed\n")
    write(project / "open.txt", "note: open changed\n")
    return project


def printed(project, command):
    done = subprocess.run(
        ["bash", "-c", command], cwd=project, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    return done.stdout


@pytest.mark.anyio
@each("git diff", "git show HEAD~1", "git grep note", "grep -r note .")
async def test_an_allow_rule_does_not_open_a_denied_file(repository, command):
    allow = ("ReadOnlyCommands", "Bash(grep *)", "Bash(git *)")
    async with running(repository, permissions="ask", allow=allow, deny=tuple(DENY)) as agent:
        agent.replies(calls("shell", command=command), calls("shell", command="git diff open.txt"))
        await agent.send("go")
    text = text_in(agent.request)
    assert "note: closed" not in text
    assert "Denied by the deny rule Read(board.txt)" in text
    assert "+note: open changed" in text


@each(
    *("git diff", "git diff HEAD~2 HEAD", "git diff -- docs", "git diff '*.txt'", "git diff --stat -p"),
    *(
        "git -C src diff",
        "cd src && git --no-pager diff",
        "git -c color.ui=never diff",
        "git diff --inter-hunk-context=1",
    ),
    *("git show HEAD~1", "git show --stat -U1 HEAD~1", "git show stash", "git stash show -p", "git stash list -p"),
    *("git log -p", "git log -2 -p --graph --oneline", "git log -L1,1:docs/board.txt", "git whatchanged -p"),
    *("cd src && git show HEAD:docs/board.txt", "cd src && git cat-file -p :0:docs/board.txt", "git blame docs/b*"),
    *("git show $(git rev-parse HEAD:docs/board.txt)", "git diff HEAD~2:docs HEAD:docs", "git status -vv"),
    *("git grep note", "git grep note HEAD~1", "git grep -e note -- '*.txt'", "git grep --no-index note"),
    *("git add -A && git diff --cached", "git commit -qam x; git show", "git archive HEAD", "git diff-files -p"),
    *("git format-patch --stdout -2", "sh -c 'git diff'", "echo $(git diff)", "git diff --no-index src docs"),
    *("grep -r note", "grep -Rn note docs", "egrep -r note .", "grep -r --include='*.txt' note .", "diff -rN src docs"),
    *("grep -d recurse note .", "grep -r -A 3 src -e note .", "timeout 5 grep -r note *", "cd docs && grep -r note"),
    *("find . -name '*.txt' -exec cat {} +", "find docs -type f | xargs grep note", "git ls-files | xargs cat"),
)
def test_what_would_show_a_denied_file_is_refused_and_under_an_ask_rule_it_asks(repository, command):
    assert outcome(repository, command, "allow-all", deny=DENY) == "refused"
    assert outcome(repository, command, "allow-all", ask=DENY) == "asks"
    assert "note: closed" in printed(repository, command)


@each("git show {}", "git cat-file -p {}", "git show --stat {}", "git cat-file blob {}")
def test_a_hash_does_not_open_a_denied_file(repository, command):
    command = command.format(git(repository, "rev-parse", "HEAD:docs/board.txt"))
    assert outcome(repository, command, "allow-all", deny=DENY) == "refused"
    assert "note: closed" in printed(repository, command)


@each(
    *("git diff open.txt", "git diff --stat", "git diff --name-only", "git diff --cached", "git diff -- . ':!docs'"),
    *(
        "git show",
        "git show --stat HEAD~1",
        "git show HEAD:open.txt",
        "git cat-file -p HEAD:open.txt",
        "git status -sb",
    ),
    *("git log", "git log --stat", "git log -1 -p", "git log -p -- src", "git log --graph -p src", "git stash show"),
    *("git grep note src", "git grep note HEAD -- open.txt", "git blame open.txt", "git -C src diff ."),
    *("grep -r note src", "grep -r --include='*.py' note .", "grep -r --exclude-dir=docs --exclude-dir=.git note ."),
    *("grep -r --exclude=board.txt note docs", "grep note open.txt", "ls -R", "find . -name '*.txt'"),
)
def test_what_shows_no_denied_file_runs_unasked(repository, command):
    assert outcome(repository, command, allow=["ReadOnlyCommands"], deny=DENY) == "runs"
    assert "note: closed" not in printed(repository, command)


@each(
    *("git commit -qam x && git show --stat", "git stash -u", "git add -u", "git log --source --oneline"),
    *("find . -name '*.py' -exec grep note {} +", "find . -name '*.txt' | xargs wc -l"),
)
def test_other_work_beside_a_denied_file_is_not_refused(repository, command):
    assert outcome(repository, command, "allow-all", deny=DENY) == "runs"
    assert "note: closed" not in printed(repository, command)


def test_a_denied_file_that_git_never_held_stops_no_query(repository):
    write(repository / ".env", "closed")
    write(repository / ".gitignore", ".env")
    for command in ("git diff", "git log -p --all", "git grep note", "git add -A && git diff --cached"):
        assert outcome(repository, command, "allow-all", deny=["Read(.env)"]) == "runs"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        *((each, "runs") for each in ("rg x", "rg -t py x", "rg -uu -g '*.py' x", "ls | rg -uu x", "rg -uu --files")),
        *((each, "refused") for each in ("rg -uu x", "rg --no-ignore x", "rg -g '*.js' x", "rg x out", "ag x")),
    ],
)
def test_ripgrep_is_judged_by_the_files_that_it_reads(repository, command, expected):
    write(repository / ".env", "closed")
    write(repository / "out/build/a.js", "closed")
    write(repository / ".gitignore", ".env\nout/")
    assert outcome(repository, command, "allow-all", deny=["Read(.env)", "Read(build/**)"]) == expected


def test_a_repository_inside_the_project_is_judged_likewise(project):
    write(project / "lib/board.txt", "closed")
    commit(project / "lib")
    outcomes = [outcome(project, f"git -C lib {name}", "allow-all", deny=DENY) for name in ("show", "diff")]
    assert outcomes == ["refused", "runs"]


def test_checking_a_query_runs_nothing_that_the_repository_names(repository, tmp_path):
    program = write(tmp_path / "program", f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    write(repository / ".gitattributes", "* filter=mine diff=mine")
    write(repository / "src/a.py", "note = 'OPEN'\n")
    for name in ("core.fsmonitor", "filter.mine.clean", "diff.mine.textconv", "diff.mine.command", "diff.external"):
        git(repository, "config", name, str(program))
    git(repository, "config", "filter.mine.required", "true")
    for command in ("git diff src", "git log -p -S note src", "git grep note src"):
        assert verdict(repository, command, deny=DENY).approvals
    assert not (tmp_path / "ran").exists()


@pytest.mark.anyio
async def test_in_the_sandbox_a_search_runs_without_the_file_but_history_stays_closed(repository):
    needs("bwrap")
    async with running(repository, sandbox="workspace-write", deny=tuple(DENY)) as agent:
        agent.replies(calls("shell", command="grep -r note ."), calls("shell", command="git show HEAD~1"))
        await agent.send("go")
    assert "note: open changed" in text_in(agent.request)
    assert "note: closed" not in text_in(agent.request)
