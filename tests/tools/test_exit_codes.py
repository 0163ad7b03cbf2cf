import re
import subprocess
from shutil import which

import pytest

from tests.support.files import needs

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def programs(project, workspace, monkeypatch):
    """`ok` passes and `bad` exits with 3."""
    (project / "sub").mkdir()
    for name, code in (("ok", 0), ("bad", 3)):
        (project / name).write_text(f"#!/bin/sh\nexit {code}\n")
        (project / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(project), prepend=":")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("bad 2>&1", "bad 2>&1=3"),
        ("bad | tail", "bad=3 tail=0"),
        ("ok | bad | cat; ok | tail", "ok=0 bad=3 cat=0 ok=0 tail=0"),
        ("bad || true", "bad=3 true=0"),
        ("bad; echo done", "bad=3 echo done=0"),
        ("cd sub && ok -q | tail", "cd sub=0 ok -q=0 tail=0"),
        ("false && ok", "false=1"),
        ("! bad", "bad=3"),
        ("bad; bad", "bad=3 bad=3"),
        ("(cd sub && bad) | tail", "cd sub=0 bad=3 tail=0"),
        ("(bad | cat); ok", "bad=3 cat=0 ok=0"),
        ("bad; (ok); ok", "bad=3 ok=None ok=0"),  # bash becomes that command, so no note follows it
        ("bad | cat; (ok) | tail", "bad=3 cat=0 ok=0 tail=0"),
        ("bad | while read x; do :; done; ok", "bad=3 read x=None ok=0"),
        ("for x in 1 2; do bad $x; done | cat", "bad $x=3 bad $x=3 cat=0"),
        ("if bad; then echo; else ok; fi", "bad=3 ok=0"),
        ("bad $(ok); (true)", "bad $(ok)=3 ok=None true=0"),
        ("ok; { true; bad; } 2>&1 | tail", "ok=0 true=0 bad=3 tail=0"),
        ("ok; bad $(true) | cat", "ok=0 bad $(true)=3 true=0 cat=0"),
        ("ok; bad & wait", "ok=0 bad=None wait=0"),
        ("bad; f() { ok; ok; }; f", "bad=3 f=0"),
        ("set -e; bad; ok", "set -e=0 bad=3"),
        ("bad; exit 0", "bad=3"),
        ("ok; exec bad", "ok=0 exec bad=3"),
        ("trap 'ok; ok' EXIT; bad", "trap 'ok; ok' EXIT=0 bad=3"),
        ("ok; eval 'bad; ok'", "ok=0 bad=3 ok=0"),
        ("ok; sh -c 'exit 139'", "ok=0 sh -c 'exit 139'=139"),
        ("seq -f ': %g' 2000 > f; . f; (bad | cat)", "seq -f ': %g' 2000 > f=0 . f=0 bad=3 cat=0"),
        ("ok; kill $$", "ok=0 kill $$=None"),
    ],
)
async def test_each_part_that_ran_has_its_own_code(agent, line, expected):
    parts = (await agent("shell", command=line)).parts
    found = [f"{each.command}={each.exit_code}" for each in parts]
    assert sorted(found) == sorted(re.findall(r"(\S.*?=\w+)(?: |$)", expected))  # those in a pipe begin in any order


@pytest.mark.parametrize(
    "line",
    [
        "bad | ok; echo $? ${PIPESTATUS[@]}",
        "mkdir -p a/b && cd $_ && pwd",
        "set -euo pipefail; bad | cat; echo not reached",
        "set -x; echo a; echo b",
        "set -v; echo a\necho b",
        "[[ ab =~ (b) ]]; echo ${BASH_REMATCH[1]} $LINENO $# $0",
        "trap 'echo bye $?' EXIT; bad",
        "trap 'echo failed' ERR; ok; bad; ok",
        "set -a; ok; env | grep -ci 'evener_last\\|evener_count\\|evener_start\\|bash_env'",
        'IFS=:; set -- a b; ok | bad; echo "$*"',
        "echo a; missing-program; echo (",
        "cat <<END | cat\n$(echo one)\ntwo\nEND",
        "exec 3>&1; echo a >&3 | cat; exec 3>&-",
        "for i in {1..3000}; do n=$i; done; echo $n; bad",
        "(cd sub && sleep 60) & sleep 0.1; cat /proc/$!/comm; kill $!",
    ],
)
async def test_the_meaning_is_that_of_plain_bash(agent, project, line):
    plain = subprocess.run(
        [which("bash"), "-c", "--", line], cwd=project, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    result = await agent("shell", command=line)
    printed = [each for each in result.text.splitlines() if not each.startswith("[")]
    assert (printed, result.is_error) == (plain.stdout.splitlines(), plain.returncode != 0)


async def test_the_users_own_bash_env_is_read_once(agent, project, monkeypatch):
    (project / "start.sh").write_text("echo started")
    monkeypatch.setenv("BASH_ENV", str(project / "start.sh"))
    assert (await agent("shell", command="ok; echo $BASH_ENV")).text == f"started\n{project}/start.sh"


@pytest.mark.parametrize("sandbox", ["off", "workspace-write", "restricted"])
async def test_a_failure_in_a_pipe_does_not_read_as_a_success(agent, workspace, sandbox):
    needs("bwrap")
    workspace.sandbox = sandbox
    result = await agent("shell", command="bad -q | tail -3")
    assert result.text.startswith("[`bad -q` exited with 3.]\n[Exit code 0.]")
    assert (result.brief, result.is_error, result.has_failure) == ("bad exit 3", False, True)


async def test_a_false_condition_and_a_closed_pipe_are_no_failures(agent):
    result = await agent("shell", command="[ -e missing ] || yes | head -1")
    assert (result.text, result.brief, result.has_failure) == ("y", "exit 0", False)
