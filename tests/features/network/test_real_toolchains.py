"""Real package managers build and test a project in `auto`, with a registry of the test's own.

Opt in with PYTEST_TOOLCHAINS=1, with uv, npm, cargo and go on PATH. Run it as an ordinary user, as users do.
"""

import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.features.network.test_network import SESSION, run
from tests.support.agent import running
from tests.support.files import needs, write
from tests.support.web import serving

pytestmark = [pytest.mark.anyio, pytest.mark.skipif("PYTEST_TOOLCHAINS" not in os.environ, reason="opt-in: slow")]

REGISTRY = "http://packages.test"
WHEEL = "tiny-1.0-py3-none-any.whl"
PYTHON_TEST = "import tiny, unittest\nclass T(unittest.TestCase):\n def test(self): assert tiny.X == 42\n"
PYPROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = ["tiny"]\n'

# For each: the project, the command, and what it prints if all went well.
PROJECTS = {
    "uv": ({"pyproject.toml": PYPROJECT, "test_app.py": PYTHON_TEST}, "uv run python -m unittest", "Ran 1 test"),
    "pip": (
        {"test_app.py": PYTHON_TEST},
        "python3 -m venv .venv && .venv/bin/pip install tiny && .venv/bin/python -m unittest",
        "Ran 1 test",
    ),
    "npm": (
        {
            "package.json": json.dumps(
                {"name": "app", "version": "1.0.0", "dependencies": {"tiny": "1"}, "scripts": {"test": "node t.js"}}
            ),
            "t.js": "console.log('got ' + require('tiny'))",
        },
        "npm install && npm test && npm pack",
        "got 42",
    ),
    "cargo": (
        {
            "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\ntiny = "1"\n',
            "src/lib.rs": "#[test] fn t() { assert_eq!(tiny::X, 42) }",
        },
        "cargo test",
        "1 passed",
    ),
    "go": (
        {
            "go.mod": "module app\ngo 1.20\n",
            "a_test.go": 'package app\nimport ("testing"; "code.test/tiny")\n'
            "func TestX(t *testing.T) { if tiny.X != 42 { t.Fail() } }\n",
        },
        "go mod tidy && go test ./...",
        "ok  \tapp",
    ),
}
SETTINGS = {
    ".config/uv/uv.toml": f'index-url = "{REGISTRY}/simple"\npython-downloads = "never"\n',
    ".config/pip/pip.conf": f"[global]\nindex-url = {REGISTRY}/simple\ntrusted-host = packages.test\n",
    ".npmrc": f"registry={REGISTRY}/npm/\n//packages.test/npm/:_authToken=npm-sesame-0123456789\n",
    ".cargo/config.toml": '[source.crates-io]\nreplace-with = "own"\n'
    f'[source.own]\nregistry = "sparse+{REGISTRY}/crates/"\n',
    ".config/go/env": f"GOPROXY={REGISTRY}/go\nGOSUMDB=off\nGOTOOLCHAIN=local\n",
}


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def registry_pages():
    wheel = {
        "tiny.py": "X = 42",
        "tiny-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
        "tiny-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "tiny-1.0.dist-info/RECORD": "",
    }
    package = {"name": "tiny", "version": "1.0.0"}
    versions = {"1.0.0": package | {"dist": {"tarball": f"{REGISTRY}/npm/tiny.tgz"}}}
    manifest = '[package]\nname = "tiny"\nversion = "1.0.0"\nedition = "2021"\n'
    crate = tarred({"tiny-1.0.0/Cargo.toml": manifest, "tiny-1.0.0/src/lib.rs": "pub const X: u8 = 42;"})
    entry = {"name": "tiny", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    module, go = "module code.test/tiny\n", "/go/code.test/tiny/@v"
    pages = {
        "/simple/tiny/": f'<!DOCTYPE html><a href="/{WHEEL}">{WHEEL}</a>',
        f"/{WHEEL}": zipped(wheel),
        "/npm/tiny": json.dumps({"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": versions}),
        "/npm/tiny.tgz": tarred({"package/package.json": json.dumps(package), "package/index.js": "module.exports=42"}),
        "/crates/config.json": json.dumps({"dl": f"{REGISTRY}/crates"}),
        "/crates/ti/ny/tiny": json.dumps(entry),
        "/crates/tiny/1.0.0/download": crate,
        f"{go}/list": "v1.0.0\n",
        f"{go}/v1.0.0.info": '{"Version": "v1.0.0"}',
        f"{go}/v1.0.0.mod": module,
        f"{go}/v1.0.0.zip": zipped(
            {"code.test/tiny@v1.0.0/go.mod": module, "code.test/tiny@v1.0.0/a.go": "package tiny\nconst X = 42\n"}
        ),
    }
    return {path: page if isinstance(page, bytes) else page.encode() for path, page in pages.items()}


@pytest.fixture(autouse=True)
def registry(home, monkeypatch):
    """It is the user's proxy too, so that it can have a name."""
    for name, text in SETTINGS.items():
        write(home / name, text)
    with serving(registry_pages()) as server:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, server.url)
        yield server


def project_in(home, files):
    project = home / "code/app"
    for name, text in {**files, ".gitignore": ".venv\nnode_modules\ntarget\n"}.items():
        write(project / name, text)
    subprocess.run(["git", "init", "-q", project], check=True)
    return project


@pytest.mark.parametrize("mode", ["auto", "workspace-write"])
@pytest.mark.parametrize("tool", PROJECTS)
async def test_it_builds_and_tests_with_one_question_for_the_registry(home, registry, tool, mode):
    needs("python3" if tool == "pip" else tool)
    files, command, success = PROJECTS[tool]
    options = {"permissions": "auto"} if mode == "auto" else {"sandbox": mode}
    async with running(project_in(home, files), **options) as agent:
        agent.patience = 180
        for answers in ([SESSION] if mode == "auto" else [], []):
            result = await run(agent, f"{command} && echo all went well", *answers)
            assert success in result
            assert result.endswith("all went well"), result
            assert "read-only" not in result.lower(), result
    assert registry.seen
    assert "sesame" not in str(registry.seen)


async def test_an_existing_environment_is_used_and_not_rebuilt(home, registry, monkeypatch):
    """Its Python is not on PATH, and is reached through two links in folders that are otherwise hidden."""
    (home / "bin").mkdir()
    (home / "bin/uv").symlink_to(needs("uv"))
    (home / "pythons").mkdir()
    (home / "pythons/stable").symlink_to(sys.base_prefix)
    (home / "python3").symlink_to(home / "pythons/stable/bin/python3")
    monkeypatch.setenv("PATH", f"{home}/bin:{Path(needs('bwrap')).parent}:{os.defpath}")
    project = project_in(home, PROJECTS["uv"][0])
    subprocess.run(["uv", "sync", "-q", "--python", home / "python3"], cwd=project, check=True)
    mine, downloads = write(project / ".venv/mine", ""), len(registry.seen)
    async with running(project, permissions="auto") as agent:
        result = await run(agent, "uv run python -m unittest")
    assert "Ran 1 test" in result
    assert "virtual environment" not in result, result
    assert (mine.exists(), len(registry.seen)) == (True, downloads)
