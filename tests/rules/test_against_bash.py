"""Whatever is allowed is run in real bash, where every program is a stand-in that records its words."""

import os
import random
import shutil
import subprocess

from tests.rules.judging import verdict
from tests.support.files import write

RULES = {"allow": ["Bash(good *)", "Bash(tool sub *)", "Bash(exact one)"], "deny": ["Bash(good never *)"]}
HEADS = ["good"] * 6 + ["tool sub", "tool sub", "exact one", "tool", "bad", "'tool sub'", "sh -c", "eval"]
PREFIXES = ["CI=1 ", "PATH=other ", "time ", "command ", "timeout 5 ", "nice -n 1 ", "env ", "! ", "cd other && "]
WORDS = ["a", "never", "sub", "bad", "; bad", "$(bad)", "`bad`", "<(bad)", "#", "a#", "neve?", "{never,a}", "$X", "$"]
WORDS += ["\nbad", "'", '"', "\\", "> out", "2>&1", ">/dev/null", ">&out", "<<E\nbad\nE\n", "${X:-$(bad)}", "$'\\''"]
WORDS += ["$|bad", "a$)", "$/", "$\\|", "$?", "1<never", ">/dev/stdout"]
WORDS += [
    "$f",
    "${f}ver",
    "$fx",
    "$(cat <<'E'\nnever\nE\n)",
    "$(cat <<'E'\na\nE)\nbad\nE\n)",
    "$(cat <<'E'\n$(bad))\nE\n)",
]
WORDS += ["<<'E'\nbad\nE\n", "<<'E'\n\tE\ngood '\nE\nbad #'", "<<-'E'\n\tE\nbad\nE\n", "<<'E'", "\nE\n", "done"]
LOOPS = ["for f in a sub; do {}; done", "for f in a never\ndo {}\ndone", "for f in ne; do {}; done; good $f"]
JOINS = [" && ", "||", ";", " | ", "|&", " & ", "\n", " &&\n", " # note\n", " # note \\\n"]


def quoted(dice, word):
    escaped = "".join("\\" + each for each in word)
    return dice.choice([word, f"'{word}'", f"'{word}'", f'"{word}"', f'"{word}"', escaped, f'""{word}'])


def build(dice):
    text = ""
    for number in range(dice.randint(1, 3)):
        text += dice.choice(JOINS) * bool(number) + dice.choice(PREFIXES) * (dice.random() < 0.3)
        text += " ".join([dice.choice(HEADS), *(quoted(dice, dice.choice(WORDS)) for _ in range(dice.randint(0, 2)))])
        if dice.random() < 0.2:
            text = dice.choice(LOOPS).format(text)
    for _ in range(dice.choice([0, 0, 1, 2])):
        at = dice.randint(0, len(text))
        text = text[:at] + dice.choice(["\\\n", "\\\n", "''", '"', "'", "\\"]) + text[at:]
    return text


def is_allowed(words):
    return (words[0] == "good" and words[1:2] != ["never"]) or words[:2] == ["tool", "sub"] or words == ["exact", "one"]


def test_nothing_runs_that_no_rule_allowed(project, tmp_path):
    programs, records = tmp_path / "bin", tmp_path / "records"
    record = f"printf '%s\\0' \"$@\" > {records}/$$"
    for name in ("good", "tool", "exact", "bad", "sh"):
        write(programs / name, f'#!/bin/sh\nset -- {name} "$@"\n{record}\n').chmod(0o755)
    write(project / "other/good", f"#!/bin/sh\nset -- impostor\n{record}\n").chmod(0o755)
    write(project / "never", "kept")
    for name in filter(shutil.which, ("timeout", "nice", "env", "time", "cat")):
        (programs / name).symlink_to(shutil.which(name))
    start = write(tmp_path / "start", f'command_not_found_handle() {{ [ "$1" = time ] || {record}; }}\n')
    records.mkdir()
    dice, tried, ran = random.Random(15), 0, 0
    while tried < int(os.environ.get("PYTEST_COMMANDS", 400)):
        command = build(dice)
        if not verdict(project, command, **RULES).allowed:
            continue
        tried += 1
        subprocess.run(
            [shutil.which("bash"), "-c", "--", command],
            cwd=project,
            env={"PATH": str(programs), "BASH_ENV": str(start)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        for each in records.iterdir():
            words = each.read_text().split("\0")[:-1]
            assert not words or is_allowed(words), command
            each.unlink()
            ran += 1
        assert (project / "never").read_text() == "kept", command
        assert sorted(each.name for each in project.rglob("*")) == ["good", "never", "other"], command
    assert ran > tried
