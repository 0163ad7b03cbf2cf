"""Any text is a rule that can be applied, or is refused with its source."""

from pathlib import Path

from evener_tui.problem import Problem
from evener_tui.rules.language.rule import parse_rule
from tests.rules.judging import outcome

SEEDS = [b"Bash(git commit -m 'a *':*)", b"Read(~/a/**/[a-c]*.pem)", b"Edit(//a/../b/)", b"mcp__a__*", b"Skill(a:*)"]


def check(data):
    text = data.decode(errors="replace")
    for action in ("allow", "deny"):
        try:
            parse_rule(action, text, "a flag")
        except Problem as error:
            refusal = str(error)
        else:
            refusal = "a flag: "
            assert outcome(Path.home(), "git commit $(a) > a/b", **{action: [text]}) != "runs"
        assert refusal.startswith("a flag: ")
