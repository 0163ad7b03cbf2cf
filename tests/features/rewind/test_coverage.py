"""What is recorded in a large folder, and what is left out."""

import os
import time

import pytest

from evener_tui.changes import coverage
from evener_tui.changes.contents import stores_folder
from evener_tui.changes.coverage import too_much_to_copy
from tests.features.rewind.work import commit_all, git, put, shell, tree
from tests.support.agent import calls
from tests.support.files import write


def stored_bytes():
    return sum(path.stat().st_size for path in stores_folder().glob("*.sqlite"))


@pytest.mark.parametrize("folder", ["photos", "."])
def test_a_folder_of_photos_is_not_copied_and_the_notes_beside_them_are(evener, project, folder):
    (project / folder).mkdir(exist_ok=True)
    for number in range(600):
        with (project / folder / f"{number}.jpg").open("wb") as photo:
            photo.write(os.urandom(2000))
            photo.truncate(1 << 20)
    write(project / folder / "notes.txt", "mine")

    assert evener.undo(shell(f"sh -c 'rm {folder}/notes.txt {folder}/1.jpg'"), shell(f"rm {folder}/2.jpg")) == 1
    assert [(project / folder / name).exists() for name in ("notes.txt", "1.jpg", "2.jpg")] == [True, False, True]
    assert "1.jpg: what it held was too large to be recorded" in evener.out
    assert stored_bytes() < 600_000


def test_of_too_many_files_the_smallest_folder_that_is_enough_is_left_out(monkeypatch):
    monkeypatch.setattr(coverage, "COPY_FILES", 10)
    counts = {b"src/": 4, b"data/raw/": 20, b"data/labels/": 3, b"": 2}
    sizes = {b"%s%d" % (folder, number): 1 for folder, count in counts.items() for number in range(count)}
    assert {os.path.dirname(path) for path in too_much_to_copy(sizes)} == {b"data/raw"}
    assert too_much_to_copy({b"%d" % number: 1 for number in range(11)} | {b"src/a": 1}) == {
        b"%d" % n for n in range(11)
    }


def test_in_a_repository_too_large_to_copy_git_has_the_clean_files(evener, project, monkeypatch):
    monkeypatch.setattr(coverage, "COPY_FILES", 5)
    write(project / ".gitattributes", "windows text eol=crlf\n")
    for number in range(30):
        write(project / f"src/{number}", os.urandom(50_000))
    for name in ("windows", "edited", "hidden"):
        write(project / name, b"one\r\ntwo\r\n")
    time.sleep(0.02)  # git does not believe the times of a file that is as new as its index
    commit_all(project)
    git(project, "update-index", "--assume-unchanged", "hidden")
    for name in ("edited", "hidden"):
        write(project / name, b"ONE\r\nTWO\r\n")
    before = tree(project)

    session = evener.turn(shell("sh -c 'rm src/1 windows edited hidden; echo x >> src/2; touch src/3'"))
    assert stored_bytes() < 400_000
    assert (evener("rewind", session, "--yes"), tree(project)) == (0, before)
    assert "src/3" not in evener.out


def test_caches_and_build_output_are_not_listed_and_other_large_folders_are_one_line(evener, project, monkeypatch):
    monkeypatch.setattr(coverage, "IGNORED_NAMES", 3)
    write(project / ".gitignore", "build/\ndata/\nlogs/\n*.o\n")
    for name in (f"{folder}/deep/{number}" for folder in ("build", "data", "logs") for number in range(5)):
        write(project / name, "x")
    making = "mkdir __pycache__ env; touch __pycache__/a.pyc env/pyvenv.cfg build/out main.o data/deep/new source"

    assert evener.undo(shell(f"sh -c '{making}'")) == 0
    assert "Too large to watch, so a change deep inside is not seen: data/ and logs/." in evener.out
    assert [name for name in ("source", "pycache", "env", "build", "main.o") if f" {name}" in evener.out] == ["source"]


def test_a_change_at_the_top_of_an_unwatched_folder_is_named(evener, project, monkeypatch):
    monkeypatch.setattr(coverage, "IGNORED_NAMES", 3)
    write(project / ".gitignore", "data/\n")
    for number in range(5):
        write(project / f"data/{number}", "x")
    assert evener.undo(shell("sh -c 'rm data/1'")) == 1
    assert "\ndata/: the folder is too large" in evener.out


def test_a_tracked_file_in_a_build_folder_and_a_file_tools_write_there_are_recorded(evener, project):
    write(project / "build/tracked", "old")
    commit_all(project)
    write(project / ".gitignore", "build/\ndist/\n")
    before = tree(project)
    assert (evener.undo(shell("sh -c 'echo x > build/tracked'"), put("dist/written", "x")), tree(project)) == (
        0,
        before,
    )


def test_past_the_limit_on_names_a_scan_goes_no_deeper_and_says_so(evener, project, monkeypatch):
    monkeypatch.setattr(coverage, "WATCHED_NAMES", 10)
    for name in ("src/a", *(f"vast/{number}" for number in range(20))):
        write(project / name, "old")
    assert evener.undo(shell("sh -c 'echo x > src/a'")) == 0
    assert ((project / "src/a").read_text(), "not seen: vast/." in evener.out) == ("old", True)


@pytest.mark.anyio
async def test_recording_starts_while_the_model_is_still_reading(work, project):
    write(project / "a", os.urandom(100_000))
    await work.turn(calls("glob", pattern="*"))
    assert stored_bytes() > 100_000
