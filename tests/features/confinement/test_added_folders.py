"""Folders that the user adds to a session."""

import pytest

from evener_tui.protocol import methods as wire
from tests.features.confinement.conftest import Confined
from tests.support.agent import calls, running, text_in
from tests.support.files import write

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["beside the project", "in the home folder"])
def library(request, tmp_path, home):
    folder = (home if "home" in request.param else tmp_path) / "library"
    write(folder / "lib.py", "old\n")
    return folder


def edit(path):
    return calls("read_file", file_path=str(path)), calls("write_file", file_path=str(path), content="new\n")


async def test_in_auto_all_that_is_written_there_unasked_is_undone_also_after_a_resume(auto, library):
    await auto.agent.call(wire.FOLDER_ADD, name=str(library))
    await auto.restart()
    assert await auto.run(f"cat {library}/lib.py") == "old"
    assert await auto.writable(f"{library}/lib.py", f"{library}/other") == []
    await auto.turn(*edit(library / "lib.py"), calls("write_file", file_path=f"{library}/sub/b.py", content="b\n"))
    assert [(library / name).read_text() for name in ("lib.py", "sub/b.py")] == ["new\n", "b\n"]
    assert f"- {library}" in text_in(auto.agent.request)
    await auto.agent.call(wire.REWIND_START)
    assert {each.name: each.read_text() for each in library.iterdir()} == {"lib.py": "old\n"}

    auto.agent.replies(calls("write_file", file_path=f"{library}/.git/hooks/pre-commit", content="x"), "done")
    await auto.agent.send("go")
    assert "a protected path" in auto.agent.status.question.approval.title


async def test_a_chosen_sandbox_opens_it_until_it_is_removed(repository, library):
    write(library / ".git/config", "")
    options = {"sandbox": "workspace-write", "permissions": "allow-all", "added_dirs": (str(library),)}
    async with running(repository, **options) as agent:
        paths = (f"{library}/lib.py", f"{library}/.git/config")
        assert await Confined(agent).writable(*paths) == [paths[0]]
        await agent.call(wire.FOLDER_REMOVE, name=str(library))
        assert await Confined(agent).writable(*paths) == []


async def test_what_cannot_be_added_is_refused_with_the_reason(project, home):
    write(home / ".ssh/config", "")
    (project / "keys").symlink_to(home / ".ssh")
    refusals = {"~": "home folder", "/": "home folder", "keys": "credentials", "none": "not a folder", ".": "already"}
    async with running(project) as agent:
        for name, why in refusals.items():
            with pytest.raises(wire.WireError, match=why):
                await agent.call(wire.FOLDER_ADD, name=name)
        assert agent.setup.options.added_dirs == ()


async def test_its_secrets_are_hidden_like_the_projects(auto, library):
    write(library / "deploy/.env", "LIBRARY_TOKEN=tok_9f8e7d6c5b4a39281706\n")
    await auto.agent.call(wire.FOLDER_ADD, name=str(library))
    assert await auto.run(f"grep -rh TOKEN {library}") == "LIBRARY_TOKEN=[secret hidden: LIBRARY_TOKEN]"
