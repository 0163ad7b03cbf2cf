"""Keeping an API key out of messages and the input history, unless the user insists on sending it."""

from __future__ import annotations

from evener_tui.client.draft import Draft
from evener_tui.client.tasks import Disk
from evener_tui.problem import Problem

_WARNING = "This draft holds one of your API keys, so it was not sent. Send it again to send it all the same."


class KeyGuard:
    """It knows this machine's keys. The session's host checks for its own: see `Input.refuse_keys`."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._keys: frozenset[str] = frozenset()
        self._warned = ""  # the text of the draft that was last held back

    async def learn(self) -> None:
        self._keys = await self._disk.run(_configured_keys)

    def holds_key(self, draft: Draft) -> bool:
        text = draft.expanded()
        return bool(text) and (text == self._warned or any(key in text for key in self._keys))

    def check(self, draft: Draft) -> None:
        """Raises the first time that it is given a draft with a key."""
        if draft.expanded() != self._warned:
            self._warned = ""
            if self.holds_key(draft):
                raise self.warning(draft)

    def warning(self, draft: Draft) -> Problem:
        self._warned = draft.expanded()
        return Problem(_WARNING)

    def take_consent(self, message: Draft) -> bool:
        """Whether the user has just sent `message` again after a warning, alone or as a control's argument."""
        warned, self._warned = self._warned, ""
        return bool(warned) and warned.endswith(message.expanded())


def _configured_keys() -> frozenset[str]:
    from evener_tui.config.keys import secret_values

    return secret_values()
