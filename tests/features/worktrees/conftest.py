import os
from pathlib import Path

import pytest

from evener_tui.cli.main import main
from evener_tui.features.worktrees.creating import create
from tests.features.rewind.work import commit_all
from tests.support.files import write

LINES = "".join(f"line {number}\n" for number in range(1, 21))


def edit(path, number, text):
    path.write_bytes(path.read_bytes().replace(b"line %d" % number, text.encode(), 1))


def files_in(folder):
    """Each file's bytes and whether it is executable, each link's target, and each folder."""
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [each for each in folders if each != ".git"]
        for path in (Path(parent, name) for name in (*folders, *names) if name != ".git"):
            if path.is_symlink() or path.is_dir():
                what = os.readlink(path) if path.is_symlink() else "folder"
            else:
                what = (path.read_bytes(), bool(path.stat().st_mode & 0o100))
            found[str(path.relative_to(folder))] = what
    return found


@pytest.fixture
def checkout(project):
    for name in ("a.txt", "b.txt", "lib/c.txt"):
        write(project / name, f"{name}\n{LINES}")
    write(project / "logo.bin", b"\0\1\2")
    write(project / ".gitignore", ".env\n*.log\nbuild/\nlocal/\n")
    commit_all(project)
    return project


@pytest.fixture
def task(checkout):
    return create(checkout, "fix")[0]


@pytest.fixture
def worktree(checkout, capsys, monkeypatch):
    """Runs `evener-tui worktree` in the checkout. Gives the exit code, and all that it printed."""
    monkeypatch.chdir(checkout)

    def run(*words):
        code, printed = main(["worktree", *words]), capsys.readouterr()
        return code, printed.out + printed.err

    return run
