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
        ("read_file", "file_path offset? limit?"),
        ("write_file", "file_path content"),
        ("edit_file", "file_path old_string new_string replace_all?"),
        ("shell", "command workdir? timeout_ms? background?"),
        ("job", "id action? wait_ms?"),
        ("grep", "pattern path? glob? context? ignore_case? files_only?"),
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
    assert (await agent("grep", pattern="on.")).text == "src/a.sh:1:echo one"
    assert (await agent("read_file", file_path="src/a.sh")).text == "1\techo one"
    assert (await agent("edit_file", file_path="src/a.sh", old_string="one", new_string="two")).brief == "+1 -1"
    assert (await agent("shell", command="sh src/a.sh")).text == "two"


async def test_a_wrong_argument_is_answered_with_the_right_ones(agent):
    result = await agent("read_file", path="a")
    assert result.is_error
    assert "file_path, offset, limit" in result.text


async def test_null_means_that_an_argument_is_left_out(agent, project):
    (project / "a").write_text("x\n")
    assert (await agent("read_file", file_path="a", offset=None, limit=None)).text == "1\tx"
    assert "file_path" in (await agent("read_file", file_path=None)).text
