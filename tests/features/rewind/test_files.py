"""What a rewind does to files, and what it leaves alone."""

import os
from contextlib import closing
from pathlib import Path

import pytest

from evener_tui.changes import contents, scan, scanner, snapshot, stat_index
from evener_tui.changes.contents import stores_folder
from evener_tui.changes.versions import digest_of
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from tests.features.rewind.work import Work, commit_all, edit, git, numbered, put, shell, tree
from tests.support.agent import calls, running, text_in
from tests.support.files import write

pytestmark = pytest.mark.anyio


def warnings(work):
    return " ".join(each.message for each in work.agent.of(ev.Notice) if each.code == "not_restorable")


@pytest.mark.parametrize("repository", [True, False])
async def test_undo_brings_back_edits_and_a_deletion_and_keeps_the_users_line(work, project, repository):
    for name in "abc":
        write(project / name, numbered())
    if repository:
        commit_all(project)
    dot_git = tree(project / ".git")
    await work.turn(edit("a", "line 2\n", "agent\n"), edit("b", "line 3\n", "agent\n"), shell("rm c"))
    work.replace("a", "line 15", "mine")
    before_undo = tree(project)

    preview = await work.preview()
    assert [(each.path, each.action, each.by_command) for each in preview.files] == [
        ("a", "merge", False),
        ("b", "restore", False),
        ("c", "recreate", True),
    ]
    assert preview.cannot_undo == preview.remarks == ()
    assert tree(project) == before_undo

    outcome = await work.rewind()
    assert [work.read(name) for name in "abc"] == [numbered().replace("line 15", "mine"), numbered(), numbered()]
    assert Path(outcome.copies, "replaced/a").read_bytes() == before_undo["a"][1]
    await work.agent.restart()
    await work.redo()
    assert tree(project) == before_undo
    assert tree(project / ".git") == dot_git


@pytest.mark.parametrize(
    "command",
    [
        "chmod +x a",
        "rm -r src",
        "mv src lib",
        "mkdir -p new/deep new/empty && echo x > new/deep/file",
        "rm a && mkdir a && echo x > a/inner",
        "rm -r src && echo x > src",
        "rm -r src && ln -s ../outside src",
        "rm link && mkdir link && echo x > link/precious",
        "ln -sfn a link",
        "rm a && echo again > a",
        "rm empty",
        ": > a",
        "printf '\\0\\1\\2' >> binary",
        "sed -i s/one/two/ windows",
        "echo x > $'new\\nline'; echo x > $'\\xff'; echo x > ':(top)*'; echo x > ./-n",
        "ln -f binary a",
        "chmod 500 src && chmod 750 .",
        "cp -p a copy; tar cf all.tar src; mkdir unpacked; tar xf all.tar -C unpacked",
        "touch -r a stamp; echo LINE | dd of=a conv=notrunc; touch -r stamp a; rm stamp",
    ],
)
async def test_whatever_a_command_did_is_taken_back_and_put_back(work, project, command):
    outside = write(project.parent / "outside/precious", "not the project's").parent
    for name, data in {
        "a": numbered(),
        "empty": "",
        "binary": b"\0\xff",
        "windows": b"one\r\n",
        "src/x/y": "y",
    }.items():
        write(project / name, data)
    write(project / ".gitattributes", "* text=auto eol=lf\n")
    write(project / "nested/file", "in a repository of its own")
    commit_all(project / "nested")
    (project / "src/x").chmod(0o700)
    (project / "link").symlink_to("../outside")
    before, theirs = tree(project), tree(outside)
    await work.turn(shell(command))
    after = tree(project)
    assert after != before
    assert not (await work.rewind()).left
    assert tree(project) == before
    assert not (await work.redo()).left
    assert (tree(project), tree(outside)) == (after, theirs)


async def test_a_created_file_goes_with_the_folders_that_were_made_for_it(work, project):
    (project / "old").mkdir()
    await work.turn(put("old/new/deep/file", "x"), put("kept/file", "x"))
    write(project / "kept/mine", "mine")
    assert not (await work.rewind()).left
    assert sorted(tree(project)) == ["kept", "kept/mine", "old"]


@pytest.mark.parametrize(
    ("reply", "then"),
    [
        (edit("a", "line 2\n", "agent\n"), "the user's own\n"),
        (edit("a", "line 2\n", "agent\n"), None),
        (shell("rm a"), "made again by the user\n"),
        (shell("printf '\\0' >> a"), "\0binary\n"),
    ],
)
async def test_a_conflict_is_left_alone_and_named_and_the_rest_is_restored(work, project, reply, then):
    write(project / "a", numbered())
    await work.turn(reply, put("b", "b"))
    write(project / "a", then) if then else (project / "a").unlink()
    mine = tree(project).get("a")
    outcome = await work.rewind()
    assert [(each.path, each.conflict) for each in outcome.left] == [("a", True)]
    assert tree(project) == ({"a": mine} if mine else {})
    assert Path(outcome.copies, "unmerged/a").read_text() == numbered()
    await work.turn()
    assert "Read these again before you rely on them: a." in text_in(work.agent.request)


async def test_a_file_that_the_agent_made_and_the_user_edited_is_not_deleted(work):
    await work.turn(put("a", numbered()))
    work.replace("a", "line 9", "mine")
    assert await work.fates() == {"a": "conflict"}
    await work.rewind()
    assert "mine" in work.read("a")


async def test_the_users_edit_between_two_turns_stays(work, project):
    write(project / "a", numbered())
    await work.turn(shell("sed -i 's/line 2$/first/' a"))
    work.replace("a", "line 10", "mine")
    write(project / "notes", "mine")
    await work.turn(shell("sed -i 's/line 19/second/' a"))
    await work.rewind(turns=2)
    assert (work.read("a"), work.read("notes")) == (numbered().replace("line 10", "mine"), "mine")


@pytest.mark.parametrize("large", [False, True])
async def test_what_changed_just_before_a_command_is_the_users(work, project, monkeypatch, large):
    if large:
        monkeypatch.setattr(scanner, "WORTH_IT_FROM", 1)
        monkeypatch.setattr(stat_index, "_SETTLED_SECONDS", -1)
        monkeypatch.setattr(scan, "signature_to_keep", snapshot.signature_of)
    for name in ("a", "src/b", "other/c"):
        write(project / name, "old")
    await work.turn(shell("true"))

    def while_the_model_thinks(request):
        write(project / "src/b", "the user's")
        write(project / "new", "the user's")
        return shell("rm src/b; echo more >> other/c")

    await work.turn(while_the_model_thinks)
    assert await work.fates() == {"src/b": "recreate", "other/c": "restore"}
    await work.rewind()
    assert [work.read(name) for name in ("src/b", "new", "other/c")] == ["the user's", "the user's", "old"]


async def test_a_change_of_ignore_rules_neither_creates_nor_deletes(work, project):
    write(project / ".gitignore", ".env\ndata/\n")
    for name in (".env", "data/deep/precious", "notes"):
        write(project / name, "mine")
    before = tree(project)
    await work.turn(shell("echo notes > .gitignore"))
    assert await work.fates() == {".gitignore": "restore"}
    await work.rewind()
    assert tree(project) == before


async def test_the_files_that_git_changed_as_it_moved_head_are_unsure(work, project):
    write(project / "a", "main")
    commit_all(project)
    git(project, "switch", "-qc", "other")
    write(project / "a", "other")
    git(project, "commit", "-qam", "other")
    git(project, "pack-refs", "--all")
    await work.turn(put("b", "b"), shell("git switch main"), shell("git switch -c third && touch c"))

    outcome = await work.rewind()
    reason = "it changed as `git switch main` moved HEAD, which stays where it is"
    assert outcome.left == (ev.LeftFile("a", reason, unsure=True),)
    assert outcome.stays[0] == "HEAD stays on third; it was on other."
    assert (work.read("a"), sorted(tree(project))) == ("main", ["a"])


async def test_every_version_of_the_users_is_saved_when_a_file_is_left_alone(work, project):
    for version in ("first", "second"):
        write(project / "a", version)
        await work.turn(shell("rm a"))
    write(project / "a", "third")
    copies = (await work.rewind(turns=2)).copies
    assert [Path(copies, folder, "a").read_text() for folder in ("unmerged", "unmerged-2")] == ["first", "second"]


async def test_no_hook_or_filter_of_the_repository_or_the_user_runs(work, project, home):
    write(project / "a", numbered())
    commit_all(project)
    ran = f"touch {home}/ran"
    write(project / ".gitattributes", "* filter=x diff=x merge=x\n")
    write(project / ".gitignore", "*.log\n")
    write(project / "x.log", "")
    for scope in ("--local", "--global"):
        for key in ("filter.x.clean", "filter.x.smudge", "diff.x.textconv", "merge.x.driver", "core.fsmonitor"):
            git(project, "config", scope, key, ran)
    await work.turn(shell("sed -i 's/line 2$/agent/' a"))
    work.replace("a", "line 15", "mine")
    await work.agent.call(wire.DIFF_READ)
    assert not (await work.rewind()).left
    assert not (home / "ran").exists()


async def test_a_denied_path_is_never_recorded(project):
    write(project / "secrets/key", "hunter2" * 3)
    async with running(project, deny=("Read(secrets/**)",)) as agent:
        work = Work(agent)
        await work.turn(shell("python3 -c \"open('sec' + 'rets/key', 'a').write('more')\"; touch a"))
        assert (await work.fates())["a"] == "delete"
    with closing(contents.Contents(contents.store_path(str(project)))) as store:
        assert not any(store.has(digest_of(data)) for data in (b"hunter2" * 3, b"hunter2" * 3 + b"more"))


async def test_what_a_delegate_changed_is_taken_back(work, project):
    work.agent.replies(put("a", "a"), shell("touch b"), "did it", to="delegate")
    await work.turn(calls("delegate", task="work"))
    assert await work.fates() == {"a": "delete", "b": "delete"}


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write anywhere")
async def test_a_write_that_failed_changed_nothing(work, project):
    (project / "closed").mkdir(0o500)
    await work.turn(put("closed/a", "x"))
    assert (await work.agent.call(wire.DIFF_READ)).files == ()


async def test_a_full_store_is_said_before_the_command_runs(work, project, monkeypatch):
    monkeypatch.setattr(contents, "TOTAL_LIMIT", 0)
    write(project / "a", "a")
    events = await work.turn(shell("rm a"))
    kinds = [type(event) for event in events]
    assert kinds.index(ev.Notice) < kinds.index(ev.ToolFinished)
    assert "which is the limit" in warnings(work)
    assert await work.fates() == {"a": "leave"}


async def test_the_setting_turns_the_scans_off(project, home):
    write(home / ".config/evener/launch.toml", "[rewind]\ncommands = false\n")
    async with running(project) as agent:
        work = Work(agent)
        await work.turn(shell("touch a"))
        assert not stores_folder().exists()
        assert "commands = false" in (await work.preview()).cannot_undo[0]


async def test_in_the_home_folder_only_what_a_command_names_is_recorded(home):
    async with running(home) as agent:
        work = Work(agent)
        await work.turn(shell("touch a"), shell("sh -c 'touch $0x' b"))
        assert "home folder" in warnings(work)
        assert await work.fates() == {"a": "delete"}
        assert "Not all that `sh -c 'touch $0x' b` changed" in (await work.preview()).cannot_undo[0]


async def test_a_file_that_changes_after_the_preview_stops_the_rewind(work):
    await work.turn(put("a", "a"))
    preview = await work.preview()
    work.replace("a", "a", "mine")
    with pytest.raises(wire.WireError, match="since the preview"):
        await work.agent.call(wire.REWIND_START, digest=preview.digest)
    assert work.read("a") == "mine"


async def test_a_session_in_a_sub_folder_finds_its_files_after_git_init_above_it(project):
    write(project / "app/a", "old")
    write(project / "a", "new")
    async with running(project / "app") as agent:
        work = Work(agent)
        await work.turn(edit("a", "old", "new"))
        commit_all(project)
        await agent.restart()
        await work.rewind()
    assert [(project / name).read_text() for name in ("app/a", "a")] == ["old", "new"]


async def test_stored_bytes_do_not_grow_with_turns_and_talking_stores_nothing(work, project):
    write(project / "big", os.urandom(200_000))
    work.agent.replies("Hello.")
    await work.agent.send("hello")
    assert not stores_folder().exists()
    sizes = []
    for _ in range(4):
        await work.turn(shell("touch big"))
        sizes.append(sum(path.stat().st_size for path in stores_folder().iterdir()))
    assert len(set(sizes)) == 1
