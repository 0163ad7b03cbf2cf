"""The controls that act on a session as a whole: going to another, and forking, naming and exporting it."""

from __future__ import annotations

import asyncio
import os
from pathlib import Path

from msgspec.structs import replace

from evener_tui.client.draft import Draft
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.text import one_line
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.ui.switcher import Switcher, limits_of
from evener_tui.view.transcript.export import as_markdown


class SessionControls(ControlGroup):
    switcher: Switcher

    async def clear(self, _: Draft) -> None:
        conversation, left = self.conversation, self.current.last_session
        await self.switcher.open_session(
            conversation.host, wire.Start(conversation.cwd, conversation.options, clearing=True)
        )
        if left.saved_id:
            fate = "goes on with its turn" if left.busy else "is kept"
            self.remarks.say(f"This is a new session. The last one {fate}: /resume returns to it.")

    async def resume(self, typed: Draft) -> None:
        conversation = self.conversation
        current = self.current.last_session

        async def choose(ref: str) -> None:
            if current.saved_id and current.saved_id.startswith(wire.id_of(ref)):
                await self.switcher.leave_launcher()
            else:
                # A stored session has its own model, folders and sandbox.
                options = limits_of(conversation.target.options)
                await self.switcher.open_session(conversation.host, wire.Resume(conversation.cwd, options, ref))

        if name := typed.expanded().strip():
            try:
                await choose(name)
                return
            except Problem as error:
                if not await conversation.has_candidates(name, error):
                    raise
        from evener_tui.ui.controls.session_list import SessionList

        await SessionList(self, current.saved_id, choose).open(name)

    async def fork(self, _: Draft) -> None:
        conversation = self.conversation
        options = replace(conversation.options, permissions=conversation.status and conversation.status.permissions)
        await self.switcher.open_session(conversation.host, wire.Fork(conversation.cwd, options, self._stored_ref()))

    async def rename(self, typed: Draft) -> None:
        if typed.is_blank():
            raise Problem("Give the name after it, as in /rename Retry loop.")
        await self.conversation.rename(self._stored_ref(), typed.expanded())
        self.remarks.say(f"This session is now called “{one_line(typed.expanded(), 100)}”.")

    def _stored_ref(self) -> str:
        if not self.conversation.saved_id:
            raise Problem("This session is not stored yet. Send a message first.")
        return self.conversation.ref

    async def export(self, name: Draft) -> None:
        conversation = self.conversation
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
