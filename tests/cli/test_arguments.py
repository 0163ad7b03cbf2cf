"""The command line's grammar, and the commands that only print."""

import json
import os
import re
import subprocess

import pytest

from evener_tui import __version__
from evener_tui.cli.arguments import parse
from evener_tui.cli.main import main
from evener_tui.config.options import Options
from evener_tui.protocol.methods import METHODS
from tests.support.program import PROGRAM


def test_session_flags_are_accepted_on_both_sides_of_a_subcommand(home, monkeypatch):
    monkeypatch.setenv("EVENER_MODEL", "from/environment")
    line = "--skills-dir /a --trust --dir ~ run --skills-dir /b --sandbox-net off --continue"
    arguments = parse(line.split())
    assert arguments.options == Options("from/environment", skills_dirs=("/a", "/b"), trust=True, sandbox_net=False)
    assert (arguments.cwd, arguments.ref) == (str(home), "")
    assert parse(["--model", "from/flag", "run"]).options.model == "from/flag"


def test_with_a_host_paths_are_left_for_it_to_resolve():
    arguments = parse(["--host", "box", "--dir", "~/code", "--plugin-dir", "tools"])
    assert (arguments.cwd, arguments.options.plugin_dirs) == ("~/code", ("tools",))


@pytest.mark.parametrize(
    "line",
    [
        "sesions",
        "rnu hello",
        "help",
        "fix the bug",
        "run --resume",
        "--continue run --resume a",
        "--resume=",
        "--host box run",
        "--context-window 32k",
        "serve",
        "--cont",
    ],
)
def test_wrong_usage_exits_with_2(line):
    with pytest.raises(SystemExit) as caught:
        main(line.split())
    assert caught.value.code == 2


@pytest.mark.parametrize(
    ("words", "prompt"),
    [
        (["run the tests", "--trust"], "run the tests"),
        (["--host", "box", "-c", "/tidy"], "/tidy"),
        (["hello"], "hello"),
        (["--", "sesions"], "sesions"),
        (["--resume", "billing", "go on"], "go on"),
    ],
)
def test_a_word_that_is_no_subcommand_is_a_prompt(words, prompt):
    arguments = parse(words)
    assert (arguments.subcommand, arguments.prompt) == (None, prompt)


def test_version():
    assert subprocess.check_output([*PROGRAM, "--version"], text=True) == f"evener-tui {__version__}\n"


def test_the_schema_covers_every_method_and_keeps_selections_strict(capsys):
    assert main(["schema"]) == 0
    text = capsys.readouterr().out
    schema = json.loads(text)
    assert list(schema["methods"]) == list(METHODS)
    assert set(re.findall(r'"#/\$defs/([^"]+)"', text)) <= set(schema["$defs"])
    for item in (schema["$defs"]["SkillItem"], schema["$defs"]["CommandItem"]):
        assert (set(item["properties"]), item["additionalProperties"]) == ({"type", "name"}, False)


def test_a_closed_pipe_is_not_a_traceback():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*PROGRAM, "schema"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")
