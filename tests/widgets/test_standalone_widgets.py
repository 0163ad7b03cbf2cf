"""Each widget alone in an app that knows nothing of the TUI."""

import pytest
from textual import events, on
from textual.app import App

from evener_tui.client.draft import Chip, Draft
from evener_tui.protocol.limits import DRAFT_LIMIT
from evener_tui.protocol.reports import CompactionChoice, CompactionPlan
from evener_tui.view.composer.completion import Offers
from evener_tui.view.transcript.fold import Transcript
from evener_tui.view.transcript.reading import TranscriptReading
from evener_tui.widgets.standalone import (
    StandaloneComposer,
    StandaloneMenu,
    StandaloneReloadDialog,
    StandaloneTranscript,
)
from tests.ui.test_looks import INVENTORY, SKILLS, TURN

pytestmark = pytest.mark.anyio


class Plain(App):
    BINDINGS = (("f5", "own('f5')"), ("escape", "own('escape')"), ("x", "own('x')"))

    def __init__(self, widget):
        super().__init__()
        self.widget, self.heard, self.own_keys = widget, [], []

    def compose(self):
        yield self.widget

    def action_own(self, key):
        self.own_keys.append(key)

    @on(StandaloneComposer.Submitted)
    @on(StandaloneMenu.Chosen)
    @on(StandaloneMenu.Closed)
    @on(StandaloneTranscript.Requested)
    @on(StandaloneTranscript.Selected)
    @on(StandaloneReloadDialog.Answered)
    def hear(self, message):
        self.heard.append(message)

    @property
    def strips(self):
        return self.screen._compositor.render_strips()

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.strips)


async def test_the_composer_makes_chips_and_posts_the_draft():
    app = Plain(composer := StandaloneComposer(Offers(INVENTORY, ())))
    async with app.run_test() as pilot:
        await pilot.press(*"fix /ti")
        assert "What tidy is for." in app.text
        await pilot.press("tab", *"/changel", "tab", "backspace", "backspace")
        app.post_message(events.Paste("[b]now[/b]"))
        await pilot.press("left")
        assert "❯ fix /tidy [b]now[/b]" in app.text.replace("  ", " ")
        reverse = [each.text.strip() for each in app.strips[1] if each.style and each.style.reverse]
        assert reverse == ["/tidy", "]"]  # the chip, and the caret
        await pilot.press("enter", "enter", "f5", "escape")
        draft = Draft.of(["fix ", Chip("skill", "tidy"), " [b]now[/b]"])
        assert [(each.draft, each.steering) for each in app.heard] == [(draft, False)]
        assert (composer.editor.draft, app.own_keys) == (Draft(), ["f5", "escape"])
        await pilot.press("up")
        assert composer.editor.draft == draft


async def test_the_composer_says_why_it_refuses_a_paste():
    app = Plain(composer := StandaloneComposer(Offers(INVENTORY, ())))
    async with app.run_test() as pilot:
        app.post_message(events.Paste("a" * (DRAFT_LIMIT + 1)))
        await pilot.press("b")
        assert composer.editor.draft == Draft("b")
        assert ["over its limit" in each.message for each in app._notifications] == [True]


async def test_the_menu_narrows_and_posts_the_row_or_that_it_was_closed():
    app = Plain(StandaloneMenu(Offers(INVENTORY, ())))
    async with app.run_test() as pilot:
        await pilot.press(*"cha")
        assert ("/changelog" in app.text, "/tidy" in app.text) == (True, False)
        await pilot.press("down")
        assert "❯ /changelog" in app.text
        await pilot.press("enter")
        assert "/tidy" in app.text
        await pilot.press(*"xyz", "f5", "escape")
        chosen, closed = app.heard
        assert (chosen.offer[:2], type(closed)) == (("changelog", "command"), StandaloneMenu.Closed)
        assert app.own_keys == ["f5"]


async def test_the_transcript_follows_scrolls_and_posts_what_is_asked_of_it():
    app = Plain(widget := StandaloneTranscript(reading := TranscriptReading(Transcript(), 2)))
    async with app.run_test(size=(80, 8)) as pilot:
        for event in TURN:
            reading.transcript.apply(event)
        widget.redraw()
        await pilot.pause()
        assert ("It stops" in app.text, "fix the retry" in app.text) == (True, False)
        await pilot.press("pageup", "pageup", "escape")
        assert ("It stops" in app.text, "fix the retry" in app.text, app.own_keys) == (False, True, ["escape"])
        await pilot.press("ctrl+o", "g", "c", "escape")
        y, row = next(each for each in enumerate(app.text.splitlines()) if "retry" in each[1])
        await pilot.click(offset=(row.index("retry"), y), times=2)
        requested, selected = app.heard
        assert (requested.action, requested.entry.event, selected.text) == ("copy", TURN[1], "retry")


@pytest.mark.parametrize(
    ("last", "choice"),
    [("enter", CompactionChoice(("house-rules", "pdf"), "hi", ("house-rules",), ())), ("escape", None)],
)
async def test_the_reload_dialog_posts_its_answer_once(last, choice):
    app = Plain(StandaloneReloadDialog(CompactionPlan(SKILLS, "", 171_000, 18_000, 200_000, 175_000, True)))
    async with app.run_test() as pilot:
        await pilot.press("down", "space", "tab", *"hi")
        assert "[ ] change-summary" in app.text
        assert "Note to carry forward: hi" in app.text
        await pilot.press(last, "enter")
        assert [each.choice for each in app.heard] == [choice]
        assert not app.text.strip()
