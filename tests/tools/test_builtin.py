import os
import subprocess
import sys

import pytest

from evener_tui.tools.builtin import BUILTIN

pytestmark = pytest.mark.anyio


def test_the_schemas_are_those_of_the_interface():
    def signature(schema):
        return " ".join(name + "?" * (name not in schema["required"]) for name in schema["properties"])

    assert [(tool.name, signature(tool.spec.parameters)) for tool in BUILTIN] == [
        ("read_file", "file_path offset? limit? column? pages?"),
        ("write_file", "file_path content"),
        ("edit_file", "file_path old_string new_string replace_all?"),
        ("apply_patch", "input"),
        ("shell", "command workdir? timeout_ms? background? outside_sandbox? reason?"),
        ("job", "id action? wait_ms? wait_for?"),
        ("grep", "pattern path? glob? context? ignore_case? files_only? multiline?"),
        ("glob", "pattern path?"),
        ("web_fetch", "url offset?"),
    ]


def test_the_specs_are_the_same_bytes_in_every_process():
    script = "from evener_tui.tools.builtin import BUILTIN; print([tool.spec for tool in BUILTIN])"
    printed = {
        subprocess.check_output([sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(printed) == 1


async def test_the_tools_work_together(agent):
    assert (await agent("write_file", file_path="src/a.sh", content="echo one\n")).brief == "+1 -0"
    assert (await agent("glob", pattern="*.sh")).text == "src/a.sh"
    assert (await agent("grep", pattern="on.")).text == "src/a.sh\n1:echo one"
    assert (await agent("read_file", file_path="src/a.sh")).text == "1\techo one"
    assert (await agent("edit_file", file_path="src/a.sh", old_string="one", new_string="two")).brief == "+1 -1"
    assert (await agent("shell", command="sh src/a.sh")).text == "two"


async def test_a_wrong_argument_is_answered_with_the_right_ones(agent):
    result = await agent("read_file", path="a")
    assert result.is_error
    assert "file_path, offset, limit" in result.text


@pytest.mark.parametrize("remark", ["description", "explanation", "justification"])
async def test_an_unknown_argument_that_changes_nothing_is_ignored(agent, project, remark):
    assert not (await agent("shell", command="touch made", **{remark: "Make a file"})).is_error
    assert (project / "made").exists()
    assert (await agent("glob", pattern="m*", **{remark: "Find it"})).text == "made"


@pytest.mark.parametrize("unknown", [{"append": True}, {"overwrite": False}, {"encoding": "utf-16"}])
async def test_an_unknown_argument_that_might_change_the_meaning_is_an_error(agent, project, unknown):
    result = await agent("write_file", file_path="a", content="x", description="Add to it", **unknown)
    assert result.is_error
    assert f"unknown field `{next(iter(unknown))}`" in result.text
    assert not (project / "a").exists()


async def test_null_means_that_an_argument_is_left_out(agent, project):
    (project / "a").write_text("x\n")
    assert (await agent("read_file", file_path="a", offset=None, limit=None)).text == "1\tx"
    assert "file_path" in (await agent("read_file", file_path=None)).text
