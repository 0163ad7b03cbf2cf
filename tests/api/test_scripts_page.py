"""The examples of docs/scripts.md, run as they are written, from a wheel that is built and installed here."""

import json
import os
import re
import site
import subprocess
import sys
import venv
from pathlib import Path

import msgspec
import pytest

from evener_tui import api
from tests.support.agent import calls, skills_in, text_in, texts_in
from tests.support.files import needs, write
from tests.support.model_server import ModelStub, Reply

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/scripts.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment that has our wheel. It borrows the dependencies, but not the link to the source."""
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    venv.create(folder / "env", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--isolated", "--python", folder / "env/bin/python", "install", "-q"]
    subprocess.run([*pip, "--no-index", "--no-deps", "--no-compile", *folder.glob("*.whl")], check=True)
    (packages,) = folder.glob("env/lib/*/site-packages")
    write(packages / "borrowed.pth", "\n".join(site.getsitepackages()))
    return folder / "env"


@pytest.fixture
def stub(installed, project, config, monkeypatch):
    monkeypatch.setenv("PATH", f"{installed}/bin:{os.environ['PATH']}")
    monkeypatch.chdir(project)
    write(project / "CONTRIBUTING.md", "Be careful.\n")
    shell("git init -qb main; git add .; git commit -qm one")
    shell("git switch -qc new; echo 1/0 >a.py; git add .; git commit -qm two")
    with ModelStub(lambda _: stub.replies.pop(0) if stub.replies else Reply()) as stub:
        stub.replies = []
        write(config / "providers.toml", f'[providers.local]\nbase = "openai-compatible"\nbase_url = "{stub.url}"\n')
        write(config / "launch.toml", 'model = "local/stub"\n')
        yield stub


def shell(script):
    return subprocess.run(["bash", "-ec", script], stdin=subprocess.DEVNULL, capture_output=True, text=True)


def python(example):
    done = subprocess.run(["python", "-c", example], capture_output=True, text=True)
    assert done.stderr == ""
    return done.stdout


def test_the_wheel_is_what_runs_and_it_is_typed(stub, installed):
    path = Path(python("import evener_tui.api as api; print(api.__file__, end='')"))
    assert path.is_relative_to(installed)
    assert path.with_name("py.typed").exists()


def test_the_first_commands(stub, project):
    write(project / "a.py", "2/0\n")
    stub.replies = [Reply("Looks wrong."), calls("shell", command="pytest --version"), Reply("Because.")]
    assert shell(blocks("sh")[0]).stdout == "Looks wrong.\nBecause.\nok\n"
    assert "+2/0" in text_in(stub.requests[0])
    assert json.loads((project / "result.json").read_text()).items() >= {"answer": "Because.", "denied": []}.items()


@pytest.mark.parametrize(
    ("reads", "bugs", "error_code", "exit_code"),
    [(True, [], None, 0), (False, [], "checks_unmet", 1), (True, ["a.py:1: division by zero"], None, 1)],
)
def test_the_ci_job(stub, project, monkeypatch, reads, bugs, error_code, exit_code):
    needs("jq")
    for name, content in re.findall(r"^`(ci/\S+)`.*\n\n```\w+\n((?s:.*?))```", PAGE, re.M):
        write(project / name, content)
    shell("git update-ref refs/remotes/origin/main main")
    monkeypatch.setenv("GITHUB_BASE_REF", "main")
    stub.replies = [calls("read_file", file_path="CONTRIBUTING.md")] if reads else []
    stub.replies.append(Reply(json.dumps({"bugs": bugs})))
    assert shell(re.search(r"- run: (.*)", blocks("yaml")[0])[1]).returncode == exit_code
    result = json.loads((project / "review.json").read_text())
    assert (result["error_code"], result["output"], len(result["checks"])) == (error_code, {"bugs": bugs}, 2)
    assert (skills_in(stub.requests[0])[0][0], "+1/0" in text_in(stub.requests[0])) == ("review", True)


def test_the_example_of_run(stub):
    stub.replies = [calls("shell", command="git show HEAD"), Reply('{"bugs": ["1/0"]}')]
    assert python(blocks("python")[0]) == "['1/0'] None\n"
    assert "+1/0" in texts_in(stub.requests[1])[-1]


def test_the_example_of_a_session(stub):
    commands = (calls("shell", command=each) for each in ("make test", "make deploy"))
    stub.replies = [calls("write_file", file_path="b.py", content="1"), *commands, Reply("Fixed."), Reply("So.")]
    assert python(blocks("python")[1]) == "Fixed.\nChanged: b.py\nSo.\nok\n"
    assert text_in(stub.requests[-1]).count("Only `make test` may run.") == 1


def test_the_page_names_every_field_argument_and_public_name():
    fields = [each.name for each in msgspec.structs.fields(api.RunResult)]
    names = (*fields, *api._SessionArguments.__annotations__, *api.__all__)
    assert [name for name in names if f"`{name}`" not in PAGE] == []
