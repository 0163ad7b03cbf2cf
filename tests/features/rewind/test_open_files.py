"""Files that a process holds open, or that have other names."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from evener_tui.config.folders import torn_writes_folder
from tests.features.rewind.work import edit, numbered, shell
from tests.support.files import write

# Overwrites a file in place, and is killed after so many bytes of that.
TORN = """
import os, sys
from pathlib import Path
from evener_tui.system import in_place

path, after, room, notes = Path(sys.argv[1]), sys.argv[2].encode(), int(sys.argv[3]), Path(sys.argv[4])

def write_at(descriptor, position, data):
    global room
    is_note = os.fstat(descriptor).st_ino != path.stat().st_ino
    os.pwrite(descriptor, data if is_note else data[:room], position)
    room -= 0 if is_note else len(data)
    if room <= 0:
        os.kill(os.getpid(), 9)

in_place.write_at = write_at
in_place.overwrite(path, path.read_bytes(), after, notes)
"""


def test_a_writer_loses_nothing_to_an_edit_or_to_its_undo(evener, project):
    log = write(project / "app.log", numbered())
    with log.open("a", buffering=1) as writer:
        session = evener.turn(edit("app.log", "line 2\n", "the agent's line\n"))
        writer.write("after the edit\n")
        assert evener("rewind", session, "--yes") == 0
        writer.write("after the undo\n")
    assert log.read_text() == numbered() + "after the edit\nafter the undo\n"


@pytest.mark.parametrize(("flags", "code", "stays"), [([], 1, "agent\n"), (["--all"], 0, "")])
def test_what_a_command_added_to_an_open_file_is_unsure(evener, project, flags, code, stays):
    log = write(project / "app.log", "first\n")
    with log.open("a", buffering=1) as writer:
        assert evener.undo(shell("echo agent >> app.log"), flags=flags) == code
        writer.write("later\n")
    assert log.read_text() == f"first\n{stays}later\n"


def test_an_open_database_is_left_alone(evener, project):
    def in_another_process(query):
        return f"import sqlite3; db = sqlite3.connect('app.db'); print(db.execute('{query}').fetchall()); db.commit()"

    app = "import sqlite3, sys\ndb = sqlite3.connect('app.db', isolation_level=None)\n"
    app += "for line in sys.stdin: db.execute(line); print(flush=True)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-c", app], cwd=project, **pipes) as running:

        def run(query):
            running.stdin.write(query + "\n")
            running.stdout.readline()

        run("PRAGMA journal_mode = WAL")
        run("CREATE TABLE t (n)")
        assert (
            evener.undo(shell(f'python3 -c "{in_another_process("INSERT INTO t VALUES (1)")}"'), flags=["--all"]) == 1
        )
        assert "app.db-wal: a running program has it open" in evener.out
        run("INSERT INTO t VALUES (2)")
        with closing(sqlite3.connect(project / "app.db")) as reader:
            assert reader.execute("SELECT n FROM t").fetchall() == [(1,), (2,)]


@pytest.mark.parametrize("reply", [edit("a.txt", "old", "new"), shell("echo new > a.txt; ln a.txt third")])
def test_both_names_of_a_file_are_restored(evener, project, reply):
    os.link(write(project / "a.txt", "old\n"), project / "twin.txt")
    assert evener.undo(reply) == 0
    assert {path.name: path.read_text() for path in project.iterdir()} == {"a.txt": "old\n", "twin.txt": "old\n"}
    assert (project / "a.txt").samefile(project / "twin.txt")


@pytest.mark.parametrize(
    ("after", "room"), [("NEW" * 10, 5), ("NEW" * 10, 14), ("NEW" * 10, 30), ("NEW", 2), ("NEW", 3)]
)
def test_a_write_in_place_that_a_kill_tore_is_finished_at_the_next_start(evener, project, after, room):
    path = write(project / "a", "old" * 6)
    assert subprocess.run([sys.executable, "-c", TORN, path, after, str(room), torn_writes_folder()]).returncode == -9
    evener.turn()
    assert (path.read_text(), list(torn_writes_folder().iterdir())) == (after, [])


def test_a_torn_file_that_the_user_has_saved_since_is_theirs(evener, project):
    path = write(project / "a", "old" * 6)
    subprocess.run([sys.executable, "-c", TORN, path, "NEW", "2", torn_writes_folder()])
    path.write_text("mine")
    evener.turn()
    assert path.read_text() == "mine"
