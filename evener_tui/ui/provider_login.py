"""Logging in to a provider from `/model`. The browser is on this machine, and the session's host keeps the tokens."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial

from evener_tui.client.tasks import Work
from evener_tui.config.presets import PRESETS
from evener_tui.protocol import methods as wire
from evener_tui.protocol.logins import (
    CONTINUE_WITH_CHATGPT,
    MANAGE_USAGE,
    PLAN_TERMS,
    PLAN_WELCOME,
    Logins,
    Registration,
)
from evener_tui.protocol.messages import ModelInfo
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.ui.remarks import Clipboard
from evener_tui.view.parts import Text
from evener_tui.widgets.login_dialog import LoginDialog
from evener_tui.widgets.pager import Pager

LoginStep = tuple[str, str, Callable[[], None]]  # its name, what it is, and what choosing it does


class ProviderLogin(ControlGroup):
    clipboard: Clipboard
    added: Callable[[str, Sequence[ModelInfo]], Awaitable[None]]  # given the provider's name and models

    async def choices(self) -> list[LoginStep]:
        """None on a host that is too old for logins."""
        try:
            return list(self._choices(await self.conversation.call(wire.LOGIN_LIST, wire.Nothing())))
        except wire.WireError as error:
            if error.code != wire.METHOD_NOT_FOUND:
                raise
            self.remarks.say(f"For logins, upgrade the evener-tui on {self.conversation.host}.")
            return []

    def _choices(self, logins: Logins) -> Iterator[LoginStep]:
        accounts = [each for each in logins.known if each.provider == "chatgpt"]
        for each in accounts:
            about = each.label + (" · in use" if each in logins.active else "")
            yield CONTINUE_WITH_CHATGPT, about, partial(self._start, self._log_in, each)
        about = "with another account" if accounts else "use your Plus or Pro plan"
        yield CONTINUE_WITH_CHATGPT, about, partial(self._start, self._log_in, Registration("chatgpt"))
        yield "Log in to OpenRouter", "in a browser", partial(self._start, self._log_in, Registration("openrouter"))
        for each in logins.active:
            name = PRESETS[each.provider].login_name
            yield f"Log out of {name}", "forget its tokens", partial(self._start, self._log_out, each)

    def _start(self, work: Callable[[Registration], Work], account: Registration) -> None:
        self.typeahead.hold_keys_during(work(account), secret=True)

    async def _log_out(self, account: Registration) -> None:
        said = await self.conversation.call(wire.LOGIN_REMOVE, wire.OnLogin(account.provider))
        self.remarks.say(" ".join(said.lines))

    async def _log_in(self, account: Registration) -> None:
        conversation = self.conversation
        here, provider, preset = conversation.links.local, account.provider, PRESETS[account.provider]

        async def send(text: str) -> None:
            await here.call(wire.LOGIN_PASTE, wire.PastedLogin(provider, text))

        async def cancel() -> None:
            await here.call(wire.LOGIN_CANCEL, wire.OnLogin(provider))

        async def wait() -> None:
            try:
                credentials = await here.call(wire.LOGIN_WAIT, wire.OnLogin(provider))
                saved = await conversation.call(wire.LOGIN_SAVE, wire.SaveLogin(credentials))
            except wire.WireError:
                if dialog.closed:  # the user gave up
                    return
                raise
            finally:
                dialog.closed = True
            await self._welcome(provider, saved)

        begun = await here.call(wire.LOGIN_START, wire.StartLogin(account))
        host = f" --host {self.conversation.host}" if self.conversation.host else ""
        dialog = LoginDialog(
            CONTINUE_WITH_CHATGPT if preset.is_plan else f"Log in to {preset.login_name}",
            begun.url,
            f"evener-tui login {provider}{host}",
            copy=lambda: self.clipboard.copy(begun.url, "The address"),
            pasted=lambda text: self.tasks.start(send(text)),
            cancel=lambda: self.tasks.start(cancel()),
            terms=PLAN_TERMS if preset.is_plan else "",
            takes_code=begun.takes_code,
        )
        self.dialogs.open(dialog)
        self.tasks.start(wait())

    async def _welcome(self, provider: str, saved: wire.SavedLogin) -> None:
        async def choose_model() -> None:
            await self.added(provider, saved.models)
            if saved.problems:
                self.remarks.complain(f"You are logged in. {' '.join(saved.problems)}")

        if not (PRESETS[provider].is_plan and saved.is_first):
            await choose_model()
            return
        lines = ("Requests to chatgpt/ models count towards your plan's usage.", MANAGE_USAGE)
        got_it = self.choice("Got it", choose_model)
        self.dialogs.open(Pager(PLAN_WELCOME, [Text.of(each) for each in lines], {"enter": got_it}))
