"""Following work on the plugin store or the skill store."""

from __future__ import annotations

import asyncio
from typing import TypeVar

from evener_tui.protocol import methods as wire
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.widgets.progress import ProgressDialog

P = TypeVar("P", wire.ReviewPlugin, wire.ChangePlugins, wire.ReviewSkills, wire.ChangeSkills)
R = TypeVar("R")

_POLL_SECONDS = 0.2


class StoreControls(ControlGroup):
    async def _watching(self, title: str, method: wire.Method[P, R], params: P) -> R:
        """Makes the call, and shows its progress until it is answered."""
        conversation, dialog = self.conversation, ProgressDialog(title)
        self.dialogs.open(dialog)
        call = asyncio.create_task(conversation.call(method, params))
        try:
            while not (await asyncio.wait([call], timeout=_POLL_SECONDS))[0]:
                asking = wire.Progress(params.operation_id, cancel=dialog.cancelled)
                dialog.steps = (await conversation.call(wire.PLUGIN_PROGRESS, asking)).lines
                self.remarks.redraw()
            if dialog.cancelled and (call.exception() or isinstance(params, wire.ReviewPlugin | wire.ReviewSkills)):
                raise asyncio.CancelledError  # as the user asked, so there is nothing to report
            return call.result()
        finally:
            call.cancel()
            dialog.closed = True
