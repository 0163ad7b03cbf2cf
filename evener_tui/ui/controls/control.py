"""When a draft invokes a built-in control, and running it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping

from evener_tui.client.draft import Draft
from evener_tui.lazy_regex import lazy_regex
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.controls import CONTROLS, Control
from evener_tui.ui.current import Current
from evener_tui.ui.lifetime import Lifetime
from evener_tui.view.composer.completion import MenuOffer, Offers

_INVOCATION = lazy_regex(r"/([a-z-]+)(?:\s+|\Z)")
RunControl = Callable[[Draft], Awaitable[None]]  # given what was typed after the name


class Controls:
    def __init__(self, table: Mapping[str, RunControl], current: Current, lifetime: Lifetime) -> None:
        self.by_name = {control.name: control for control in CONTROLS}
        self._runs = {control: table[control.name] for control in CONTROLS}  # a row with none fails at the start
        self._current, self._lifetime = current, lifetime
        self._offers: tuple[wire.Setup, Offers] | None = None

    @property
    def offers(self) -> Offers:
        """The controls, skills and commands of the conversation on the screen. It is a new object when they change."""
        conversation = self._current.conversation
        if self._offers is None or self._offers[0] is not conversation.setup:
            here = ("anywhere", "launcher" if conversation.launching else "session")
            usable = (each for each in self.by_name.values() if each.where in here)
            builtins = [MenuOffer(each.name, "built-in", each.hint, each.description) for each in usable]
            yielding = {each.name for each in self.by_name.values() if each.yields}
            self._offers = (conversation.setup, Offers(conversation.setup.diagnostics, builtins, yielding))
        return self._offers[1]

    def invoked_by(self, draft: Draft) -> tuple[Control, Draft] | None:
        """The control that `draft` starts with, and its arguments. The launcher also keeps the session's names."""
        found = _INVOCATION.match(draft.text)
        if found is None or (control := self.by_name.get(found[1])) is None:
            return None
        if control.where == "launcher" and not self._current.conversation.launching:
            return None
        if control.name in self.offers.yielded:
            return None
        return control, draft[found.end() :]

    def is_undecided(self, draft: Draft) -> bool:
        """Whether `draft` names a control that yields, while the skills and commands are still unknown."""
        invoked = self.invoked_by(draft)
        return bool(invoked and invoked[0].yields and not self._lifetime.started)

    async def decided(self) -> None:
        await self._lifetime.settled()

    async def run(self, control: Control, arguments: Draft) -> None:
        if not (control.hint or arguments.is_blank()):
            raise Problem(f"/{control.name} takes no arguments. To send this as a message, put a space in front of it.")
        if control.waits:
            await self._lifetime.settled()
            if control.where == "session" and not self._current.conversation.launching:
                await self._current.conversation.open()
        await self._runs[control](arguments)
