"""The completion scripts, loaded in real shells, where Tab is pressed."""

import os
import pty
import select
import subprocess

import pytest

from tests.extensions.authoring import runner
from tests.support.files import needs, write

# The program is a function that shows the words that it was given.
SHELLS = {
    "bash": (
        ["--norc"],
        """evener-tui() { echo "<$*>" done; }; eval "$(cat ~/script)"; echo is ready | tr ' ' -""",
    ),
    "zsh": (
        ["-f"],
        """evener-tui() { echo "<$*>" done; }; autoload compinit; compinit -uD; eval "$(cat ~/script)"; """
        "echo is ready | tr ' ' -",
    ),
    "fish": (
        ["--no-config"],
        """function evener-tui; echo "<$argv>" (echo done); end; source ~/script; echo is ready | tr ' ' -""",
    ),
}
COMPLETED = {
    "cat": "catalog",
    "--model run pl": "--model run plugin",
    "--trust plugin marketplace ref": "--trust plugin marketplace refresh",
    "plugin install --y": "plugin install --yes",
    "run --wit": "run --withdraw",
    "mcp add name --ur": "mcp add name --url",
    "run --sandbox res": "run --sandbox restricted",
    "--permissions ask check --st": "--permissions ask check --strict",
    "completion z": "completion zsh",
    "run --dir so": "run --dir source",
    "run --file som": "run --file some.txt",
    "check som": "check some.txt",
}


def shown_before(terminal, mark):
    shown = b""
    while mark not in shown:
        assert select.select([terminal], [], [], 30)[0], shown
        shown += os.read(terminal, 65536)
    return shown.partition(mark)[0].decode()


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_what_the_parser_takes_there(capsys, home, project, shell):
    write(home / "script", runner(capsys)("completion", shell).out)
    write(project / "some.txt", "")
    (project / "source").mkdir()
    (flags, set_up), (terminal, theirs) = SHELLS[shell], pty.openpty()
    command = [needs("setsid"), "--ctty", needs(shell), *flags]
    environment = os.environ | {"TERM": "dumb"}
    completed = {}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, cwd=project, env=environment) as process:
        try:
            os.write(terminal, f"{set_up}\n".encode())
            shown_before(terminal, b"is-ready")
            for typed in COMPLETED:
                os.write(terminal, f"evener-tui {typed}\t\n".encode())
                completed[typed] = shown_before(terminal, b"> done").rpartition("<")[2].rstrip("/")
        finally:
            process.kill()
            os.close(terminal)
            os.close(theirs)
    assert completed == COMPLETED
