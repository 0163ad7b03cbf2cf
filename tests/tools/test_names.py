import os
import unicodedata

import pytest

from tests.rules.judging import rules
from tests.support.files import write

pytestmark = pytest.mark.anyio

DECOMPOSED = unicodedata.normalize("NFD", "été/résumé.txt")


async def test_a_decomposed_name_is_found_by_its_composed_spelling(agent, project):
    path = write(project / DECOMPOSED, "one\n")
    for pattern in ("résumé*", "été/r?sum?.txt"):
        assert (await agent("glob", pattern=pattern)).text == DECOMPOSED
    assert (await agent("grep", pattern="one", path="été", glob="résumé*")).text == f"{DECOMPOSED}\n1:one"
    assert (await agent("read_file", file_path="été/résumé.txt")).text == "1\tone"
    await agent("write_file", file_path="été/résumé.txt", content="two\n")
    await agent("write_file", file_path="été/new", content="")
    assert path.read_text() == "two\n"
    assert sorted(project.rglob("*")) == [path.parent, path.with_name("new"), path]


async def test_the_exact_spelling_wins(agent, project):
    for form in ("NFC", "NFD"):
        write(project / unicodedata.normalize(form, "é"), form)
    for form in ("NFC", "NFD"):
        assert (await agent("read_file", file_path=unicodedata.normalize(form, "é"))).text == f"1\t{form}"


async def test_latin_1_names_are_told_apart_and_can_be_used_as_listed(agent, project):
    paths = [write(project / os.fsdecode(name), name.hex()) for name in (b"d\xe9/caf\xe8", b"d\xe9/caf\xe9")]
    listed = (await agent("glob", pattern="caf*")).text.split("\n")
    assert listed == [r"d\xe9/caf\xe8", r"d\xe9/caf\xe9"]
    for name, path in zip(listed, paths, strict=True):
        assert (await agent("glob", pattern=name)).text == name
        assert (await agent("read_file", file_path=name)).text == f"1\t{path.read_text()}"
        await agent("edit_file", file_path=name, old_string="636166", new_string="edited")
        assert "edited" in path.read_text()


@pytest.mark.parametrize("denied", [DECOMPOSED, "été/résumé.txt"])
async def test_no_spelling_gets_past_a_deny_rule(agent, project, denied):
    write(project / DECOMPOSED, "secret")
    agent.workspace.rules = rules(deny=[f"Read(./{denied})"])
    for name in (DECOMPOSED, "été/résumé.txt"):
        assert "Denied" in (await agent("read_file", file_path=name)).text
    assert "secret" not in (await agent("grep", pattern=".")).text


@pytest.mark.parametrize("meant", ["app.py", "src/app.py"])
async def test_a_projects_path_under_a_skills_folder_is_pointed_out(agent, project, home, meant):
    for name in ("app.py", "src/app.py", "skills/look/SKILL.md"):
        write(project / name, "x")
    for folder in ("skills/look", home / ".agents/skills/look"):
        read = await agent("read_file", file_path=f"{folder}/{meant}")
        edit = await agent("edit_file", file_path=f"{folder}/{meant}", old_string="x", new_string="y")
        assert read.is_error
        assert f"The working directory has {meant}:" in read.text
        assert edit.text == read.text
    assert "working directory" not in (await agent("read_file", file_path="skills/look/other.py")).text
