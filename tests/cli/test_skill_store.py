"""`evener-tui skill add`, `update`, `sync`, `remove` and `list`, over real repositories."""

import io
import os
import shutil
import signal
import subprocess
from itertools import count
from pathlib import Path

import pytest

from evener_tui.cli.main import main
from evener_tui.config.folders import state_folder
from evener_tui.extensions.skill_store.fetching import typed_sources
from evener_tui.extensions.skills.lock import lock_text, read_lock
from evener_tui.extensions.skills.shelves import user_shelf
from tests.extensions.authoring import commit, git, runner
from tests.features.checks.careful import write_careful
from tests.features.checks.test_authoring import DRAFT
from tests.support.files import write, write_skill
from tests.support.model_server import ModelStub, Reply
from tests.support.program import PROGRAM
from tests.support.sshd import Sshd
from tests.support.tui import model_flags

LOCK, SKILLS = Path(".evener/skills.lock"), Path(".agents/skills")


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "source"
    for name in ("alpha", "mid", "zeta"):
        write_skill(folder / "skills", name)
    write(folder / "skills/alpha/scripts/run", "#!/bin/sh\necho one\n").chmod(0o755)
    commit(folder)
    return folder


@pytest.fixture
def run(capsys, monkeypatch, project):
    monkeypatch.chdir(project)

    def run(*arguments, answer="", code=0):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        ran = runner(capsys)(*arguments)
        assert ran.code == code, ran
        return ran

    return run


def tree(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): (path.read_bytes(), os.access(path, os.X_OK)) for path in files}


def states(run):
    return {each["name"]: each["state"] for each in run("skill", "list", "--json").json}


def move_on(source):
    write(source / "skills/alpha/scripts/run", "#!/bin/sh\necho two\n")
    return commit(source)


def test_what_is_shown_is_added_only_after_a_yes(run, source):
    write_skill(source / "skills", "mid", "See [it](gone.md). 👩‍💻 ⚠️\nQuiet\u200b\U000e0068\U000e0069.\n")
    head = commit(source)
    shown = run("skill", "add", source, code=1).out
    for words in ("tokens", "Scripts: scripts/run", "broken_link", "3 invisible characters, from line 6", "“hi”"):
        assert words in shown
    assert head[:12] in shown
    assert tree(".") == {}
    run("skill", "add", source, answer="alpha, zeta\n")
    assert states(run) == {"alpha": "unchanged", "zeta": "unchanged"}
    assert tree(SKILLS / "alpha") == tree(source / "skills/alpha")
    assert sorted(os.listdir(SKILLS)) == ["alpha", "zeta"]
    assert "It has alpha, mid and zeta" in run("skill", "add", source, "--skill", "beta", code=1).err


@pytest.mark.parametrize("address", ["{}", "file://{}#main"])
def test_a_second_clone_gets_the_same_bytes_after_the_branch_has_moved(run, source, tmp_path, address):
    run("skill", "add", address.format(source), "--yes")
    move_on(source)
    write(tmp_path / "second" / LOCK, b"\xef\xbb\xbf" + LOCK.read_bytes().replace(b"\n", b"\r\n"))
    assert "but not here" in run("check", "--dir", tmp_path / "second", code=1).out
    assert str(source) in run("skill", "sync", "--dir", tmp_path / "second").out
    assert tree(tmp_path / "second" / SKILLS) == tree(SKILLS)
    run("check", "--dir", tmp_path / "second")


def test_an_update_shows_its_diff_and_a_pulled_lock_is_no_local_edit(run, source):
    run("skill", "add", source, "--yes")
    before, old_lock, head = tree(SKILLS), LOCK.read_text(), move_on(source)
    shown = run("skill", "update", code=1).out
    assert "-echo one\n+echo two" in shown
    assert "mid is up to date" in shown
    assert tree(SKILLS) == before
    run("skill", "update", "alpha", answer="y\n")
    assert [name for name, entry in read_lock(LOCK).items() if entry.commit == head] == ["alpha"]
    LOCK.write_text(old_lock)
    assert states(run)["alpha"] == "outdated"
    run("skill", "sync")
    assert tree(SKILLS) == before


def test_a_tag_or_a_commit_stays_pinned(run, source):
    first = git(source, "rev-parse", "HEAD")
    git(source, "tag", "20240101")
    move_on(source)
    for ref, said in (("20240101", "up to date"), (first[:8], "pinned to a commit")):
        run("skill", "add", f"{source}/skills/alpha#{ref}", "--user", "--yes")
        assert said in run("skill", "update").out
        assert read_lock(user_shelf().lock)["alpha"].commit == first
    run("skill", "remove", "alpha")
    assert os.listdir(user_shelf().folder) == []


def test_a_local_edit_fails_check_and_is_never_lost(run, source):
    run("skill", "add", source, "--yes")
    file = SKILLS / "alpha/SKILL.md"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    write(SKILLS / "alpha/scripts/__pycache__/a.pyc", "x")
    run("check")
    write(SKILLS / "alpha/notes.md", "mine")
    write(SKILLS / "alpha/scripts/run", "mine")
    move_on(source)
    edited = tree(SKILLS)
    for paths in ((), (SKILLS / "alpha",)):
        assert run("check", *paths, code=1).out.count("notes.md added and scripts/run changed") == 1
    for words in (("update", "-y"), ("sync",), ("remove", "alpha", "mid"), ("add", source, "-y")):
        assert "changed here" in run("skill", *words, code=1).err
    assert "differs from skills.lock: notes.md added" in run("run", "--model=preview", "--skill", "alpha", "go").err
    assert "skills.lock" not in run("run", "--model=preview", "--skill", "mid", "go").err
    run("skill", "remove", "alpha", "--keep-files")
    assert tree(SKILLS) == edited
    run("check")


def test_skills_that_it_did_not_install_are_left_alone(run, source):
    write_skill(SKILLS, "alpha")
    (SKILLS / "mid").symlink_to(source / "skills/mid")
    theirs = write(Path("skills-lock.json"), '{"version": 1}')
    assert run("skill", "add", source, "--yes", code=1).err.count("left alone") == 2
    assert "left alone" in run("skill", "remove", "alpha", code=1).err
    assert (states(run), theirs.read_text()) == ({"zeta": "unchanged"}, '{"version": 1}')
    write(SKILLS / "zeta/.git/HEAD", "history")
    assert ".git" in run("skill", "remove", "zeta", code=1).err


def test_a_folder_in_the_project_travels_and_sync_refuses_other_bytes(run, project, tmp_path):
    write_skill(Path("vendor"), "notes")
    write(Path("vendor/notes/.env"), "TOKEN=abc")
    git(project, "init", "-q")
    shown = run("skill", "add", "vendor", "--yes").out
    assert ".env is left out" in shown
    assert "No commit is pinned" in shown
    second = shutil.copytree(project, tmp_path / "second", ignore=shutil.ignore_patterns(".agents"))
    write_skill(Path("vendor"), "notes", "Other.\n")
    run("skill", "sync", "--dir", second)
    assert tree(second / SKILLS) == tree(SKILLS)
    shutil.rmtree(SKILLS)
    assert "does not have the bytes that the lock records: SKILL.md changed" in run("skill", "sync", code=1).err


def test_a_local_sources_private_files_stay_out_of_the_project(run, source):
    write(source / ".gitignore", "token.json\n.claude/\n")
    head = commit(source)
    for name in (".env", "é/token.json", "é/.claude/settings.local.json"):
        write(source / "skills/mid" / name, "private")
    (source / "skills/mid/settings").symlink_to(".env")
    write(write_skill(source / ".claude/skills", "wholly-ignored").with_name("notes.md"), "Notes.")
    shown = run("skill", "add", source, "--yes").out
    assert tree(SKILLS / "mid").keys() == {"SKILL.md"}
    assert ("é/token.json is left out" in shown, read_lock(LOCK)["mid"].commit) == (True, head)
    assert tree(SKILLS / "wholly-ignored").keys() == {"SKILL.md", "notes.md"}


def test_a_skill_that_is_a_link_in_the_source_is_added_or_named(run, source, tmp_path):
    (links := source / ".claude/skills").mkdir(parents=True)
    (links / "mid").symlink_to("../../skills/mid")
    (links / "far").symlink_to(write_skill(tmp_path / "elsewhere", "far").parent)
    assert "far: It is a link that leads out of the source" in run("skill", "add", links, "--yes", code=1).err
    assert (os.listdir(SKILLS), read_lock(LOCK)["mid"].path) == (["mid"], "skills/mid")


def test_nothing_is_run_and_nothing_leads_out(run, source, tmp_path, monkeypatch):
    write(source / ".gitattributes", "* filter=mine text eol=crlf\n")
    write(source / "odd/SKILL.md", "---\nname: ../../up\ndescription: Odd.\n---\n")
    write(source / "broken/SKILL.md", "No frontmatter.")
    (source / "skills/alpha/out").symlink_to(write(tmp_path / "private", "private"))
    commit(source)
    filtering = {"COUNT": "1", "KEY_0": "filter.mine.smudge", "VALUE_0": f"touch {tmp_path}/ran; cat"}
    for name, value in filtering.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    ran = run("skill", "add", f"file://{source}", "--yes", code=1)
    assert "out is left out" in ran.out
    assert "broken: It would not load" in ran.err
    assert sorted(os.listdir(SKILLS)) == ["alpha", "mid", "up", "zeta"]
    assert tree(SKILLS / "alpha").keys() == {"SKILL.md", "scripts/run"}
    assert b"\r" not in (SKILLS / "alpha/SKILL.md").read_bytes()
    assert not (tmp_path / "ran").exists()


def test_what_cannot_be_brought_is_named(run, source, tmp_path):
    write_skill(source / ".claude/skills", "mid", "Another.\n")
    write(source / "skills/mid/model.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    write(source / "skills/mid/library/file", "text")
    commit(source / "skills/mid/library")
    write(source / ".gitmodules", '[submodule "a"]\npath = skills/mid/library\nurl = ./skills/mid/library\n')
    (source / "linked").mkdir()
    (source / "linked/SKILL.md").symlink_to(write_skill(tmp_path, "private"))
    commit(source)
    ran = run("skill", "add", f"{source}#main", "--yes", code=1)
    for words in ("Others have its name: .claude/skills/mid", "only pointers: model.bin", "library is left out"):
        assert words in ran.out
    assert "linked: Its SKILL.md cannot be copied" in ran.err
    assert tree(SKILLS / "mid").keys() == {"SKILL.md", "model.bin"}


def test_a_token_in_an_address_is_used_and_never_kept(run, source, monkeypatch):
    address = "https://me:hunter2@git.invalid/team/"
    rewriting = {"COUNT": "1", "KEY_0": f"url.file://{source.parent}/.insteadOf", "VALUE_0": address}
    for name, value in rewriting.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    said = [run("skill", "add", f"{address}source", "--yes"), run("skill", "add", f"{address}gone", code=1)]
    said += [run("skill", "add", bad, code=1) for bad in ("ftp://me:hunter2@git.invalid/a", "https://a:hunter2#@b/c")]
    assert read_lock(LOCK)["mid"].source == "https://git.invalid/team/source"
    assert "hunter2" not in str((said, tree(".evener"), tree(state_folder())))


def test_a_skill_past_the_limit_is_refused(run, tmp_path):
    os.truncate(write(write_skill(tmp_path / "from", "big").with_name("data"), ""), 50_000_001)
    assert "over 50 MB" in run("skill", "add", tmp_path / "from", "--yes", code=1).err
    assert not SKILLS.exists()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("mid.", '"../mid".', "not the plain name"),
        ('path = "skills/mid"', 'path = "../.."', "leads out"),
        ('source = "', 'source = "--upload-pack=', "is not an https"),
        ('source = "', 'source = "/gone', "not on this machine"),
        ('commit = "', 'commit = "-', "invalid entry"),
        ("[skills]", "[skills]\n<<<<<<< HEAD", "conflict markers, from line 5"),
        ("version = 1", "version = 2", "newer evener-tui"),
    ],
)
def test_a_bad_lock_is_named_and_writes_nothing(run, source, old, new, said):
    run("skill", "add", source / "skills/mid", "--yes")
    shutil.rmtree(".agents")
    LOCK.write_text(LOCK.read_text().replace(old, new))
    assert said in run("skill", "sync", code=1).err
    assert not Path(".agents").exists()
    run("check", code=1)


@pytest.mark.parametrize("name", [".agents", ".evener"])
def test_a_link_out_of_the_project_is_not_written_through(run, source, tmp_path, name):
    (tmp_path / "elsewhere").mkdir()
    Path(name).symlink_to(tmp_path / "elsewhere")
    assert "outside the project" in run("skill", "add", source, "--yes", code=1).err
    assert os.listdir(tmp_path / "elsewhere") == []


@pytest.mark.parametrize(("base", "attributes"), [("mid", ""), ("zeta", f"{LOCK} merge=union\n")])
def test_two_branches_that_each_add_a_skill_merge(run, source, project, base, attributes):
    write(Path(".gitattributes"), attributes)
    run("skill", "add", source, "--skill", base, "--yes")
    start = commit(project)
    for name in sorted({"alpha", "mid", "zeta"} - {base}):
        git(project, "checkout", "-qb", f"add-{name}", start)
        run("skill", "add", source, "--skill", name, "--yes")
        commit(project)
    git(project, "merge", "-q", "--no-edit", "add-alpha")
    assert states(run) == dict.fromkeys(("alpha", "mid", "zeta"), "unchanged")


@pytest.mark.parametrize(
    ("typed", "url", "places", "names"),
    [
        ("o/r", "https://github.com/o/r.git", [("", "")], []),
        ("gitlab:o/r/a/b#v1@pdf", "https://gitlab.com/o/r.git", [("v1", "a/b")], ["pdf"]),
        ("o/r@pdf", "https://github.com/o/r.git", [("", "")], ["pdf"]),
        ("github.com/o/r", "https://github.com/o/r", [("", "")], []),
        ("https://github.com/o/r/blob/a/b/SKILL.md", "https://github.com/o/r", [("a", "b"), ("a/b", "")], []),
        ("https://x.org/g/s/r/-/tree/v1/my%20skill?ref_type=tags", "https://x.org/g/s/r", [("v1", "my skill")], []),
        ("git@x.org:o/r.git#dev", "git@x.org:o/r.git", [("dev", "")], []),
    ],
)
def test_sources_as_people_paste_them(tmp_path, typed, url, places, names):
    sources, named = typed_sources(typed, tmp_path)
    assert {each.url for each in sources} == {url}
    assert ([(each.ref, each.path) for each in sources], named) == (places, names)


def test_the_sample_lock_is_written_as_it_was_read():
    sample = Path(__file__).parents[1] / "formats/skills-lock-1/skills.lock"
    assert lock_text(read_lock(sample)) == sample.read_text()


def killed_at(step, words):
    """Runs the command in a child, which gets SIGKILL just before its `step`th rename. Returns whether it did."""
    if not (child := os.fork()):
        steps = count()

        def dying(rename):
            return lambda *a, **k: os.kill(os.getpid(), signal.SIGKILL) if next(steps) == step else rename(*a, **k)

        os.rename, os.replace = dying(os.rename), dying(os.replace)
        os._exit(main(["skill", *map(str, words)]))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("action", ["add", "remove"])
def test_a_kill_leaves_all_of_a_change_or_none(run, source, tmp_path, monkeypatch, action):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    run("skill", "add", source, "--skill", "alpha", "--skill", "mid", "--yes")
    move_on(source)  # so adding again replaces one skill, and adds another
    words = ("add", source, "--yes") if action == "add" else ("remove", "alpha", "mid")
    outcomes = []
    for step in count():
        copy = shutil.copytree(".", tmp_path / f"copy{step}")
        was_killed = killed_at(step, (*words, "--dir", copy))
        run("check", "--dir", copy)
        outcomes.append(tree(copy))
        if not was_killed:
            break
    before, after = tree("."), outcomes[-1]
    assert before != after
    assert 2 <= outcomes.count(before) == len(outcomes) - outcomes.count(after) <= len(outcomes) - 3


def test_drafted_checks_are_saved_outside_a_locked_skill(run, tmp_path, config):
    write_careful(tmp_path / "from")
    run("skill", "add", tmp_path / "from", "--yes")
    with ModelStub(lambda _: Reply(DRAFT)) as stub:
        run("skill", "draft-checks", "careful", "--yes", *model_flags(stub))
    assert (config / "checks/careful.toml").exists()
    assert states(run) == {"careful": "unchanged"}


def test_over_ssh_the_hosts_project_gets_the_skill(run, source, tmp_path, monkeypatch):
    with Sshd(tmp_path / "sshd") as sshd:
        monkeypatch.setenv("PATH", f"{sshd.bin}:{os.environ['PATH']}")
        assert "Scripts: scripts/run" in run("skill", "add", f"{source}/skills/alpha", "--host", "box", "--yes").out
        assert tree(sshd.home / SKILLS / "alpha") == tree(source / "skills/alpha")
    assert tree(".") == {}


def test_ctrl_c_ends_the_question_at_once(source, project):
    words, pipe = [*PROGRAM, "skill", "add", str(source)], subprocess.PIPE
    with subprocess.Popen(words, cwd=project, stdin=pipe, stdout=subprocess.DEVNULL, stderr=pipe) as process:
        said = b""
        while b"[y/N" not in said:
            said += (piece := process.stderr.read1())
            assert piece, said
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 1
    assert not (project / SKILLS).exists()


def test_on_a_terminal_an_offer_breaks_between_words_and_ends_with_the_names(run, source, monkeypatch):
    write(source / "skills/mid/SKILL.md", f"---\nname: mid\ndescription: {'lengthy ' * 8}\n---\nGo.\n")
    commit(source)
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    shown = run("skill", "add", source, code=1).out.splitlines()
    assert shown.count("  lengthy lengthy lengthy lengthy") == 2
    assert shown[-1] == "3 skills: alpha, mid, zeta"
