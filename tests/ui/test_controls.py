"""Who gets a name that both a control and the user have, and the controls that leave a session."""

import pytest

from tests.support.agent import skills_in, text_in
from tests.support.files import write, write_skill
from tests.support.tui import in_terminal, opened

pytestmark = pytest.mark.anyio


async def test_clear_starts_afresh_with_the_same_model_and_keeps_the_old_session(project, stub):
    async with opened(project, stub=stub) as tui:
        await tui.type("first words\n")
        await tui.idle()
        await tui.type("/clear\n")
        await tui.shows("The last one is kept")
        assert "first words" not in tui.text
        await tui.type("second words\n")
        await tui.idle()
        await tui.type("/resume\n")
        await tui.shows("first words")
    assert ["first words" in text_in(request) for request in stub.requests] == [True, False]


def test_exit_quits(project):
    with in_terminal(project) as terminal:
        terminal.send("/exit\r")
        assert terminal.wait_for_exit() == 0


async def test_only_a_later_control_yields_its_name_and_the_palette_still_has_it(project, stub):
    for name in ("clear", "status"):
        write(project / f".evener/commands/{name}.md", f"My {name}: $ARGUMENTS")
    async with opened(project, stub=stub) as tui:
        await tui.type("/status \n")
        await tui.shows("Permissions ask")
        await tui.press("escape")
        await tui.type("/clear the cache\n")
        await tui.idle()
        await tui.press("f2")
        await tui.type("clear Start a new\n")
        await tui.shows("This is a new session")
    assert [skills_in(request, "command") for request in stub.requests] == [[("clear", "My clear: the cache")]]


def test_a_name_typed_before_the_session_is_open_still_goes_to_the_users_skill(project, stub):
    write_skill(project / "skills", "exit", "Write an exit interview.\n")
    with in_terminal(project, stub=stub, ready="Type a message") as terminal:
        terminal.send("/exit \r")
        terminal.wait_for("exit delivered whole")
    assert skills_in(stub.requests[0]) == [("exit", "Write an exit interview.\n")]
