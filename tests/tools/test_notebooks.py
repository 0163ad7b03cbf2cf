"""Notebooks are made and checked by Jupyter's own library."""

import json

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from tests.support.files import write
from tests.support.secrets import token

pytestmark = pytest.mark.anyio

PLOT = new_output("display_data", {"image/png": "iVBORw0K" * 11_000, "text/plain": "<Figure>"})


def printed(text):
    return [new_output("stream", text=text)]


def save(path, *cells):
    return write(path, nbformat.writes(new_notebook(cells=list(cells))) + "\n")


def cells_in(path):
    notebook = json.loads(path.read_bytes())
    assert list(nbformat.validator.iter_validate(notebook)) == []
    return nbformat.v4.to_notebook(notebook).cells


@pytest.fixture
def path(project):
    return save(
        project / "a.ipynb",
        new_code_cell('%%time\nplot("é")', outputs=[PLOT], execution_count=1),
        new_markdown_cell("# Notes\n"),
        new_code_cell("train()", outputs=printed("".join(f"epoch {n}\n" for n in range(5000))), execution_count=2),
    )


@pytest.fixture
def edit(agent):
    return lambda old, new: agent("edit_file", file_path="a.ipynb", old_string=old, new_string=new)


async def test_one_read_gives_every_cell_with_its_outputs_kept_short(agent, path):
    text = (await agent("read_file", file_path="a.ipynb")).text
    assert len(text) < 1000
    assert text.startswith(
        '1\t%% cell 1: code\n2\t%%time\n3\tplot("é")\n4\t%%> <Figure>\n5\t%%> [image/png, not shown]\n'
        "6\t%% cell 2: markdown\n7\t# Notes\n8\t\n9\t%% cell 3: code\n10\ttrain()\n11\t%%> epoch 0\n"
    )
    assert "[More output: offset 17, limit 4988.]\n5005\t%%> epoch 4994" in text
    assert (await agent("grep", pattern="epoch 77$")).text == "a.ipynb\n88:%%> epoch 77"
    assert (await agent("read_file", file_path="a.ipynb", offset=88, limit=1)).text.startswith("88\t%%> epoch 77\n")


async def test_an_edit_changes_one_cell_and_no_other_byte(path, edit):
    expected = nbformat.read(path, 4)
    expected.cells[0].update(source='%%time\nplot("é",\n  "b")', outputs=[], execution_count=None)
    result = await edit('plot("é")', 'plot("é",\n  "b")')
    assert path.read_text() == nbformat.writes(expected) + "\n"
    assert "output of 1 changed cell was cleared" in result.text
    assert '+  "b")' in result.diff
    assert "iVBOR" not in result.diff


@pytest.mark.parametrize("minor", [4, 5])
async def test_cells_are_added_deleted_and_given_another_kind(path, edit, minor):
    notebook = json.loads(path.read_text()) | {"nbformat_minor": minor}
    for cell in notebook["cells"] if minor == 4 else ():
        del cell["id"]
    write(path, "\ufeff" + json.dumps(notebook, indent=2).replace("\n", "\r\n"))
    await edit("%% cell 2: markdown\n# Notes\n\n", "%% new cell: code\nx = 1\n%% new cell: markdown\nText\n")
    await edit("%% cell 1: code", "%% cell 1: raw")
    cells = cells_in(path)
    assert [cell.cell_type for cell in cells] == ["raw", "code", "markdown", "code"]
    assert ([cell.source for cell in cells[1:]], len(cells[3].outputs)) == (["x = 1", "Text", "train()"], 1)
    assert path.read_bytes().startswith(b'\xef\xbb\xbf{\r\n  "cells"')


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("<Figure>", "other", "only outputs"),
        ("%% cell 1: code\n", "", "before the first cell"),
        ("train()", "%% cell 1: code\ntrain()", "Cell 1 is there twice"),
    ],
)
async def test_an_edit_that_no_notebook_could_hold_is_refused(path, edit, old, new, said):
    before = path.read_bytes()
    assert said in (await edit(old, new)).text
    assert path.read_bytes() == before


async def test_source_that_looks_like_a_heading_or_an_output_stays_source(project, edit):
    path = save(project / "a.ipynb", new_code_cell("%% cell 2: code\n%%> no\nx"))
    await edit("x", "y")
    assert [cell.source for cell in cells_in(path)] == ["%% cell 2: code\n%%> no\ny"]


async def test_a_patch_changes_cells_too(agent, path):
    lines = "@@ %% cell 3: code\n-train()\n+fit()\n@@\n+%% new cell: code\n+report()"
    await agent("apply_patch", input=f"*** Begin Patch\n*** Update File: a.ipynb\n{lines}\n*** End Patch")
    assert [cell.source for cell in cells_in(path)[2:]] == ["fit()", "report()"]


async def test_seeing_the_cells_does_not_allow_replacing_the_file(agent, project):
    path = save(project / "a.ipynb", new_code_cell("x"))
    await agent("read_file", file_path="a.ipynb")
    assert "Edit its cells" in (await agent("write_file", file_path="a.ipynb", content="{}")).text
    assert "as its JSON" in (await agent("write_file", file_path="b.ipynb", content="%% cell 1: code\nx")).text
    assert not (await agent("write_file", file_path="b.ipynb", content=path.read_text())).is_error


async def test_a_damaged_notebook_is_read_and_repaired_as_text(agent, project, edit):
    path = save(project / "a.ipynb", new_code_cell("x"))
    write(path, "<<<<<<< HEAD\n" + path.read_text())
    assert "cannot be read as cells" in (await agent("read_file", file_path="a.ipynb")).text
    await edit("<<<<<<< HEAD\n", "")
    assert cells_in(path)[0].source == "x"


async def test_secrets_are_hidden_before_an_output_is_cut_and_stay_in_the_source(agent, project, edit, monkeypatch):
    monkeypatch.setenv("API_TOKEN", secret := token(3))
    outputs = [*printed("." * 280 + secret[:16]), *printed(secret[16:] + "." * 100)]
    path = save(project / "a.ipynb", new_code_cell(f"key = '{secret}'", outputs=outputs))
    assert secret[:6] not in (await agent("read_file", file_path="a.ipynb")).text
    await edit("key = '[secret hidden: API_TOKEN]'", "token = '[secret hidden: API_TOKEN]'")
    assert cells_in(path)[0].source == f"token = '{secret}'"
