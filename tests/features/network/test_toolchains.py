"""What the sandbox shows of a hidden home folder, and the caches that it gives."""

import os
import subprocess

import pytest

from evener_tui.config.folders import cache_folder
from tests.features.network.test_network import run
from tests.support.agent import running
from tests.support.files import needs, write

pytestmark = pytest.mark.anyio

MODES = [{"permissions": "auto"}, {"sandbox": "workspace-write"}]


@pytest.fixture(autouse=True)
def _programs():
    needs("bwrap")


def program(path, script):
    write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return path


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def installed_python(root):
    write(root / "lib/python3.13/os.py", "the library")
    return program(root / "bin/python3.13", f"cat {root}/lib/python3.13/os.py")


async def test_programs_on_the_path_run_and_what_lies_beside_them_is_hidden(project, home, monkeypatch):
    link(home / ".local/bin/tool", program(home / "dotfiles/tool", "echo the tool"))
    link(home / ".local/bin/snake", installed_python(home / "opt/python"))
    link(home / ".local/bin/key", write(home / ".ssh/id", "private"))
    for name in ("dotfiles/notes", ".local/share/notes", "notes", ".cargo/credentials.toml"):
        write(home / name, "private")
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{home}:{os.environ['PATH']}")
    async with running(project, permissions="auto") as agent:
        result = await run(agent, "tool; snake; grep -Rs 'priv.te' ~")
    assert result.startswith("the tool\nthe library")
    assert "private" not in result


async def test_every_hop_to_an_environments_python_is_there(project, home):
    installed_python(home / "pythons/3.13.1")
    link(home / "pythons/3.13", "3.13.1")
    link(home / "links/python", "../pythons/3.13/bin/python3.13")
    link(project / ".venv/bin/python", home / "links/python")
    async with running(project, permissions="auto") as agent:
        assert await run(agent, ".venv/bin/python; ls ~/pythons/3.13/lib") == "the librarypython3.13"


async def test_a_link_in_the_project_shows_nothing_but_a_python(project, home, monkeypatch):
    notes = write(home / "documents/bin/python", "private")
    link(project / ".venv/bin/python", notes)
    write(project / ".venv/pyvenv.cfg", f"home = {notes.parent}\n")
    link(project / "tools", notes.parent)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{project}/tools")
    async with running(project, permissions="auto") as agent:
        assert "private" not in await run(agent, f"cat {notes} .venv/bin/python tools/python")


@pytest.mark.parametrize("mode", MODES, ids=str)
async def test_settings_come_without_their_credentials(project, home, mode):
    subprocess.run([needs("git"), "init", "-q", project], check=True)
    write(home / ".npmrc", "registry=https://npm.test/\r\n//npm.test/:_authToken=sesame\r\n_password = sesame")
    write(home / ".config/pip/pip.conf", "[global]\nindex-url = https://me:sesame@pip.test/simple\n")
    write(home / ".cargo/config.toml", '[registries.own]\nindex = "sparse+https://crates.test/"\ntoken = "sesame"\n')
    link(home / ".gitconfig", write(home / "dotfiles/git", "[include]\npath = ~/work.git\n[github]\ntoken = sesame\n"))
    write(home / "work.git", "[core]\nexcludesFile = ~/ignored\n[http]\nextraHeader = Authorization: sesame\n")
    write(home / "ignored", "*.swp\n")
    files = "~/.npmrc ~/.config/pip/pip.conf ~/.cargo/config.toml"
    async with running(project, **mode) as agent:
        result = await run(agent, f"(cat {files}; git config --list; git check-ignore a.swp) | rev")
    shown = "\n".join(line[::-1] for line in result.split("\n"))
    assert "sesame" not in shown
    assert [each for each in ("npm.test", "https://pip.test/simple", "crates.test", "a.swp") if each not in shown] == []


@pytest.mark.parametrize("mode", MODES, ids=str)
async def test_caches_last_for_the_project_and_are_neither_the_users_nor_another_projects(project, home, mode):
    write(home / ".cargo/registry/users", "")
    caches = "$XDG_CACHE_HOME $UV_CACHE_DIR $npm_config_cache $GOMODCACHE ~/.cargo/registry ~/.cargo/git"
    count = f"find {caches} -maxdepth 1 -name mine 2>/dev/null | wc -l"
    async with running(project, **mode) as agent:
        await run(agent, f"for each in {caches}; do mkdir -p $each && touch $each/mine; done")
    async with running(project, **mode) as agent:
        assert await run(agent, count) == "6"
    async with running(write(home / "other/file", "").parent, **mode) as agent:
        assert (await run(agent, count)).startswith("0")
    assert all(each.is_relative_to(cache_folder()) for each in home.rglob("mine"))
