"""The controls that act on a session as a whole: going to another, and exporting it."""

from __future__ import annotations

import asyncio
import os
import posixpath
import time
from pathlib import Path

from msgspec import Struct

from evener_tui.client.draft import Draft
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.ui.current import Current
from evener_tui.ui.modes.dialogs import Dialogs
from evener_tui.ui.remarks import Remarks
from evener_tui.ui.switcher import Switcher, limits_of
from evener_tui.ui.typeahead import Typeahead
from evener_tui.view.export import as_markdown
from evener_tui.widgets.picker import Action, Pick, Picker


class SessionControls(Struct, frozen=True):
    current: Current
    dialogs: Dialogs
    typeahead: Typeahead
    remarks: Remarks
    switcher: Switcher

    async def clear(self, _: Draft) -> None:
        conversation, left = self.current.conversation, self.current.last_session
        await self.switcher.open_session(conversation.host, wire.Target(conversation.cwd, conversation.options))
        if left.saved_id:
            fate = "goes on with its turn" if left.busy else "is kept"
            self.remarks.say(f"This is a new session. The last one {fate}: /resume returns to it.")

    async def resume(self, typed: Draft) -> None:
        conversation = self.current.conversation
        current = self.current.last_session

        async def choose(ref: str) -> None:
            if current.saved_id and current.saved_id.startswith(wire.id_of(ref)):
                await self.switcher.leave_launcher()
            else:
                # A stored session has its own model, folders and sandbox.
                options = limits_of(conversation.target.options)
                await self.switcher.open_session(conversation.host, wire.Resume(conversation.cwd, options, ref))

        if not typed.is_blank():
            await choose(typed.expanded().strip())
            return
        threads = (await conversation.call(wire.THREAD_LIST, wire.Nothing())).threads
        if not threads:
            raise Problem("There are no stored sessions yet.")
        picks = [
            Pick(
                each.ref,
                (
                    (time.strftime("%b %d %H:%M  ", time.localtime(each.updated)), "muted"),
                    ("this one  " if each.id == current.saved_id else "live  " * each.live, "good"),
                    (f"{posixpath.basename(each.cwd)}: " * (each.cwd != conversation.cwd), "accent"),
                    (each.title or each.problem, "error" if each.problem else ""),
                ),
                f"{each.title} {each.cwd} {each.id}",
                ((f"{each.id} in {each.cwd}\n", "muted"), (each.problem or each.title, "")),
            )
            for each in sorted(threads, key=lambda thread: thread.cwd != conversation.cwd)
        ]
        self.dialogs.open(
            Picker(
                "Resume", picks, {"enter": Action("resume", lambda ref: self.typeahead.hold_keys_during(choose(ref)))}
            )
        )

    async def export(self, name: Draft) -> None:
        conversation = self.current.conversation
        wanted = name.expanded().strip() or f"evener-{wire.id_of(conversation.ref)}.md"
        path = Path(os.getcwd() if conversation.host else conversation.cwd, os.path.expanduser(wanted))
        assert conversation.follower
        events = list(conversation.follower.events)

        def write() -> None:
            with path.open("x", encoding="utf-8") as file:
                file.write(as_markdown(events))

        try:
            await asyncio.to_thread(write)
        except OSError as error:
            raise Problem(f"{path} was not written: {error.strerror}. Give /export another path.") from None
        self.remarks.say(f"Wrote {path}")
