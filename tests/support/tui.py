"""The TUI over a real runtime: in this process without a terminal, or as a program in a pseudo-terminal."""

import asyncio
import os
from contextlib import asynccontextmanager, contextmanager

from textual import events

from evener_tui.cli.arguments import parse
from evener_tui.cli.tui_run import build_app
from evener_tui.view.styled import plain
from evener_tui.widgets.lines import LinesWidget
from tests.support.program import PROGRAM
from tests.support.terminal import Terminal

READY = "% of "  # the status line's meter, which shows once the session is open


def model_flags(stub):
    return ("--model", "openai-compatible/stub", "--base-url", stub.url) if stub else ()


class Clock:
    """It stands still until a test moves it."""

    now = 0.0

    def __call__(self):
        return self.now


class Tui:
    def __init__(self, app, clock=None):
        self.app, self.clock = app, clock

    def wait(self, seconds):
        self.clock.now += seconds

    @property
    def text(self):
        return "\n".join(plain(line).rstrip() for widget in self.app.query(LinesWidget) for line in widget.lines)

    @property
    def draft(self):
        return self.app.editor.draft

    async def press(self, *keys):
        await self._post(events.Key(key, " " if key == "space" else key if len(key) == 1 else None) for key in keys)

    async def type(self, text):
        """Tab and a newline stand for the Tab and Enter keys."""
        await self.press(*({"\t": "tab", "\n": "enter", " ": "space"}.get(letter, letter) for letter in text))

    async def paste(self, text):
        await self._post([events.Paste(text)])

    async def until(self, condition):
        try:
            async with asyncio.timeout(20):
                while not condition():
                    await asyncio.sleep(0.005)
        except TimeoutError:
            raise AssertionError(f"It never happened:\n{self.text}") from None

    async def shows(self, words):
        await self.until(lambda: words in " ".join(self.text.split()))

    async def idle(self):
        await self.app.lifetime.settled()
        await self.until(lambda: self.app.current.conversation.saved_id and not self.app.current.conversation.busy)
        await self._post([])

    async def _post(self, messages):
        for message in messages:
            self.app.post_message(message)
        for _ in range(2):  # the input, then the redraw that it asks for
            handled = asyncio.Event()
            if self.app.call_later(handled.set):
                await asyncio.wait_for(handled.wait(), 20)


@asynccontextmanager
async def opened(project, *flags, stub=None, size=(80, 24)):
    clock = Clock()
    app = build_app(parse(["--dir", str(project), *model_flags(stub), *flags]), clock)
    try:
        async with app.run_test(size=size):
            await app.lifetime.settled()
            tui = Tui(app, clock)
            await tui.press()
            yield tui
            await app.lifetime.leave("quit")
    finally:
        await asyncio.to_thread(app.links.local.finish, wait=False)


@contextmanager
def in_terminal(project, *flags, stub=None, size=(80, 24), ready=READY, **env):
    with Terminal([*PROGRAM, *model_flags(stub), *flags], project, {**os.environ, **env}, *size) as terminal:
        terminal.wait_for(ready)
        yield terminal
