"""Dropped files, names with spaces, and scripts that are not written like English."""

import base64
import shlex
from urllib.parse import quote

import pytest

from tests.support.agent import skills_in, text_in
from tests.support.files import write, write_skill
from tests.support.tui import opened

pytestmark = pytest.mark.anyio
PNG = b"\x89PNG\r\n\x1a\n" + bytes(30)

DROPS = {
    "bare": str,
    "escaped": lambda path: path.replace(" ", "\\ ").replace("'", "\\'") + " ",
    "quoted": lambda path: shlex.quote(path) + " ",
    "an address": lambda path: f"file://{quote(path)}\r\n",
}


@pytest.mark.parametrize("spelt", DROPS.values(), ids=DROPS)
async def test_a_dropped_image_is_attached_however_the_terminal_spells_its_path(project, tmp_path, stub, spelt):
    image = write(tmp_path / "Ann's shot 9.41\u202fAM.PNG", PNG)
    async with opened(project, stub=stub) as tui:
        await tui.type("see ")
        await tui.paste(spelt(str(image)))
        await tui.type("here\n")
        await tui.idle()
    assert f"see [image: {image}] here" in text_in(stub.requests[0])
    assert base64.b64encode(PNG).decode() in str(stub.requests[0])


async def test_a_pasted_path_can_stay_text(project):
    both = " ".join(str(write(project / name, PNG)) for name in ("a.png", "b.png"))
    async with opened(project) as tui:
        await tui.paste(both)
        await tui.until(lambda: len(tui.draft.atoms) == 2)
        await tui.press("ctrl+z")
        assert tui.draft.text == both
        await tui.paste(f" and {both}")
        await tui.paste(" /elsewhere/c.png")
        await tui.shows("c.png does not exist. Its path was pasted as text.")
        assert tui.draft.text == f"{both} and {both} /elsewhere/c.png"


@pytest.mark.parametrize("before", ["请用", "これを、", "ใช้"])
async def test_a_script_without_spaces_has_words_too(project, stub, before):
    write_skill(project / "skills", "week")
    write(project / "p.png", PNG)
    async with opened(project, stub=stub) as tui:
        await tui.type(f"{before}/wee\t{before}@p.png{before} a/wee")
        assert tui.app.composing.menu is None
        await tui.type("\n")
        await tui.idle()
    assert [name for name, _ in skills_in(stub.requests[0])] == ["week"]
    assert f"[image: p.png]{before}" in text_in(stub.requests[0])


@pytest.mark.parametrize("typed", ["@./old\t", "@./old\t\x7f\x7f\t"])
async def test_completion_goes_on_inside_a_folder_with_a_space(project, stub, typed):
    write(project / "old notes/plan b.md", "The plan.")
    async with opened(project, stub=stub) as tui:
        await tui.press(*({"\t": "tab", "\x7f": "backspace"}.get(key, key) for key in typed))
        await tui.type("pl\t\n")
        await tui.idle()
    assert "The plan." in text_in(stub.requests[0])
