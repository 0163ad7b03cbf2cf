"""Which conversation is on the screen, with its transcript."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from evener_tui.client.conversation import Conversation
from evener_tui.client.links import Links
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.view.transcript.banners import TAIL_BANNER, launcher_banner, welcome_banner
from evener_tui.view.transcript.entries import Banner
from evener_tui.view.transcript.fold import Transcript
from evener_tui.view.transcript.reading import TranscriptReading
from evener_tui.view.transcript.setup_notices import folded

if TYPE_CHECKING:
    from evener_tui.client.overview import Overview


class ConversationPage:
    """One conversation, and the reader's place in its transcript. It is that conversation's `Display`."""

    def __init__(self, links: Links, host: str, target: wire.Target, level: int, redraw: Callable[[], None]) -> None:
        self._whole = TranscriptReading(Transcript(), level)
        self._tail: TranscriptReading | None = None
        self._redraw = redraw
        self.conversation = Conversation(links, host, target, self)

    @property
    def reading(self) -> TranscriptReading:
        return self._tail or self._whole

    def show_tail(self, events: Sequence[ev.Event]) -> None:
        self._tail = TranscriptReading(Transcript(), self._whole.level)
        self._tail.transcript.add(Banner(TAIL_BANNER))
        for event in events:
            self._tail.transcript.apply(event)
        self._redraw()

    def drop_tail(self) -> None:
        self._whole.level, self._tail = self.reading.level, None
        self._redraw()

    def previewed(self, host: str, preview: wire.Preview) -> None:
        self._whole.transcript.add(Banner(launcher_banner(host, preview)))

    def opened(self, host: str, thread: wire.Thread) -> None:
        self._whole = TranscriptReading(Transcript(), self.reading.level)
        self._whole.transcript.add(Banner(welcome_banner(host, thread)))

    def show(self, event: ev.Event | ev.Live) -> None:
        self._whole.transcript.apply(event)

    def show_notices(self, notices: Sequence[ev.Notice]) -> None:
        home = "" if self.conversation.host else os.path.expanduser("~")
        for notice in folded(notices, self.conversation.cwd, home):
            self.show(notice)

    def forget_streamed(self) -> None:
        self._whole.transcript.forget_unsaved()

    def redraw(self) -> None:
        self._redraw()


class Current(Struct):
    """Parts keep this and not a conversation, since the `Switcher` may replace that between any two keys."""

    page: ConversationPage
    before_launcher: ConversationPage | None = None  # the session that the launcher was opened from, and Esc returns to
    overview: Overview | None = None  # once the user has opened it

    @property
    def conversation(self) -> Conversation:
        return self.page.conversation

    @property
    def reading(self) -> TranscriptReading:
        return self.page.reading

    @property
    def transcript(self) -> Transcript:
        return self.page.reading.transcript

    @property
    def last_session(self) -> Conversation:
        """The conversation on the screen or, in the launcher, the one that it was opened from."""
        return (self.before_launcher or self.page).conversation

    @property
    def tasks_waiting(self) -> int:
        """Those that are not on the screen. Until the overview is opened, only this session's host is known."""
        overview, own = self.overview, self.last_session
        listed = overview.waiting(but=(self.conversation.host, self.conversation.saved_id)) if overview else 0
        if own.status is None or (overview and overview.has_list_of(own.host)):
            return listed
        return listed + own.status.others_waiting
