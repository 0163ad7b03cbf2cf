import os
import subprocess

import pytest

from evener_tui.tools import grep
from tests.support.files import write

pytestmark = pytest.mark.anyio


def git(folder, *words):
    subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True)


def rows(result):
    return [line for line in result.text.split("\n") if not line.startswith("[")]


@pytest.fixture
def tree(project):
    write(project / ".gitignore", "*.log\nbuild/\n")
    for name in ("a.py", "src/b.py", "src/[id]/c.ts", "src/d.log", "build/e.py", ".ci/run"):
        write(project / name, "needle\n")
    return project


@pytest.mark.parametrize(
    ("pattern", "path", "found"),
    [
        ("*.py", ".", ["a.py", "src/b.py"]),
        ("**/*.py", "", ["a.py", "src/b.py"]),
        ("./*.py", ".", ["a.py"]),
        ("src/*", ".", ["src/b.py"]),
        ("*", "src", ["src/[id]/c.ts", "src/b.py"]),
        ("src/**/*.{py,ts}", ".", ["src/[id]/c.ts", "src/b.py"]),
        ("src/[id]/*", ".", ["src/[id]/c.ts"]),
        ("[ab].p?", ".", ["a.py", "src/b.py"]),
        ("run", ".", [".ci/run"]),
        ("*.py", "build", ["build/e.py"]),
        ("*.rs", ".", []),
    ],
)
async def test_glob_patterns(agent, tree, pattern, path, found):
    assert rows(await agent("glob", pattern=pattern, path=path)) == found


async def test_a_repository_is_searched_with_its_inner_ones_but_not_its_git_folder(agent, tree):
    git(tree, "init")
    git(tree, "add", "a.py")
    git(tree / "src/[id]", "init")
    write(tree / ".git/info/exclude", ".ci\n")
    write(tree / ".git/note", "needle\n")
    result = await agent("grep", pattern="needle")
    assert result.text == "a.py\n1:needle\n\nsrc/[id]/c.ts\n1:needle\n\nsrc/b.py\n1:needle"
    assert result.brief == "3 matches"
    agent.workspace.cwd = tree / "src"
    assert rows(await agent("grep", pattern="needle", glob="*.{py,log}")) == ["b.py", "1:needle"]


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("!*.py", [".ci/run", "src/[id]/c.ts"]),
        ("!*.{py,ts}", [".ci/run"]),
        ("!src", [".ci/run", "a.py"]),
        ("!src/", [".ci/run", "a.py"]),
        ("*.py !src/**", ["a.py"]),
        ("src/** !*.py", ["src/[id]/c.ts"]),
        ("{*.py,!b.py}", ["a.py"]),
        ("*.ts,*.py", ["a.py", "src/[id]/c.ts", "src/b.py"]),
    ],
)
async def test_a_glob_may_exclude(agent, tree, pattern, found):
    assert rows(await agent("grep", pattern="needle", glob=pattern, files_only=True)) == found
    assert [name for name in rows(await agent("glob", pattern=pattern)) if name != ".gitignore"] == found


@pytest.mark.parametrize("kind", ["plain", "sha256", "split index", "sparse", "worktree", "inner"])
async def test_a_tracked_file_is_searched_though_an_ignore_pattern_matches_it(agent, project, kind):
    top = {"inner": project / "lib", "worktree": project.parent / "main"}.get(kind, project)
    write(top / ".gitignore", "*.json\n")
    for name in ("package.json", "gone.json", "src/tracked.json", "far/away"):
        write(top / name, "needle\n" if "json" in name else "")
    git(top, "init", *(["--object-format=sha256"] if kind == "sha256" else []))
    git(top, "add", "-f", ".")
    git(top, "commit", "-m", "all")
    if kind == "split index":
        git(top, "update-index", "--split-index")
    elif kind == "sparse":
        git(top, "sparse-checkout", "set", "--sparse-index", "src")
    elif kind == "worktree":
        git(top, "worktree", "add", project)
        top = project
    write(top / "src/other.json", "needle\n")
    (top / "gone.json").unlink()
    lead = "lib/" if kind == "inner" else ""
    found = await agent("grep", pattern="needle", files_only=True)
    assert found.text == f"{lead}package.json\n{lead}src/tracked.json"
    assert (await agent("glob", pattern="*.json")).text == found.text


async def test_nothing_of_the_repository_runs(agent, tree, tmp_path, monkeypatch):
    trap = write(tree / "bin/git", f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    trap.chmod(0o755)
    git(tree, "init")
    git(tree, "add", "a.py")
    for setting in ("core.fsmonitor", "core.pager"):
        git(tree, "config", setting, str(trap))
    monkeypatch.setenv("PATH", f"{trap.parent}:bin:{os.environ['PATH']}")
    agent.workspace.sandbox = "workspace-write"
    assert rows(await agent("grep", pattern="needle", glob="a.py")) == ["a.py", "1:needle"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("pattern", "lines"),
    [
        (r"^\w+$", [1, 3]),
        ("(?i)TWO", [3]),
        (r"one\s+two", []),
        ("^$", [2]),
        ("--help", [4]),
        (r"\Atwo(?!\s)", [3]),
        ("", [1, 2, 3, 4]),
    ],
)
async def test_grep_matches_within_lines(agent, project, pattern, lines):
    write(project / "-a", "\ufeffone\r\n\r\ntwo\r\n--help\r\n")
    result = await agent("grep", pattern=pattern, path="-a")
    assert [int(row.split(":")[0]) for row in rows(result)[1:]] == lines


async def test_grep_counts_lines_through_a_big_file_and_shortens_long_ones(agent, project):
    write(project / "a", "filler line\n" * 200_000 + "x" * 5000 + "needle" + "x" * 5000)
    _, row = rows(await agent("grep", pattern="needle"))
    assert row.startswith("200001:x")
    assert "needle" in row
    assert row.endswith("[part of a line of 10,006 characters]")


async def test_odd_files_neither_hang_nor_break_a_search(agent, project):
    os.mkfifo(project / "pipe")
    (project / "to-pipe").symlink_to("pipe")
    (project / "loop").symlink_to(".")
    write(project / "blob", b"needle\0")
    write(project / os.fsdecode(b"caf\xe9"), b"needle \xe9\n")
    assert (await agent("grep", pattern="needle")).text == (
        "caf\\xe9\n1:needle \ufffd\n[Skipped: 1 file (behind a link), 1 file (binary), 1 file (unreadable).]"
    )
    assert "not a regular file" in (await agent("grep", pattern="x", path="pipe")).text


async def test_results_over_the_limit_say_what_is_left_out(agent, project):
    for number in range(200):
        write(project / f"file-{number:03}", "needle\n")
    agent.output_limit = 800
    listed, found = await agent("glob", pattern="*"), await agent("grep", pattern="needle")
    assert max(len(listed.text), len(found.text)) <= 800
    assert f"{200 - len(rows(listed))} more files left out" in listed.text
    assert f"left out, from file-{found.text.count('needle'):03} on" in found.text
    assert (listed.brief, found.brief) == ("200 files", "200 matches")


async def test_a_runaway_pattern_is_stopped(agent, project, monkeypatch):
    monkeypatch.setattr(grep, "MATCH_SECONDS", 0.05)
    write(project / "a", "a" * 60 + "!")
    result = await agent("grep", pattern="^(a|aa)+$")
    assert result.is_error
    assert "took too long" in result.text


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("grep", {"pattern": "f("}, "not a regular expression"),
        ("grep", {"pattern": "(?a)(?u)x"}, "not a regular expression"),
        ("grep", {"pattern": "(x{999}){999}"}, "smaller counts"),
        ("grep", {"pattern": "x", "path": "scr"}, "does not exist"),
        ("glob", {"pattern": "*", "path": "a.py"}, "not a folder"),
        ("glob", {"pattern": "{a,b}" * 30}, "Use fewer"),
        ("glob", {"pattern": "~a\0/*"}, "NUL"),
    ],
)
async def test_a_bad_search_is_explained(agent, tree, tool, arguments, said):
    result = await agent(tool, **arguments)
    assert result.is_error
    assert said in result.text
