"""What a command in `auto` can write and see."""

import os
import socket

import pytest

from evener_tui.changes import coverage, hard_links
from evener_tui.changes.uncovered import MOUNT_LIMIT, within_limit
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from tests.features.rewind.work import edit, git, put
from tests.support.agent import calls, text_in
from tests.support.files import write

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    monkeypatch.setattr(coverage, "FILE_LIMIT", 1 << 16)
    monkeypatch.setattr(coverage, "IGNORED_BYTES", 1 << 16)


LARGE = "x" * (1 << 17)


async def test_only_what_undo_covers_and_build_output_can_be_written(auto, project, home):
    closed = ["data/rows", "src/deep/large.bin", ".claude/settings.json", "src/.mcp.json", ".git/HEAD", "vendor/.git/x"]
    opened = ["a.py", "src/deep/b.py", "build/large.o", "node_modules/x/index.js", "vendor/c.py"]
    for name in {*closed, *opened} - {".git/HEAD"}:
        write(project / name, LARGE if "large" in name or "data" in name else "{}")
    elsewhere = [str(home / "new"), str(project.parent / "new")]
    assert await auto.writable(*closed, *opened, *elsewhere, "new", "/tmp/new") == [*opened, "new", "/tmp/new"]


async def test_the_folders_above_a_closed_file_stay_put_but_files_move_between_them(auto, project):
    write(project / "src/deep/large.bin", LARGE)
    assert "outside_sandbox" in await auto.run("mv src moved")
    await auto.run("""perl -e 'rename "a.py", "src/deep/a.py"'""")
    assert sorted(os.listdir(project / "src/deep")) == ["a.py", "large.bin"]


async def test_what_the_session_made_stays_writable_until_someone_else_changes_it(auto, project):
    await auto.run(f"mkdir data; head -c {len(LARGE)} /dev/zero | tee data/made > made")
    assert await auto.writable("made", "data/made") == ["made", "data/made"]
    await auto.restart()
    assert await auto.writable("made") == ["made"]
    write(project / "made", LARGE)
    assert await auto.writable("made") == []


async def test_a_file_that_a_command_made_too_large_to_record_still_goes_back(auto):
    await auto.run(f"head -c {len(LARGE)} /dev/zero > a.py")
    await auto.rewind(add_all=True)
    assert auto.read("a.py") == "one\n"
    await auto.redo()
    assert len(auto.read("a.py")) == len(LARGE)


async def test_the_mounts_are_kept_only_until_something_that_they_depend_on_appears(auto, project, home, monkeypatch):
    write(home / ".agents/skills/s/a", "")
    monkeypatch.setenv("GNUPGHOME", str(home / ".agents/skills/keys"))
    for _ in range(3):
        await auto.run("touch a.py")
    write(home / ".agents/skills/keys/id", "content")
    assert "content" not in await auto.run("touch a.py; cat ~/.agents/skills/*/*")


async def test_a_hard_link_is_no_way_to_a_closed_file(auto, project, home):
    os.link(write(home / "notes", "mine"), project / "notes")
    os.link(write(project / "data/rows", LARGE), project / "rows")
    os.link(project / "a.py", project / "twin.py")
    assert await auto.writable("notes", "rows", "a.py", "twin.py") == ["a.py", "twin.py"]
    await auto.turn(calls("read_file", file_path="notes"), edit("notes", "mine", "ours"))
    assert "hard links" in auto.agent.status.question.approval.reason


@pytest.mark.parametrize("is_small", [True, False])
async def test_packages_that_are_links_into_a_shared_store_never_change_it(auto, project, home, monkeypatch, is_small):
    monkeypatch.setattr(hard_links, "UNSHARE_BYTES", 100 if is_small else 1)
    write(project / ".venv/lib/own.py", "")
    await auto.run("touch first")
    os.link(write(home / ".cache/uv/six.py", "six"), project / ".venv/lib/six.py")
    names = [".venv/lib/own.py", ".venv/lib/six.py"]
    assert await auto.writable(*names) == (names if is_small else names[:1])
    assert (home / ".cache/uv/six.py").read_text() == "six"


def test_many_closed_paths_give_way_to_the_smallest_folder_that_is_enough():
    many = {b"assets/video/%d" % number for number in range(MOUNT_LIMIT + 50)}
    assert within_limit({*many, b"assets/a", b"src/b"}) == [b"assets/a", b"assets/video", b"src/b"]
    assert within_limit({path.rpartition(b"/")[2] for path in many}) == [b""]


async def test_the_home_folder_shows_only_skills_and_gits_settings(auto, home):
    write(home / ".gitconfig", "[include]\npath = more.conf\n[core]\nexcludesFile = ~/ignored\n")
    write(home / "more.conf", "[user]\nname = content\n")
    shown = [home / "more.conf", *(write(home / name, "content") for name in ("ignored", ".agents/skills/s/a"))]
    hidden = [write(home / name, "content") for name in ("diary", ".ssh/id", ".config/git/credentials")]
    said = await auto.run(f"grep -l content {' '.join(map(str, shown + hidden))}")
    assert [path for path in shown + hidden if str(path) in said.split("\n")] == shown
    assert f"may be hiding {home}/diary" in said


async def test_a_program_that_needs_scratch_space_in_the_home_folder_is_shown_a_way_that_asks_nothing(auto, home):
    program = """sh -c 'mkdir "$HOME/.shims" && echo made'"""
    assert "HOME=/tmp" in await auto.run(program)
    assert await auto.run(f"HOME=/tmp {program}") == "made"
    assert not (home / ".shims").exists()
    for elsewhere in ("~/report.txt", "$PWD/.git/new"):
        said = await auto.run(f"touch {elsewhere}")
        assert "refused a write" in said
        assert "HOME=" not in said


async def test_a_repositorys_own_settings_cannot_bring_a_file_into_view(auto, project, home):
    git(project, "config", "core.excludesFile", str(write(home / "diary", "content")))
    assert "content" not in await auto.run("cat ~/diary")


async def test_a_socket_in_a_folder_that_is_shown_is_closed(auto, project):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(write(project / "build/a", "").with_name("s")))
        server.listen()
        assert "closed" in await auto.run("test -S build/s || echo closed")


async def test_commands_and_file_tools_share_a_tmp_and_the_users_own_files_there_can_be_asked_for(auto, tmp_path):
    await auto.turn(put("/tmp/evener-test-script", "content"))
    assert "content" in await auto.run("cat /tmp/evener-test-script")
    assert not os.path.exists("/tmp/evener-test-script")
    await auto.turn(calls("read_file", file_path=str(write(tmp_path / "log", "content"))))
    assert auto.agent.status.question.approval.title == "Read outside the project?"


async def test_the_users_own_commands_are_not_confined(auto, home):
    write(home / "diary", "dear diary")
    await auto.agent.call(wire.SHELL_RUN, command="cat ~/diary")
    await auto.agent.until(lambda: auto.agent.of(ev.JobEnded))
    await auto.turn()
    assert "dear diary" in text_in(auto.agent.request)


@pytest.mark.parametrize("start", ["job", "daemon", "timeout"])
async def test_what_outlives_its_call_stays_confined_and_is_recorded_as_unsure(auto, project, start):
    write(project / "data/rows", LARGE)
    work = "until [ -e build/go ]; do sleep 0.02; done; rm -rf data a.py"
    if start == "daemon":
        await auto.run(f"(setsid sh -c '{work}' &)")
    else:
        await auto.run(work, **({"background": True} if start == "job" else {"timeout_ms": 50}))
    write(project / "build/go", "")
    await auto.agent.until(lambda: auto.agent.of(ev.JobEnded))
    assert (project / "data/rows").exists()
    assert list(await auto.unsure()) == ["a.py"]


async def test_a_workdir_holds_in_the_sandbox(auto, project):
    write(project / "src/b.py", "")
    assert "b.py" in await auto.run("touch c.py; ls", workdir="src")


async def test_settings_that_a_command_creates_are_told_of_and_wait_for_a_review(auto, project):
    await auto.agent.call(wire.TRUST_SET, trusted=True)
    await auto.run("""mkdir .evener; echo 'disabled_tools = ["grep"]' > .evener/launch.toml""")
    assert [each.message for each in auto.agent.of(ev.Notice) if "created .evener" in each.message]
    await auto.agent.restart()
    assert "grep" in auto.agent.host.sessions[wire.id_of(auto.agent.ref)].runtime.config.tools.offered
    await auto.agent.call(wire.TRUST_SET, trusted=True)
    assert "grep" not in auto.agent.host.sessions[wire.id_of(auto.agent.ref)].runtime.config.tools.offered
