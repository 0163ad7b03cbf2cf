"""`rewind`, `diff`, `--fork` and the management of sessions, without the TUI."""

import io
import shutil
import time
from contextlib import closing
from pathlib import Path

import pytest

from evener_tui.changes import pruning
from evener_tui.changes.contents import Contents, store_path, stores_folder
from evener_tui.changes.versions import digest_of
from evener_tui.config.folders import state_folder
from evener_tui.session.store.journal import journal_path, sessions_folder
from tests.features.rewind.work import commit_all, edit, git, numbered, put, shell, tree
from tests.support.agent import calls, text_in
from tests.support.files import write

SAMPLES = Path(__file__).parents[2] / "formats"


def test_rewind_previews_asks_and_can_be_reversed(evener, project, monkeypatch):
    write(project / "a", "old")
    session = evener.turn(shell("rm a"))
    evener.turn(put("b", "b"), flags=["--continue"])
    after, journal = tree(project), journal_path(session).read_bytes()
    assert evener("rewind", session, "--turns", 2) == 1
    assert "delete   b\nrecreate a *\n* changed while a command ran" in evener.out
    assert (tree(project), journal_path(session).read_bytes()) == (after, journal)
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert evener("rewind", session[:4], "--turns", 2) == 0
    assert list(tree(project)) == ["a"]
    assert evener("rewind", session, "--redo", "--yes") == 0
    assert tree(project) == after
    assert evener("rewind", session, "--redo", "--files") == 2


def test_a_conflict_is_named_and_the_exit_code_is_1(evener, project):
    session = evener.turn(put("a", "agent"))
    write(project / "a", "mine")
    assert evener("rewind", session, "--files", "--yes") == 1
    assert "Left alone because of a conflict: a." in evener.out


def test_rewinding_a_session_that_crashed_does_not_let_its_turn_go_on(evener, project):
    session = evener.turn(put("a", "a"), shell("touch b"))
    lines = journal_path(session).read_bytes().splitlines(keepends=True)
    journal_path(session).write_bytes(
        b"".join(lines[: 1 + next(at for at, each in enumerate(lines) if b"touch" in each)])
    )
    (project / "b").unlink()
    asked = len(evener.agent.stub.requests)
    assert [evener("rewind", session), evener("rewind", session, "--yes")] == [1, 0]
    assert (tree(project), len(evener.agent.stub.requests)) == ({}, asked)
    evener.turn(flags=["--continue"], saying="something else")
    assert len(evener.agent.request["messages"]) == 2


def test_git_apply_takes_the_patch_and_it_lacks_the_users_edits(evener, project, tmp_path):
    for name, data in {"a": numbered(), "gone": "x", "script": "x", "crlf": b"x\r\n", "becomes link": "x"}.items():
        write(project / name, data)
    commit_all(project)
    copy = shutil.copytree(project, tmp_path / "copy")
    commands = "rm gone; chmod +x script; printf '\\0\\1' > binary; printf y >> crlf; ln -sf a 'becomes link'"
    session = evener.turn(edit("a", "line 2\n", "first\n"), shell(f"{commands}; touch empty $'odd \"\\xff\\n'"))
    write(project / "a", (project / "a").read_text().replace("line 10", "mine"))
    evener.turn(calls("read_file", file_path="a"), edit("a", "line 19", "second"), flags=["--continue"])
    assert evener("diff", session) == 0
    assert b"+mine" not in evener.raw
    write(copy / "a", numbered().replace("line 10", "mine"))
    git(copy, "apply", input=evener.raw)
    assert tree(copy) == tree(project)
    assert evener("diff", session, "--turns", 1) == 0
    assert [line for line in evener.out.splitlines() if line[:2] in ("+s", "+f")] == ["+second"]


def test_a_fork_leaves_the_original_as_it_is_and_outlives_it(evener, project):
    write(project / "a", "precious")
    original = evener.turn(shell("rm a"), saying="the start")
    journal = journal_path(original).read_bytes()
    fork = evener.turn(flags=["--resume", original, "--fork"], saying="another way")
    assert "the start" in text_in(evener.agent.request)
    assert (fork != original, journal_path(original).read_bytes()) == (True, journal)
    assert evener("sessions", "delete", original, "--yes") == 0
    assert evener("rewind", fork, "--turns", 2, "--yes") == 0
    assert (project / "a").read_text() == "precious"


def test_deleting_asks_and_takes_all_that_was_the_sessions(evener, project):
    evener.agent.replies(put("a", "a"), "did it", to="delegate")
    session = evener.turn(calls("delegate", task="work"), shell("touch b"))
    assert [evener("rewind", session, "--yes"), evener("sessions", "rename", session, "mine")] == [0, 0]
    assert evener("sessions", "delete", session) == 1
    assert "“mine” with its undo records, and the 2 files that its rewinds saved" in evener.err
    assert evener("sessions", "delete", session, "--yes") == 0
    assert [path for path in state_folder().rglob("*") if path.is_file() and path.stat().st_size] == []


def stored(project, data):
    with closing(Contents(store_path(str(project)))) as contents:
        return contents.has(digest_of(data))


def test_records_go_with_their_session_and_with_age_but_what_a_rewind_replaced_stays(evener, project, monkeypatch):
    deleted, old, rewound = (evener.turn(put(name, name)) for name in ("deleted", "old", "rewound"))
    assert [evener("rewind", rewound, "--yes"), evener("sessions", "delete", deleted, "--yes")] == [0, 0]
    assert [stored(project, data) for data in (b"deleted", b"old")] == [False, True]
    later = time.time() + (pruning.KEPT_DAYS + 1) * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert evener("rewind", old, "--yes") == 1
    assert "The record of old is gone" in evener.out
    assert evener("rewind", rewound, "--redo", "--yes") == 0
    assert sorted(tree(project)) == ["deleted", "old", "rewound"]


def test_search_finds_what_was_said_in_any_case_and_no_tool_output(evener, project):
    write(project / "a", 'a "type":"text","text":"giraffe"')
    first = evener.turn('The "Zèbre" is striped.', saying="Tell me of Okapis")
    evener.agent._scripted["turn"].clear()
    second = evener.turn(calls("read_file", file_path="a"), saying="read it")
    assert evener("sessions", "rename", second, "  The  lions\x1b ") == 0
    for text, found in (("okapi", [first]), ('"ZÈBRE" is', [first]), ("giraffe", []), ("LIONS", [second])):
        assert list(evener.listed("--search", text)) == found
    assert evener.listed("--search", "striped")[first]["passage"] == 'The "Zèbre" is striped.'
    assert [evener.listed()[second][key] for key in ("title", "state", "headless")] == ["The lions", "ended", True]
    assert [evener("sessions", "rename", second, title) for title in (" ", "x" * 101)] == [1, 1]


def test_a_session_whose_folder_moved_is_resumed_with_dir_and_can_still_be_rewound(evener, project):
    session = evener.turn(put("a", "a"))
    evener.project = project.rename(project.with_name("moved"))
    assert evener("run", "--resume", session, "hello") == 1
    assert f"--resume {session} --dir FOLDER" in evener.err
    evener.turn(flags=["--resume", session])
    assert f"has moved from {project} to {evener.project}" in text_in(evener.agent.request)
    assert evener.turn(flags=["--continue"]) == session
    assert evener("rewind", session, "--turns", 3, "--yes") == 0
    assert tree(evener.project) == {}


@pytest.mark.parametrize("version", [1, 2])
def test_the_stored_samples_are_still_read(evener, project, version):
    """The sample's session replaced `old` by `new` in the file `a` of /project, and was renamed."""
    shutil.copytree(SAMPLES / f"changes-{version}", state_folder())
    shutil.copytree(SAMPLES / "changes-1/labels", state_folder() / "labels", dirs_exist_ok=True)
    label = state_folder() / "labels/sample.json"
    write(label, label.read_text().replace("/moved", str(project)))
    write(project / "a", "new\n")
    assert evener.listed()["sample"]["title"] == "Renamed"
    assert evener("rewind", "sample", "--yes") == 0
    assert (project / "a").read_text() == "old\n"
    assert len(list(stores_folder().glob("*.sqlite"))) == len(list(sessions_folder().iterdir())) == 1


def test_a_damaged_store_is_named_and_does_not_stop_a_turn(evener, project):
    write(store_path(str(project)), "not a database" * 100)
    session = evener.turn(put("a", "a"), shell("touch b"))
    assert "/undo cannot restore" in evener.out
    assert sorted(tree(project)) == ["a", "b"]
    assert evener("diff", session) == 1
    assert ".sqlite cannot be used" in evener.err
