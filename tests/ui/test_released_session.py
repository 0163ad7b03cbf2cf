"""This TUI attached to a live session of the first release."""

import asyncio
import os

import pytest

from evener_tui.client.draft import Draft
from tests.support.files import write
from tests.support.released import program
from tests.support.terminal import Terminal
from tests.support.tui import READY, model_flags, opened


@pytest.mark.anyio
async def test_what_it_lacks_is_refused_in_words_and_the_rest_works(project, stub, released):
    write(project / ".evener/commands/review.md", "Review $ARGUMENTS.")
    write(project / "notes.txt", "A note.")
    with Terminal([*program(released), *model_flags(stub)], project, os.environ, 80, 24) as owner:
        await asyncio.to_thread(owner.wait_for, READY)
        await asyncio.to_thread(owner.play, ("/review it\r", "   ok"))
        async with opened(project, "--continue", size=(100, 30)) as tui:
            await tui.shows("▸ /review expanded")
            for typed, method in (("cost", "cost/read"), ("effort low", "effort/set"), ("plan it", "mode/set")):
                await tui.type(f"/{typed}\n")
                await tui.shows(f"too old for this (thread/{method})")
                await tui.until(lambda: tui.draft)
                await tui.press("ctrl+u")
            await tui.press("shift+tab")
            await tui.shows("too old for this (thread/mode/set)")
            await tui.type("/context\n")
            await tui.shows("reserve for the answer")
            await tui.press("escape")
            await tui.type("/trust\ny")
            await tui.shows("is now trusted")
            await tui.type("@notes")
            await tui.shows("too old to attach a file")
            await tui.type("\t\n")
            await tui.until(lambda: len(stub.requests) == 2)
            assert tui.draft == Draft()
    assert stub.requests[1]["messages"][-1]["content"].strip() == "@notes.txt"
