import os
import shlex
import socket
import subprocess
from dataclasses import replace

import pytest
from msgspec import structs

from evener_tui.config import folders
from evener_tui.problem import Problem
from evener_tui.sandbox import bubblewrap
from evener_tui.sandbox.bubblewrap import try_out
from evener_tui.sandbox.process import run_process
from evener_tui.sandbox.workspace import TempFolder
from evener_tui.system.child import Exit
from evener_tui.tools.files.access import may_read
from tests.support.files import needs, write

pytestmark = pytest.mark.anyio

MODES = ["read-only", "workspace-write", "restricted"]


@pytest.fixture(autouse=True)
def _sandboxed(workspace):
    needs("bwrap")
    workspace.sandbox = "workspace-write"


def git(folder, *words):
    subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True)


async def succeeding(agent, template, paths):
    """The paths, as "$p", for which a command succeeds."""
    words = shlex.join(map(str, paths))
    result = await agent("shell", command=f'for p in {words}; do ({template}) &>/dev/null && echo "$p"; done; :')
    assert not result.is_error, result.text
    return [path for path in paths if str(path) in result.text.split("\n")]


async def readable(agent, paths):
    """What can be read, once commands, the file tools and `may_read` are seen to agree on it."""
    by_shell = await succeeding(agent, 'grep content "$p"', paths)
    by_tool = [path for path in paths if not (await agent("read_file", file_path=str(path))).is_error]
    assert by_shell == by_tool == [path for path in paths if may_read(agent.workspace, path)]
    return by_shell


async def writable(agent, paths):
    by_shell = await succeeding(agent, 'mkdir -p "${p%/*}"; echo "#" >> "$p"', paths)
    for path in paths:
        await agent("read_file", file_path=str(path))
    results = [await agent("write_file", file_path=str(path), content="new") for path in paths]
    assert by_shell == [path for path, result in zip(paths, results, strict=True) if not result.is_error]
    return by_shell


@pytest.mark.parametrize("mode", MODES)
async def test_each_mode_reads_and_writes_what_it_should(agent, project, home, mode):
    agent.workspace.sandbox = mode
    agent.workspace.readable_roots = (home / "root", project / "vendor")
    inside = [project / "a", project / "vendor/a"]
    carved = [home / "root/a", folders.user_skills_folder() / "s/a", folders.plugin_store() / "a"]
    elsewhere = [home / "notes", home / ".agents/skills/s/a"]
    masked = [
        *(home / name for name in (".ssh/id", ".netrc", ".config/gh/hosts.yml")),
        *(folder / "a" for folder in (folders.config_folder(), folders.state_folder(), folders.cache_folder())),
    ]
    paths = [write(path, "content") for path in inside + carved + elsewhere + masked]
    try_out(agent.workspace)
    assert await readable(agent, paths) == inside + carved + (elsewhere if mode != "restricted" else [])
    assert await writable(agent, paths) == (inside if mode != "read-only" else [])


async def test_links_grant_nothing(agent, project, home):
    agent.workspace.readable_roots = (project / "root",)
    secret = write(home / ".ssh/keys/id", "content")
    links = [project / "link", write(folders.user_skills_folder() / "s/a", "").with_name("link")]
    for link in links:
        link.symlink_to(secret)
    (project / "root").symlink_to(secret.parent)
    assert await readable(agent, [*links, project / "root/id"]) == []
    (project / "notes").symlink_to(write(home / "notes", "content"))
    assert await writable(agent, [project / "notes"]) == []


@pytest.mark.parametrize("mode", ["workspace-write", "restricted"])
async def test_a_skills_folder_that_is_a_link_keeps_its_name(agent, home, mode):
    agent.workspace.sandbox = mode
    write(home / "dotfiles/skills/a", "content")
    folders.config_folder().mkdir(parents=True)
    folders.user_skills_folder().symlink_to(home / "dotfiles/skills")
    assert await readable(agent, [folders.user_skills_folder() / "a"])


async def test_searches_leave_out_masked_paths(agent, home):
    for name in ("notes", ".ssh/id", ".netrc"):
        write(home / name, "content")
    note = "[Paths that the sandbox hides are left out.]"
    assert (await agent("grep", pattern="content", path="~")).text == f"{home}/notes\n1:content\n{note}"
    assert (await agent("glob", pattern="~/**")).text == f"{home}/notes\n{note}"
    assert (await agent("glob", pattern="~/.ssh/*")).is_error


async def test_git_commits_but_its_hooks_and_settings_cannot_change(agent, project):
    git(project, "init")
    git(project, "config", "core.hooksPath", ".husky/_")
    git(project, "config", "include.path", "../shared.conf")
    write(project / "shared.conf", "[user]\nname = x\n")
    for folder in (".husky/_", ".evener"):
        (project / folder).mkdir(parents=True)
    names = (
        ".git/config",
        ".git/hooks/pre-commit",
        ".husky/_/pre-push",
        "shared.conf",
        ".evener/launch.toml",
    )
    assert await writable(agent, [project / name for name in names]) == []
    folders_above = [".git", ".git/hooks", ".husky", ".evener", "."]
    assert await succeeding(agent, 'mv "$p" moved || (umount "$p")', folders_above) == []
    assert not (await agent("shell", command="touch a && git add a && git commit -m first")).is_error


async def test_the_pointer_of_a_linked_work_tree_cannot_change(agent, project):
    assert await writable(agent, [write(project / ".git", "gitdir: /nowhere\n")]) == []


async def test_with_home_as_the_project_masks_cannot_be_moved_or_made(agent, home):
    agent.workspace.cwd = agent.workspace.project = home
    write(home / ".config/gh/hosts.yml", "content")
    assert await succeeding(agent, 'mv "$p" moved', [".config", ".config/gh"]) == []
    paths = [home / "a", folders.config_folder() / "launch.toml", folders.state_folder() / "trust.json"]
    assert await writable(agent, paths) == [home / "a"]


@pytest.mark.parametrize("mode", MODES)
async def test_temp_is_shared_by_a_sessions_tools_and_by_nobody_else(agent, mode):
    agent.workspace.sandbox = mode
    path = f"/tmp/only-{agent.workspace.temp.name}"
    await agent("shell", command=f"echo one > {path}; mktemp")
    await agent("edit_file", file_path=path, old_string="one", new_string="two")
    assert (await agent("shell", command=f"cat {path}")).text == "two"
    assert (await agent("grep", pattern="two", path="/tmp")).text == f"{path}\n1:two"
    assert not os.path.exists(path)

    other = replace(agent, workspace=structs.replace(agent.workspace, temp_folder=TempFolder()))
    assert await succeeding(other, 'cat "$p"', [path, agent.workspace.temp / path[5:]]) == []
    temp = other.workspace.temp
    other.workspace.temp_folder.remove()
    assert not temp.exists()


async def test_other_processes_and_their_keys_are_out_of_sight(agent, monkeypatch):
    monkeypatch.setenv("VENDOR_KEY", "sk-secret")
    agent.workspace.hidden_variables = frozenset({"VENDOR_KEY"})
    result = await agent("shell", command="readlink /proc/self/ns/pid; cat /proc/*/environ")
    assert result.text.startswith("pid:")
    assert os.readlink("/proc/self/ns/pid") not in result.text
    assert "sk-secret" not in result.text
    assert "does not allow" in (await agent("read_file", file_path="/proc/self/environ")).text


async def test_the_sockets_of_tmux_the_agent_and_the_session_are_masked(agent, home, monkeypatch):
    monkeypatch.setenv("SSH_AUTH_SOCK", str(home / "agent"))
    monkeypatch.setenv("TMUX", f"{home}/tmux,1,0")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(home / "run"))
    paths = [home / name for name in ("ordinary", "agent", "tmux", "run/evener-tui/s")]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(path.parent)  # a socket's address is short
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(path.name)
    assert await succeeding(agent, 'test -S "$p"', paths) == [home / "ordinary"]


@pytest.mark.parametrize("mode", ["off", "restricted"])
@pytest.mark.parametrize("network", [True, False])
async def test_the_network_can_be_cut(agent, mode, network):
    agent.workspace.sandbox, agent.workspace.network = mode, network
    try_out(agent.workspace)
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = await agent("shell", command=f"touch ran; : > /dev/tcp/127.0.0.1/{server.getsockname()[1]}")
    assert (agent.workspace.project / "ran").exists()
    assert result.is_error != network


async def test_what_cannot_be_enforced_is_refused(agent, project, home):
    (project / ".evener").symlink_to("settings")
    with pytest.raises(Problem, match="it is a link"):
        try_out(agent.workspace)
    assert "it is a link" in (await agent("shell", command="touch ran")).text
    assert not (project / "ran").exists()
    agent.workspace.cwd = agent.workspace.project = write(home / ".ssh/id", "").parent
    with pytest.raises(Problem, match="hides"):
        try_out(agent.workspace)


def test_a_missing_or_failing_bubblewrap_is_refused(workspace, home, monkeypatch):
    write(home / "bin/bwrap", "#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(home / "bin"))
    with pytest.raises(Problem, match="no namespaces"):
        try_out(workspace)
    monkeypatch.setattr(bubblewrap, "find_program", lambda *_: None)
    workspace.sandbox = "off"
    try_out(workspace)
    workspace.network = False
    with pytest.raises(Problem, match="not installed"):
        try_out(workspace)


@pytest.fixture(params=["plain", "bare"])
def repository(request, agent, project, home):
    """The git folder of a repository that has `project` as a linked worktree."""
    git(home, "init", "main")
    git(home / "main", "commit", "--allow-empty", "-m", "first")
    git(home, "clone", "--bare", "main", "bare.git")
    folder = home / ("bare.git" if request.param == "bare" else "main/.git")
    git(folder, "worktree", "add", "-b", "work", project)
    return folder


@pytest.mark.parametrize("mode", ["workspace-write", "restricted"])
async def test_a_linked_worktree_commits_but_changes_no_hook_or_setting(agent, project, home, repository, mode):
    agent.workspace.sandbox = mode
    result = await agent("shell", command="touch a && git add a && git commit -qm second && git log --format=%s")
    assert result.text == "second\nfirst"
    entry = repository / "worktrees/project"
    closed = [
        *(repository / name for name in ("config", "hooks/pre-commit", "HEAD", "commondir", "worktrees/other/HEAD")),
        *(entry / name for name in ("config.worktree", "commondir", "gitdir")),
        *(project / ".git", home / "main/a"),
    ]
    assert await writable(agent, closed) == []
    assert await succeeding(agent, 'mv "$p" moved', [entry, entry / "commondir"]) == []


async def test_a_read_only_worktree_can_only_look_at_its_repository(agent, repository):
    agent.workspace.sandbox = "read-only"
    assert (await agent("shell", command="git log --format=%s")).text == "first"
    assert await writable(agent, [repository / "refs/a", repository / "worktrees/project/a"]) == []


async def test_claiming_another_folders_repository_opens_nothing(agent, project, home, repository):
    agent.workspace.cwd = agent.workspace.project = write(home / "clone/.git", (project / ".git").read_text()).parent
    assert await writable(agent, [repository / "refs/a", repository / "worktrees/project/a"]) == []


async def test_the_end_of_a_sandbox_is_not_taken_for_a_process_left_running(workspace):
    exits = [await run_process("true", workspace, bytearray().extend, {}) for _ in range(15)]
    assert set(exits) == {Exit(0)}
