"""What the command line asks of the TUI beyond a session: to choose one from the list, and to send a prompt."""

from __future__ import annotations

from msgspec.structs import replace

from evener_tui.client.draft import Draft
from evener_tui.client.history import InputHistory
from evener_tui.protocol import methods as wire
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.ui.lifetime import Lifetime
from evener_tui.ui.sending import Sender
from evener_tui.ui.switcher import Switcher


class StartUp(ControlGroup):
    lifetime: Lifetime
    switcher: Switcher
    sender: Sender
    history: InputHistory

    async def finish(self, prompt: str) -> None:
        await self.lifetime.settled()
        if self.lifetime.ending:
            return
        if self.lifetime.undecided:
            await self._offer_sessions(self.lifetime.undecided, prompt)
        elif prompt:
            await self.sender.submit_text(prompt)

    async def _offer_sessions(self, target: wire.Resume, prompt: str) -> None:
        """The list lies over a new session, which is what Esc leaves."""
        from evener_tui.ui.controls.session_list import SessionList

        async def choose(ref: str) -> None:
            await self.switcher.open_session(self.conversation.host, replace(target, ref=ref))
            if prompt:
                await self.sender.submit_text(prompt)

        if prompt:
            self.history.add(Draft(prompt))
            said = "Your prompt goes to the session that you choose. If you choose none, Up brings it back."
            self.current.transcript.note("prompt", said)
        await SessionList(self, "", choose).open(target.ref)
