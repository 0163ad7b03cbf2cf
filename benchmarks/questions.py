"""How often the user is asked while a bug is fixed and committed. It fails above 2 questions in `auto`.

python -m benchmarks.questions

The calls are a model's, and go through the real tools. The projects are release 0.2.0 of this one, from git, and the
semver package that comes with npm. Each gets one bug first. The user allows each call once, and keeps no rule.
"""

from __future__ import annotations

import asyncio
import io
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.terminal_meter import scratch_project
from evener_tui.protocol import events as ev
from evener_tui.protocol.reports import ApprovalAnswer
from tests.support.agent import calls, running
from tests.support.model_server import Reply
from tests.support.released import COMMITS
from tests.support.web import free_port

_LIMIT = 2


def _shell(command: str) -> Reply:
    return calls("shell", command=command)


def _edit(path: str, old: str, new: str) -> Reply:
    return calls("edit_file", file_path=path, old_string=old, new_string=new)


def _commit(subject: str, body: str) -> Reply:
    return _shell(f"git add -A && git commit -m \"$(cat <<'EOF'\n{subject}\n\n{body}\nEOF\n)\" && git status --short")


def _break(path: Path, right: str, wrong: str) -> None:
    assert right in path.read_text(), f"{path} is not as this benchmark expects"
    path.write_text(path.read_text().replace(right, wrong, 1))


def _python(project: Path) -> list[Reply]:
    """The report: a turn of 72 minutes shows as 1 h 72 min."""
    archive = subprocess.check_output(["git", "archive", COMMITS["0.2.0"]], cwd=Path(__file__).parents[1])
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extraction_filter = getattr(tarfile, "tar_filter", None)
        tar.extractall(project)
    shutil.copytree(sys.prefix, project / ".venv", symlinks=True)
    _break(project / "evener_tui/text.py", "{minutes % 60:02} min", "{minutes:02} min")
    test = (
        "import pytest\n\nfrom evener_tui.text import duration\n\n\n"
        '@pytest.mark.parametrize(("seconds", "said"), [(125, "2 min 05 s"), (4320, "1 h 12 min")])\n'
        "def test_a_duration_carries_over(seconds, said):\n    assert duration(seconds) == said\n"
    )
    return [
        _shell("git status --short && git log --oneline | head -5 && ls"),
        calls("grep", pattern=r"\} h \{", path="evener_tui"),
        calls("read_file", file_path="evener_tui/text.py"),
        _shell("grep -rn 'duration(' --include='*.py' evener_tui widgets tests | head -20"),
        _shell('.venv/bin/python -c "from evener_tui.text import duration; print(duration(72 * 60))"'),
        calls("write_file", file_path="tests/test_text.py", content=test),
        _shell(".venv/bin/python -m pytest -q tests/test_text.py 2>&1 | tail -15"),
        _edit("evener_tui/text.py", "{minutes:02} min", "{minutes % 60:02} min"),
        _shell(
            "cat > /tmp/sweep.py <<'EOF'\nfrom evener_tui.text import duration\n"
            "for seconds in (0, 59, 60, 3599, 3600, 4320, 86400):\n    print(seconds, duration(seconds))\nEOF\n"
            "PYTHONPATH=$PWD .venv/bin/python /tmp/sweep.py"
        ),
        _shell(".venv/bin/python -m ruff check $(git diff --name-only) tests/test_text.py"),
        _shell(".venv/bin/python -m pytest -q tests/test_text.py tests/test_manual.py 2>&1 | tail -5"),
        _shell("git diff; git status --short"),
        _commit("Carry minutes over into hours", "72 minutes showed as 1 h 72 min."),
    ]


def _node(project: Path) -> list[Reply]:
    """The report: 1.0.0-beta.10 sorts before 1.0.0-beta.9."""
    installed = Path(subprocess.check_output(["npm", "root", "--global"], text=True).strip())
    shutil.copytree(installed / "npm/node_modules/semver", project, dirs_exist_ok=True)
    _break(project / "classes/semver.js", "compareIdentifiers(a, b)", "compareIdentifiers(`_${a}`, `_${b}`)")
    test = (
        "const test = require('node:test')\nconst assert = require('node:assert')\nconst semver = require('..')\n\n"
        "test('numbers in a prerelease compare as numbers', () => {\n"
        "  assert.ok(semver.gt('1.0.0-beta.10', '1.0.0-beta.9'))\n})\n"
    )
    port = free_port()
    server = (
        "require('http').createServer((_, reply) => reply.end(require('./').valid('1.0.0')))"
        f".listen({port}, '127.0.0.1', () => console.log('ready'))"
    )
    return [
        _shell("git log --oneline | head -3; ls; npm pkg get scripts"),
        _shell("""node -e "console.log(require('./').sort(['1.0.0-beta.10', '1.0.0-beta.9']))\""""),
        calls("grep", pattern="compareIdentifiers"),
        calls("read_file", file_path="internal/identifiers.js"),
        calls("read_file", file_path="classes/semver.js"),
        calls("write_file", file_path="test/prerelease.js", content=test),
        _shell("node --test test/prerelease.js 2>&1 | tail -12"),
        _edit("classes/semver.js", "compareIdentifiers(`_${a}`, `_${b}`)", "compareIdentifiers(a, b)"),
        _shell('for f in $(git diff --name-only) test/*.js; do node --check "$f" || exit 1; done'),
        _shell("node bin/semver.js 1.0.0-beta.{10,9,2} && npm pack --dry-run 2>&1 | tail -3"),
        _shell("node --test test/prerelease.js 2>&1 | tail -8"),
        calls("shell", command=f'node -e "{server}"', background=True),
        calls("job", id=1, wait_for="ready", wait_ms=3000),
        _shell(f"curl -fsS localhost:{port}/"),
        calls("job", id=1, action="stop"),
        _shell("git diff; git status --short"),
        _commit("Compare numbers in a prerelease as numbers", "beta.10 sorted before beta.9."),
    ]


async def _questions(project: Path, replies: list[Reply], mode: str) -> int:
    async with running(project, permissions=mode) as agent:
        agent.patience, asked = 300, 0
        agent.replies(*replies, "Fixed and committed.")
        await agent.send("Fix the bug, and commit.")
        while agent.status.question:
            asked += 1
            await agent.answer(ApprovalAnswer("once"))
    results = [each.result for each in agent.of(ev.ToolFinished)]
    assert not any(each.is_error for each in results), [each.text for each in results if each.is_error]
    failed = [each.text for each in results if each.has_failure]
    assert len(failed) == 1, failed  # the new test, before the fix
    assert subprocess.check_output(["git", "rev-list", "--count", "HEAD"], cwd=project) == b"2\n"
    return asked


def _count(furnish: Callable[[Path], list[Reply]], mode: str) -> tuple[int, int]:
    with scratch_project() as project:
        replies = furnish(project)
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Import"]):
            subprocess.run(["git", *words], cwd=project, check=True)
        return len(replies), asyncio.run(_questions(project, replies, mode))


def main() -> None:
    most = 0
    for name, furnish in (("Python", _python), ("Node", _node)):
        (count, in_ask), (_, in_auto) = _count(furnish, "ask"), _count(furnish, "auto")
        print(f"{name}: {count} calls; questions: {in_ask} in ask, {in_auto} in auto")
        most = max(most, in_auto)
    sys.exit(most > _LIMIT)


if __name__ == "__main__":
    main()
