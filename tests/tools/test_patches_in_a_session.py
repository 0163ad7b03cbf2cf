"""apply_patch goes through the same rules, hooks and undo as the other file tools."""

import pytest

from evener_tui.protocol.events import ToolFinished
from evener_tui.protocol.reports import ApprovalAnswer
from evener_tui.view.diffs import without_file_names
from tests.features.rewind.work import Work, tree
from tests.session.scenes import results
from tests.support.agent import calls, running, text_in, tools_in
from tests.support.files import write
from tests.support.hooks import deciding, hook, logged, write_hooks
from tests.tools.patches import EVERY_KIND, files_to_patch, is_patched

pytestmark = pytest.mark.anyio

GPT = "openai-compatible/gpt-5"
PATCH = calls("apply_patch", input=EVERY_KIND)


@pytest.fixture
def before(project):
    return files_to_patch(project)


def editors(request):
    return {"apply_patch", "edit_file"} & tools_in(request).keys()


async def test_the_model_decides_which_tool_is_offered(project):
    async with running(project, model=GPT) as agent:
        await agent.send("go")
        assert editors(agent.request) == {"apply_patch"}
        assert "edit_file" not in str(agent.request)
        await agent.restart(model="openai-compatible/stub")
        await agent.send("go")
        assert editors(agent.request) == {"edit_file"}


@pytest.mark.parametrize(
    ("settings", "offered"),
    [
        ('deny = ["Edit"]', set()),
        ('deny = ["Write"]', {"edit_file"}),
        ('deny = ["apply_patch"]', {"edit_file"}),
        ('deny = ["Edit(bin/**)"]', {"apply_patch"}),
        ('deny = ["Read(gone)"]', {"apply_patch"}),
        ('disabled_tools = ["edit_file"]', set()),
        ('permissions = "plan"', {"apply_patch"}),
    ],
)
async def test_what_closes_one_of_its_files_or_either_other_tool_stops_it(project, config, before, settings, offered):
    write(config / "launch.toml", f"[rules]\n{settings}" if settings.startswith("deny") else settings)
    async with running(project, model=GPT, permissions=None if "plan" in settings else "allow-all") as agent:
        agent.replies(PATCH)
        await agent.send("go")
    assert (editors(agent.request), tree(project)) == (offered, before)


@pytest.mark.parametrize(
    ("limit", "offered"),
    [("tools: Read, Edit, Write", {"apply_patch"}), ("tools: Edit", {"edit_file"}), ("disallowedTools: Edit", set())],
)
async def test_a_role_limits_it(project, config, before, limit, offered):
    write(config / "agents/fixer.md", f"---\nname: fixer\ndescription: Fixes.\n{limit}\n---\nFix.")
    async with running(project, model=GPT) as agent:
        agent.replies(calls("delegate", task="fix", agent_type="fixer"))
        agent.replies(PATCH, to="delegate")
        await agent.send("go")
    assert editors(agent.requests("delegate")[0]) == offered
    assert is_patched(project) == ("apply_patch" in offered)


async def test_denying_one_file_stops_all(project, before):
    async with running(project, model=GPT, permissions="ask") as agent:
        agent.replies(PATCH)
        await agent.send("go")
        await agent.answer(ApprovalAnswer("once"))
        await agent.answer(ApprovalAnswer("deny"))
    assert "denied" in text_in(agent.request)
    assert tree(project) == before


async def test_undo_takes_it_back(project, before):
    async with running(project, model=GPT) as agent:
        agent.replies(PATCH)
        await agent.send("go")
        assert is_patched(project)
        await Work(agent).rewind()
        assert tree(project) == before
        await Work(agent).redo()
        assert is_patched(project)


async def test_hooks_see_one_call_for_each_file(project, config, before, tmp_path):
    pre, post = tmp_path / "pre", tmp_path / "post"
    events = {"PreToolUse": hook(f"cat >> {pre}", "Edit|Write"), "PostToolUse": hook(f"cat >> {post}", "Edit|Write")}
    write_hooks(config / "hooks.json", **events)
    async with running(project, model=GPT) as agent:
        agent.replies(PATCH)
        await agent.send("go")
    written = [
        ("Edit", {"file_path": str(project / "a"), "old_string": "one\n", "new_string": "two\n"}),
        ("Write", {"file_path": str(project / "new/b"), "content": "made\n"}),
        ("Write", {"file_path": str(project / "bin/run"), "content": "three\n"}),
    ]
    assert [(each["tool_name"], each["tool_input"]) for each in logged(post)] == written
    names = {each["tool_input"]["file_path"].rpartition("/")[2] for each in logged(pre)}
    assert names == {
        "gone",
        "a",
        "b",
        "run.sh",
        "run",
    }


@pytest.mark.parametrize(
    ("guard", "said"),
    [
        (hook("grep -q bin/run && exit 2; exit 0", "Write"), "blocked it"),
        (hook("exit 2", **{"if": "Edit(gone)"}), "blocked it"),
        (hook(deciding("allow", updatedInput={"content": "other"}), "Write"), "write it into the patch"),
    ],
)
async def test_a_hook_that_objects_to_one_file_stops_all(project, config, before, guard, said):
    write_hooks(config / "hooks.json", PreToolUse=guard)
    async with running(project, model=GPT) as agent:
        agent.replies(PATCH)
        assert said in results(await agent.send("go"))[0]
    assert tree(project) == before


async def test_a_hook_that_allows_one_file_allows_no_other(project, config, before):
    write_hooks(config / "hooks.json", PreToolUse=hook(deciding("allow"), **{"if": "Edit(a)"}))
    async with running(project, model=GPT, permissions="ask") as agent:
        agent.replies(PATCH)
        await agent.send("go")
        assert agent.status.question.approval.title == "Delete gone?"


async def test_its_row_names_each_file_above_its_lines(project, before):
    async with running(project, model=GPT) as agent:
        agent.replies(PATCH)
        await agent.send("go")
        (finished,) = agent.of(ToolFinished)
    shown = [line for line in without_file_names(finished.result.diff).split("\n") if line[:1] not in ("", "@")]
    assert shown[:7] == ["gone:", "-one", "a:", "-one", "+two", "new/b:", "+made"]
