"""Undo never deletes the only copy of what was there before the turn, and names all that does not go back."""

import gzip
import os

import pytest

from evener_tui.changes import coverage
from tests.features.rewind.work import commit_all, edit, git, numbered, put, shell, tree
from tests.support.agent import calls
from tests.support.files import write


def old(path, content="precious\n"):
    os.utime(write(path, content), (1e9, 1e9))
    return path


@pytest.fixture
def small_limits(monkeypatch):
    """A file of over 1,000 bytes, or an ignored folder of over three names, is too large."""
    monkeypatch.setattr(coverage, "FILE_LIMIT", 1000)
    monkeypatch.setattr(coverage, "IGNORED_NAMES", 3)


@pytest.mark.parametrize(
    "command",
    [
        "mv .env .env.bak",
        "echo TOKEN=x > .env",
        "gzip app.log",
        "mv ../report.txt .",
        "mv app.log ../elsewhere.log",
        "echo new > node_modules/lib/index.js",
        "git -C vendor/lib checkout .",
        "chmod -R 777 keys",
        "python3 -c \"import os; os.rename('.env', 'settings')\"",
    ],
)
def test_what_is_ignored_or_outside_comes_back(evener, project, command):
    write(project / ".gitignore", ".env\n*.log\nnode_modules/\nvendor/\n")
    for name in (".env", "app.log", "../report.txt", "node_modules/lib/index.js", "vendor/lib/a", "keys/a"):
        old(project / name, f"{name}\n")
    (project / "keys").chmod(0o700)
    commit_all(project / "vendor/lib")
    write(project / "vendor/lib/a", "uncommitted\n")
    commit_all(project)
    before = tree(project.parent)

    assert (evener.undo(shell(command)), tree(project.parent)) == (0, before)
    assert [evener("rewind", evener.session, "--redo", "--yes"), tree(project.parent) != before] == [0, True]


def test_a_file_tools_write_outside_the_project_comes_back(evener, project):
    settings = old(project.parent / "other/app.conf", "old")
    assert evener.undo(edit("../other/app.conf", "old", "new"), put("../other/new/file", "x")) == 0
    assert (settings.read_text(), list(tree(settings.parent))) == ("old", ["app.conf"])


def test_the_archive_of_a_file_over_the_limit_stays(evener, project):
    data = old(project / "data.csv", "1,2,3\n" * (3 << 20)).read_bytes()
    assert evener.undo(shell("gzip data.csv; echo new > other"), flags=["--all"]) == 1
    assert "data.csv.gz: it may be all that is left of data.csv" in evener.out
    assert gzip.decompress((project / "data.csv.gz").read_bytes()) == data


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize(
    ("commands", "stays"),
    [
        (["sh -c 'head -c 99 big > part'", "rm big"], "part"),
        (["gzip -k big", "mkdir safe; mv big.gz safe", "rm big"], "safe/big.gz"),
        (["tar czf data.tgz data", "sh -c 'rm -r data'"], "data.tgz"),
        (["sh -c 'mv data/deep/1 one'"], "one"),
        (["sh -c 'mv ../outside one'"], "one"),
        (['python3 -c \'import os, sys; os.rename(sys.argv[1], "one"); os.utime("one")\' ../outside'], "one"),
        (["gzip -c build/big > one; rm build/big"], "one"),
    ],
)
def test_what_may_come_from_something_unrecorded_stays(evener, project, commands, stays):
    write(project / ".gitignore", "data/\nbuild/\n")
    for name in ("big", "build/big"):
        old(project / name, "x" * 2000)
    for name in ("../outside", *(f"data/deep/{number}" for number in range(5))):
        old(project / name, name)

    assert evener.undo(*map(shell, commands), shell("echo x > unrelated"), flags=["--all"]) == 1
    assert f"\n{stays}: " in evener.out
    assert [(project / name).exists() for name in (stays, "unrelated")] == [True, False]


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("command", ["head -c 5000 /dev/zero > new", "mv big moved", "chmod +x big"])
def test_a_large_file_that_the_agent_made_moved_or_marked_goes_back(evener, project, command):
    old(project / "big", "x" * 2000)
    before = tree(project)
    assert (evener.undo(shell(command)), tree(project)) == (0, before)
    assert [evener("rewind", evener.session, "--redo", "--yes"), tree(project) != before] == [0, True]


def test_a_repository_that_was_moved_stays_whole(evener, project):
    write(project / "a", "a")
    commit_all(project)
    history = tree(project / ".git")
    assert evener.undo(shell("mv .git .git.old"), flags=["--all"]) == 1
    assert tree(project / ".git.old") == history


def test_the_lost_history_of_a_repository_inside_is_named(evener, project):
    write(project / "vendor/lib/a", "a")
    commit_all(project / "vendor/lib")
    assert evener.undo(shell("rm -rf vendor")) == 1
    assert ("vendor/lib/.git/: " in evener.out, (project / "vendor/lib/a").read_text()) == (True, "a")


@pytest.fixture
def edited(project):
    """A repository of two commits, with an edit of the user's in a.txt."""
    for content in ("first\n", numbered()):
        write(project / "a.txt", content)
        commit_all(project)
    return write(project / "a.txt", numbered() + "mine\n")


def test_an_edit_that_came_out_of_the_stash_stays(evener, project, edited):
    git(project, "stash")
    assert evener.undo(shell("git stash pop"), flags=["--all"]) == 1
    assert ("mine" in edited.read_text(), "a.txt: it may be all that is left of git's stash" in evener.out) == (
        True,
        True,
    )


def test_stashing_and_popping_in_one_turn_leaves_nothing_to_name(evener, project, edited):
    assert evener.undo(shell("git stash"), shell("sh -c 'touch b'"), shell("git stash pop")) == 0
    assert (list(tree(project)), "mine" in edited.read_text()) == (["a.txt"], True)


def test_the_uncommitted_work_that_a_reset_wiped_comes_back(evener, edited):
    assert evener.undo(shell("git reset --hard HEAD~1")) == 1
    assert (edited.read_text(), "The branch main keeps" in evener.out) == (numbered() + "mine\n", True)


def test_a_commit_is_named(evener, project, edited):
    assert evener.undo(edit("a.txt", "line 2\n", "agent\n"), shell('git commit -am "Tune the parser"')) == 1
    assert f"{git(project, 'rev-parse', 'HEAD')[:7].decode()} “Tune the parser”" in evener.out
    assert "agent" not in edited.read_text()


def test_what_was_staged_is_named_and_a_mere_status_is_not(evener, project, edited):
    assert evener.undo(shell("touch a.txt; git status --ahead-behind")) == 0
    assert evener.undo(shell("git add a.txt")) == 1
    assert "of a.txt stays so in git's index" in evener.out


@pytest.fixture
def submodule(project, tmp_path):
    write(tmp_path / "library/file", "library\n")
    commit_all(tmp_path / "library")
    commit_all(project)
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", "../library", "sub")
    commit_all(project)


@pytest.mark.usefixtures("submodule")
def test_none_of_a_submodules_move_goes_back(evener, project):
    session = evener.turn(shell("git mv sub moved"))
    after = tree(project)
    assert (evener("rewind", session, "--yes", "--all"), tree(project)) == (1, after)
    assert all(f"\n{name}: " in evener.out for name in (".gitmodules", "moved/file", "sub/file"))


@pytest.mark.usefixtures("submodule")
def test_a_deleted_submodule_comes_back_and_works(evener, project):
    assert evener.undo(shell("rm -rf sub")) == 0
    assert git(project, "status", "--porcelain") == git(project / "sub", "status", "--porcelain") == b""


def test_a_move_goes_back_whole_or_not_at_all(evener, project):
    for name in ("a", "deep/b", "empty", "deep/empty"):
        write(project / "src" / name, "" if "empty" in name else name)
    session = evener.turn(shell("mv src lib; touch unrelated"))
    write(project / "lib/a", "mine")
    moved = tree(project / "lib")
    assert evener("rewind", session, "--yes") == 1
    assert (tree(project / "lib"), [path.name for path in project.iterdir()]) == (moved, ["lib"])


def test_a_backup_stays_if_its_original_cannot_go_back(evener, project):
    write(project / "a", "first\n")
    session = evener.turn(shell("cp a a.bak; echo agent > a"))
    write(project / "a", "mine\n")
    assert (evener("rewind", session, "--yes"), (project / "a.bak").read_text()) == (1, "first\n")


def test_a_moved_file_stays_if_what_took_its_place_does(evener, project):
    write(project / "a", "precious\n")
    write(project / "b", "other\n")
    session = evener.turn(shell("echo more >> a"), shell("mv a b; echo new > a"))
    write(project / "a", "mine\n")
    assert evener("rewind", session, "--yes") == 1
    assert ((project / "a").read_text(), (project / "b").read_text()) == ("mine\n", "precious\nmore\n")


@pytest.mark.parametrize(("later", "holder"), [("echo more >> b", "b"), ("echo more >> b; mv b c", "c")])
def test_a_moved_file_stays_also_after_it_was_edited(evener, project, later, holder):
    write(project / "a", "precious\n")
    write(project / "b", "other\n")
    session = evener.turn(shell("mv a b; echo new > a"), *map(shell, later.split("; ")))
    write(project / "a", "mine\n")
    assert evener("rewind", session, "--yes") == 1
    assert ((project / "a").read_text(), (project / holder).read_text()) == ("mine\n", "precious\nmore\n")
    assert f"{holder}: it may be all that is left of a" in evener.out


def test_a_move_is_the_commands_although_a_job_names_one_of_its_files(evener, project):
    for name in "cd":
        write(project / "src" / name, name)
    before = tree(project)
    job = calls("shell", command="echo up; until false; do sleep 0.01; done; echo x >> src/d", background=True)
    evener.undo(job, shell("sh -c 'mv src lib'; sleep 0.1"), flags=["--all"])
    assert tree(project) == before
