import subprocess

import pytest

from tests.extensions.authoring import runner
from tests.support.files import needs

ASK = """
COMP_WORDS=(evener-tui "$@") COMP_CWORD=$#
compopt() { echo "<$2>"; }
$(complete -p evener-tui | cut -d' ' -f3)
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("typed", "offers"),
    [
        ("c", "catalog check completion"),
        ("--model run pl", "plugin"),
        ("--trust plugin marketplace re", "refresh remove"),
        ("plugin install --y", "--yes"),
        ("run --sandbox re", "read-only restricted"),
        ("--sandbox-net =", "on off"),
        ("--permissions = ask check --st", "--strict"),
        ("completion ", "bash zsh fish"),
        ("run --model ", ""),
        ("run --dir ", "<dirnames>"),
        ("check ", "<default>"),
    ],
)
def test_bash_offers_what_the_parser_takes_there(capsys, typed, offers):
    script = runner(capsys)("completion", "bash").out
    command = [needs("bash"), "-c", script + ASK, "bash", *typed.split(" ")]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.split() == offers.split()
