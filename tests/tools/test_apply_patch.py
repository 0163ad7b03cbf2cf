import errno
import os
import random
import subprocess
import sys

import pytest

from evener_tui.config.folders import torn_writes_folder
from evener_tui.tools.apply_patch import prefers_patches
from evener_tui.tools.files import together
from tests.features.rewind.work import tree
from tests.support.agent import running
from tests.support.files import write
from tests.support.secrets import token
from tests.tools.patches import EVERY_KIND, files_to_patch, is_patched, patch

pytestmark = pytest.mark.anyio

TWO_FUNCTIONS = "def f():\n    return 1\n\ndef g():\n    return 1\n"


@pytest.mark.parametrize(
    ("before", "lines", "after"),
    [
        ("a\nb\nc\n", "@@\n a\n-b\n+B\n c", "a\nB\nc\n"),
        ("a\nb\n", "-a\n+A\n", "A\nb\n"),
        ("a\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b", "a\n\n"),
        ("\ufeffa\r\nb", "@@\n-a\n+A\n b\n+c", "\ufeffA\r\nb\r\nc"),
        ("a  \n\tb\n“c” — d\n", '@@\n a\n b\n "c" - d\n+e', "a  \n\tb\n“c” — d\ne\n"),
        ("  x\nx\n", "@@\n-x\n+y", "  x\ny\n"),
        ("x\nx\n", "@@\n-x\n+y\n*** End of File", "x\ny\n"),
        ("x\n.\nx\n", "@@\n-x\n+1\n@@\n-x\n+2", "1\n.\n2\n"),
        ("a\n", "@@\n+b", "a\nb\n"),
        ("", "@@\n+b", "b\n"),
        ("a\nc\n", "@@ a\n+b", "a\nb\nc\n"),
        (TWO_FUNCTIONS, "@@ def g():\n-    return 1\n+    return 2", TWO_FUNCTIONS[:-2] + "2\n"),
        (TWO_FUNCTIONS, "@@ def f\n def f():\n-    return 1\n+    return 2", TWO_FUNCTIONS.replace("1", "2", 1)),
        ("A\n f\n  x\nB\n f\n  x\n", "@@ B\n@@ f\n-  x\n+  y", "A\n f\n  x\nB\n f\n  y\n"),
        ("f\n x\n y\n", "@@ f\n- x\n@@ f\n- y", "f\n"),
        ("a\n", "@@\n-a\n+b\n*** Update File: ./a\n@@\n-b\n+c", "c\n"),
        ("*** End Patch\n", "@@\n *** End Patch\n+*** End Patch", "*** End Patch\n*** End Patch\n"),
    ],
)
async def test_hunks_are_placed_by_their_lines(agent, project, before, lines, after):
    path = write(project / "a", before)
    assert (await agent("apply_patch", input=patch("*** Update File: a", lines))).text == "Edited a."
    assert path.read_bytes() == after.encode()


async def test_what_the_diff_program_writes_applies(agent, project):
    chance = random.Random(1)
    for _ in range(25):
        old = [f"line {n}\n" for n in range(40)]
        new = [each for line in old for each in chance.choices([[line], [], [line, "\n"], ["x\n"]], (20, 1, 1, 1))[0]]
        path, wanted = write(project / "a", "".join(old)), write(project / "b", "".join([*new, "end\n"]))
        diff = subprocess.run(["diff", "-u", path, wanted], capture_output=True, text=True).stdout
        agent.seen.clear()
        await agent("apply_patch", input=patch("*** Update File: a", diff.split("\n", 2)[2]))
        assert path.read_text() == wanted.read_text()


@pytest.fixture
def before(project):
    return files_to_patch(project)


async def test_files_are_added_changed_moved_and_deleted_once_each_is_allowed(agent, project, before):
    agent.workspace.permissions = "ask"
    result = await agent("apply_patch", input=f"apply_patch <<'EOF'\n{EVERY_KIND}\nEOF\n".replace("\n", "\r\n"))
    titles = ["Delete gone?", "Edit a?", "Create new/b?", "Delete run.sh?", "Create bin/run?"]
    assert [each.title for each in agent.asked] == titles
    assert (result.brief, is_patched(project)) == ("+3 -3", True)


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("*** Update File: twice\n-def h():", "The closest text is:\n4\tdef g():"),
        ("*** Update File: twice\n-    return 1", "at lines 2 and 5"),
        ("*** Update File: twice\n@@ class C\n-    return 1", "after @@ is not in twice"),
        ("*** Update File: twice\n-def g():\n@@\n-def f():", "in the file's order"),
        ("*** Update File: twice", "no lines"),
        ("*** Update File: twice\n*** Move to: a", "a exists"),
        ("*** Update File: twice\n*** Move to: c\n*** Add File: c\n+x", "Use two patches"),
        ("*** Update File: absent\n+x", "does not exist"),
        ("*** Delete File: absent", "does not exist"),
        ("*** Delete File: link", "is a link to twice"),
        ("*** Delete File: .", "is a folder"),
        ("*** Add File: twice\n+x", "you have not read it"),
        ("*** Delete File: twice\n*** Add File: twice\n+x", "you have not read it"),
        ("*** Add File: c\nno sign", "Line 6 of the patch is out of place"),
        ("*** Add File: c\n+x\n*** Add File: c/d\n+x", "cannot be written"),
        ("*** End Patch\n*** Delete File: twice", "out of place"),
    ],
)
async def test_a_patch_with_one_fault_changes_nothing(agent, project, lines, said):
    write(project / "a", "one\n")
    (project / "link").symlink_to(write(project / "twice", TWO_FUNCTIONS))
    before = tree(project)
    result = await agent("apply_patch", input=patch("*** Update File: a\n-one\n+two", lines))
    assert result.is_error
    assert said in result.text
    assert tree(project) == before


async def test_a_patch_that_was_cut_short_or_overtaken_changes_nothing(agent, project, before):
    assert "ends with" in (await agent("apply_patch", input=EVERY_KIND.removesuffix("*** End Patch"))).text
    agent.workspace.permissions, agent.meanwhile = "ask", lambda: write(project / "run.sh", "mine\n")
    assert "run.sh changed while" in (await agent("apply_patch", input=EVERY_KIND)).text
    assert tree(project) == before | {"run.sh": (0o100755, b"mine\n")}


@pytest.mark.parametrize("failing", range(5))
async def test_a_write_that_fails_takes_the_others_back(agent, project, before, monkeypatch, failing):
    take, count = together._take, iter(range(99))

    def with_full_disk(step):
        if next(count) == failing:
            raise OSError(errno.ENOSPC, "No space left")
        take(step)

    monkeypatch.setattr(together, "_take", with_full_disk)
    assert "No space left" in (await agent("apply_patch", input=EVERY_KIND)).text
    assert tree(project) == before


KILLED = """
import asyncio, os, sys
from pathlib import Path
from evener_tui.tools.files import together
from tests.tools.conftest import Agent, Workspace
take, count = together._take, iter(range(99))
together._take = lambda step: os.kill(os.getpid(), 9) if next(count) == int(sys.argv[2]) else take(step)
asyncio.run(Agent(Workspace(Path(sys.argv[1]), Path(sys.argv[1])))("apply_patch", input=sys.argv[3]))
"""


@pytest.mark.parametrize(("steps", "changed_since"), [(0, False), (1, False), (4, False), (1, True)])
async def test_the_next_start_finishes_a_patch_that_a_kill_tore(project, before, steps, changed_since):
    assert subprocess.run([sys.executable, "-c", KILLED, project, str(steps), EVERY_KIND]).returncode == -9
    if changed_since:
        write(project / "gone", "mine\n")
        before = tree(project)
    async with running(project):
        assert is_patched(project) if steps and not changed_since else tree(project) == before
    assert not os.listdir(torn_writes_folder())


async def test_a_mark_becomes_its_value_only_in_the_file_that_held_it(agent, project):
    path, line = write(project / ".env", f"API_TOKEN={token(4)}\n"), "API_TOKEN=[secret hidden: API_TOKEN]"
    update = f"*** Update File: .env\n-{line}\n+export {line}"
    assert "b does not hold" in (await agent("apply_patch", input=patch(update, f"*** Add File: b\n+{line}"))).text
    assert "holds secrets" in (await agent("apply_patch", input=patch("*** Update File: .env\n*** Move to: b"))).text
    await agent("apply_patch", input=patch(update))
    assert (path.read_text(), os.listdir(project)) == (f"export API_TOKEN={token(4)}\n", [".env"])


async def test_patching_a_file_does_not_count_as_reading_it(agent, project, before):
    await agent("apply_patch", input=EVERY_KIND)
    for name in ("a", "bin/run"):
        assert "not read all" in (await agent("write_file", file_path=name, content="")).text


def test_it_is_for_the_models_that_were_trained_on_it():
    trained = ["openai/gpt-5.5", "openai/gpt-4.1-mini", "openai/o3", "openrouter/openai/gpt-5-codex", "x/codex-mini"]
    others = ["openai/gpt-4o", "azure/gpt-35-turbo", "ollama/gpt-oss:20b", "anthropic/claude-opus-4-7", "codex/qwen3"]
    assert list(filter(prefers_patches, trained + others)) == trained
