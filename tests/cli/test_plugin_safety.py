import json
import os
import signal
import subprocess

import pytest

from evener_tui.config.folders import plugin_store
from evener_tui.extensions.plugins.transaction import transaction
from tests.extensions.authoring import commit, write_marketplace, write_plugin
from tests.extensions.shop import Shop
from tests.support.files import needs, write, write_skill
from tests.support.program import PROGRAM


@pytest.fixture
def shop(capsys, monkeypatch, project):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    return Shop(capsys, monkeypatch, project)


@pytest.fixture
def market(tmp_path):
    """Its plugin is in a repository of its own."""
    commit(write_plugin(tmp_path / "tool", skills=["tidy"]))
    entry = {"name": "pkg", "source": {"source": "url", "url": (tmp_path / "tool").as_uri()}}
    return write_marketplace(tmp_path / "shop", entry)


def wrap_git(tmp_path, monkeypatch, script):
    """The real git, after `script`."""
    write(tmp_path / "bin/git", f'#!/bin/sh\n{script}\nexec {needs("git")} "$@"\n').chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")


def test_a_bad_entry_costs_only_itself_and_never_reaches_git(shop, tmp_path, monkeypatch):
    outside = write_plugin(tmp_path / "outside")
    sources = [
        *("../outside", str(outside), "./link", "./absent", "a\0b", 7, None, {"source": "npm"}),
        *({"source": "url", "url": url} for url in ("--upload-pack=x", "ext::x", "ssh://-oOption", "../outside")),
        *({"source": "github", "repo": repo} for repo in ("-a/b", "a/..", "a/b/c")),
        *({"source": "url", "url": outside.as_uri(), key: "--force"} for key in ("ref", "sha")),
    ]
    entries = [{"name": f"bad{number}", "source": source} for number, source in enumerate(sources)]
    entries += [{"name": name, "source": "./pkg"} for name in ("pkg", "../up", "-x", "a@b", "pkg")]
    market = write_marketplace(tmp_path / "shop", *entries, "text")
    write_plugin(market / "pkg", skills=["tidy"])
    (market / "link").symlink_to(outside)
    wrap_git(tmp_path, monkeypatch, f"touch {tmp_path}/ran")
    assert shop.do("marketplace", "add", market).err.count("is left out") == len(entries)
    for number in range(len(sources)):
        assert "is left out" in shop.attempt("install", f"bad{number}@shop", "--yes").err
    shop.do("install", "pkg@shop", "--yes")
    assert shop.names == ["pkg:tidy"]
    assert not (tmp_path / "ran").exists()


def test_a_marketplaces_name_and_a_subfolder_cannot_climb(shop, market, tmp_path):
    assert "no usable name" in shop.attempt("marketplace", "add", write_marketplace(tmp_path / "x", name="../up")).err
    source = {"source": "git-subdir", "url": (tmp_path / "tool").as_uri(), "path": "../../.."}
    shop.do("marketplace", "add", write_marketplace(market, {"name": "pkg", "source": source}))
    assert "leads out" in shop.attempt("install", "pkg", "--yes").err


def test_an_installed_copy_has_no_link_that_leaves_it(shop, tmp_path):
    market = write_marketplace(tmp_path / "shop", {"name": "pkg", "source": "./pkg"})
    plugin = write_plugin(market / "pkg", skills=["own"])
    write(plugin / "run.sh", "").chmod(0o755)
    write_skill(market / "common", "shared")
    write_skill(tmp_path / "private", "secret")
    links = {"skills/shared": "../../common/shared", "skills/secret": tmp_path / "private/secret", "self": "."}
    for name, target in {**links, "up": "..", "config": "../.git/config"}.items():
        (plugin / name).symlink_to(target)
    commit(market)
    ran = shop.install_from(market.as_uri())
    root = shop.catalog.plugins[0].root
    assert shop.names == ["pkg:own", "pkg:shared"]
    assert "skills/secret is left out" in ran.out
    assert "config is left out" in ran.out
    assert all(path.resolve().is_relative_to(root) for path in root.rglob("*"))
    assert os.access(root / "run.sh", os.X_OK)


def test_git_gets_no_provider_key_and_no_other_repository(shop, market, home, tmp_path, monkeypatch):
    providers = '[providers.work]\nbase = "openai-compatible"\nbase_url = "http://127.0.0.1/v1"\napi_key = "$WORK_KEY"'
    write(home / ".config/evener/providers.toml", providers)
    for name in ("ANTHROPIC_API_KEY", "WORK_KEY", "GIT_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "withheld"))
    wrap_git(tmp_path, monkeypatch, f"env >> {tmp_path}/seen")
    shop.install_from(market)
    seen = (tmp_path / "seen").read_text()
    assert "HOME=" in seen
    assert "withheld" not in seen


def test_a_failed_fetch_leaves_the_store_as_it_was(shop, market, tmp_path):
    commit(market)
    shop.install_from(market.as_uri())
    before = shop.files
    for gone in (tmp_path / "tool", market):
        gone.rename(f"{gone}-moved")
        ran = shop.attempt("upgrade", "--yes")
        assert (ran.code, f"could not fetch {gone.as_uri()}" in ran.err) == (1, True)
        assert {path: data for path, data in shop.files.items() if ".git" not in path.parts} == {
            path: data for path, data in before.items() if ".git" not in path.parts
        }


def test_a_killed_install_leaves_the_store_as_it_was(shop, market, tmp_path, monkeypatch):
    shop.do("marketplace", "add", market)
    before = shop.files
    with monkeypatch.context() as patch:
        wrap_git(tmp_path, patch, 'case "$*" in *rev-parse*) kill -9 $PPID; exit;; esac')
        killed = subprocess.run([*PROGRAM, "plugin", "install", "pkg", "--yes"], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    assert {path: data for path, data in shop.files.items() if ".staging" not in path.parts} == before
    shop.do("install", "pkg", "--yes")
    assert shop.names == ["pkg:tidy"]
    assert not (plugin_store() / ".staging").exists()


def test_a_refresh_that_died_between_its_renames_is_undone(shop, market):
    commit(market)
    shop.do("marketplace", "add", market.as_uri())
    (plugin_store() / ".staging/displaced").mkdir(parents=True)
    (plugin_store() / "marketplaces/shop").rename(plugin_store() / ".staging/displaced/shop")
    shop.do("install", "pkg", "--yes")
    assert shop.names == ["pkg:tidy"]


def test_a_second_command_waits_for_the_lock(shop, market):
    shop.do("marketplace", "add", market)
    with transaction(print):
        second = subprocess.Popen([*PROGRAM, "plugin", "install", "pkg", "--yes"], stderr=subprocess.PIPE, text=True)
        assert "Waiting" in second.stderr.readline()
        assert shop.names == []
    second.communicate()
    assert shop.names == ["pkg:tidy"]


def test_a_damaged_record_costs_only_itself_and_removal_deletes_nothing_outside(shop, market, tmp_path):
    shop.install_from(market)
    path = plugin_store() / "installed_plugins.json"
    index = json.loads(path.read_text())
    index["plugins"] |= {"odd@shop": [{"installPath": 7}], "..@..": [{"installPath": str(market), "enabled": False}]}
    path.write_text(json.dumps(index))
    assert shop.names == ["pkg:tidy"]
    assert "`odd@shop` is damaged" in shop.catalog.skill_diagnostics[0].message
    shop.do("remove", "odd")
    shop.do("remove", "..@..")
    assert (market.exists(), shop.names, shop.catalog.skill_diagnostics) == (True, ["pkg:tidy"], [])


@pytest.mark.parametrize("text", ['{"version": 99, "plugins": {}}', '{"plugins": '])
def test_an_index_that_is_not_understood_is_never_replaced(shop, market, text):
    shop.do("marketplace", "add", market)
    path = write(plugin_store() / "installed_plugins.json", text)
    assert str(path) in shop.attempt("install", "pkg@shop", "--yes").err
    assert path.read_text() == text
