"""Any text can be judged, a deny rule sees a command put before it, and `shlex` agrees on a plain command's words."""

import shlex
from pathlib import Path

from evener_tui.rules.shell.grammar import parse
from tests.rules.judging import outcome

SEEDS = [
    b'a \'b c\' "d\\"" e\\ f',
    b"cd x && A=1 timeout 5 a *.py 2>&1 >~/o",
    b"sh -c \"$(a `b` $'\\x41')\" <<E\n{a,b}\nE",
]


def check(data):
    text, script = data.decode(errors="replace"), parse(data.decode(errors="replace"))
    assert outcome(Path.home(), f"rm x\n{text}", "allow-all", deny=["Bash(rm *)", "Read(*.pem)"]) == "refused"
    if outcome(Path.home(), text, allow=["Bash(a *)", "ReadOnlyCommands"]) == "runs":
        assert not script.doubt
    if not script.doubt and script.commands and not set(text) & set("\n#;&|<>$`"):
        assert [word.text for word in script.commands[0].words] == shlex.split(text)
