"""`kill -9` at random moments loses no file and no commit. PYTEST_WORKTREE_SEEDS sets how many rounds there are."""

import multiprocessing
import os
import random
import signal
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from evener_tui.config.worktrees import WorktreePlace
from evener_tui.features.worktrees import applying, creating, removing
from evener_tui.problem import Problem
from tests.features.rewind.work import commit_all, git
from tests.features.worktrees.conftest import LINES, edit, files_in
from tests.support.files import write
from tests.support.program import is_running

SEEDS = range(int(os.environ.get("PYTEST_WORKTREE_SEEDS", "1")))
FILES = [f"many/{number // 10}/{number}.txt" for number in range(40)]


def _in_child(act, variables, ready):
    os.environ.clear()
    os.environ.update(variables)
    ready.set()
    act()


def descendants(pid):
    found = []
    with suppress(OSError):
        for child in map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()):
            found += [child, *descendants(child)]
    return found


def seconds_of(act):
    began = time.monotonic()
    act()
    return time.monotonic() - began


def killed(act, seconds, chance, checkout):
    """Kills `act` within `seconds`, and half the time the git that it runs too."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    child = context.Process(target=_in_child, args=(act, dict(os.environ), ready := context.Event()))
    child.start()
    assert ready.wait(30)
    time.sleep(chance.uniform(0, seconds))
    with suppress(ProcessLookupError):
        os.kill(child.pid, signal.SIGSTOP)
    gits = descendants(child.pid)
    child.kill()
    for pid in gits if chance.random() < 0.5 else ():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    child.join()
    assert child.exitcode in (0, -signal.SIGKILL)
    while any(map(is_running, gits)):
        time.sleep(0.005)
    for lock in (*checkout.glob(".git/refs/**/*.lock"), *checkout.glob(".git/packed-refs.*")):
        lock.unlink()  # as git's own message asks


def assert_each_is_old_or_new(now, old, new):
    now = {path: what for path, what in now.items() if not path.endswith(".evener-restoring")}
    assert [path for path in {*now, *old, *new} if now.get(path) not in (old.get(path), new.get(path))] == []
    assert "moved.txt" in now or "b.txt" in now


@pytest.mark.parametrize("seed", SEEDS)
def test_kills_in_creating_applying_undoing_and_removing_lose_nothing(checkout, tmp_path, seed):
    chance, task = random.Random(seed), WorktreePlace.planned(checkout, "fix").root
    for name in FILES:
        write(checkout / name, f"{name}\n{LINES}")
    write(checkout / ".worktreeinclude", ".env")
    commit_all(checkout)
    write(checkout / ".env", "A=1")
    fresh = files_in(checkout)
    for name in ("b.txt", *FILES[::3]):
        edit(checkout / name, 20, "mine")
    old, index = files_in(checkout), (checkout / ".git/index").read_bytes()
    create = partial(creating.create, checkout, "fix")
    apply, undo = (partial(applying.apply, checkout, "fix", undo=each) for each in (False, True))

    killed(create, seconds_of(partial(creating.create, checkout, "timed")), chance, checkout)
    if not task.exists():
        create()
    assert (files_in(task), git(task, "status", "--porcelain")) == (fresh, b"")

    edit(task / "a.txt", 2, "committed")
    git(task, "commit", "-qam", "the task's commit")
    (task / "b.txt").rename(task / "moved.txt")
    for name in FILES:
        edit(task / name, 2, "task")
    write(task / "new/file", "new")
    write(task / "notes.log", "ignored")
    work, applying_takes = files_in(task), seconds_of(apply)
    new, undoing_takes = files_in(checkout), seconds_of(undo)
    for act, seconds in ((apply, applying_takes), (undo, undoing_takes)):
        killed(act, seconds, chance, checkout)
        assert_each_is_old_or_new(files_in(checkout), old, new)
        if chance.random() < 0.5:
            while removing.listing(checkout).worktrees[0].can_undo:
                undo()
            assert files_in(checkout) == old
        apply()
        assert files_in(checkout) == new
    undo()
    assert (files_in(checkout), files_in(task)) == (old, work)

    remove = partial(removing.remove, checkout, "fix", discard=True)
    removing_takes = seconds_of(partial(removing.remove, checkout, "timed", discard=True)) + applying_takes / 2
    killed(remove, removing_takes, chance, checkout)
    assert not task.exists() or files_in(task) == work
    with suppress(Problem):  # it may be gone
        remove()
    assert (removing.listing(checkout).worktrees, task.exists()) == ((), False)
    git(checkout, "fsck", "--no-dangling")
    saved = git(checkout, "for-each-ref", "--format=%(refname)", "refs/evener/discarded").decode().split()
    found = []
    for number, ref in enumerate(saved):
        assert b"the task's commit" in git(checkout, "log", ref)
        git(checkout, "worktree", "add", "-q", str(back := tmp_path / f"back-{number}"), ref)
        found.append(files_in(back) | {".env": fresh[".env"]})
    assert work in found
    assert (files_in(checkout), (checkout / ".git/index").read_bytes()) == (old, index)
