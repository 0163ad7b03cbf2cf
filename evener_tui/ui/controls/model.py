"""`/model` and `/effort`: the session's model or, in the launcher, the new session's."""

from __future__ import annotations

from collections.abc import Sequence

from evener_tui.client.draft import Draft
from evener_tui.client.key_guard import KeyGuard
from evener_tui.config.options import Effort
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.messages import ModelInfo
from evener_tui.text import short_number
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.ui.remarks import Clipboard
from evener_tui.ui.switcher import Switcher
from evener_tui.widgets.picker import Action, Pick, Picker

_ADD = Pick("", (("Add a provider…", "bold"), ("  a login, a key, or a server's address", "muted")), "add a provider")
_SEARCH = {  # by what choosing it sets
    True: Pick(
        "search on", (("Turn web search on", "bold"), ("  sends queries out · $0.01 each", "muted")), "web search"
    ),
    False: Pick("search off", (("Turn web search off", "bold"),), "web search"),
}
_EFFORTS: dict[str, Effort | None] = {"default": None, "low": "low", "medium": "medium", "high": "high"}


class ModelControls(ControlGroup):
    switcher: Switcher
    keys: KeyGuard
    clipboard: Clipboard

    async def choose(self, typed: Draft) -> None:
        if not typed.is_blank():
            await self._switch_to(typed.expanded().strip())
            return
        conversation = self.conversation
        self.remarks.say("Asking the providers for their models…")
        found = await conversation.call(wire.MODEL_LIST, wire.Target(conversation.cwd, conversation.options))
        self.remarks.clear()
        current = conversation.status.model if conversation.status else conversation.options.model
        searches = conversation.status.web_search if conversation.status else None
        settings = [_ADD] if searches is None else [_ADD, _SEARCH[not searches]]
        self.dialogs.open(
            Picker(
                "Model",
                [*settings, *_picks(found.models)],
                {"enter": Action("choose", self._chosen)},
                current=current if len(found.models) > 1 else None,
                remark=" ".join(found.problems),
                takes_typed=True,
            )
        )

    async def choose_effort(self, typed: Draft) -> None:
        conversation, level = self.conversation, typed.expanded().strip().lower()
        ref, status = conversation.ref, conversation.status
        assert status

        async def choose(level: str) -> None:
            await conversation.call(wire.EFFORT_SET, wire.SetEffort(ref, _EFFORTS[level]))
            self.remarks.say(f"The effort is {level}, from the next request on.")

        if level in _EFFORTS:
            await choose(level)
        elif level:
            raise Problem(f"The effort is one of {', '.join(_EFFORTS)}.")
        elif not (status.takes_effort or status.effort):
            raise Problem(f"This session knows of no effort setting for {status.model}.")
        else:
            actions = {"enter": self.action("choose", choose)}
            picks = [Pick(each, ((each, ""),)) for each in _EFFORTS]
            remark = "More effort means more reasoning, time and cost."
            self.dialogs.open(Picker("Effort", picks, actions, current=status.effort, remark=remark))

    async def _set_search(self, on: bool) -> None:
        await self.conversation.call(wire.WEB_SEARCH_SET, wire.SetWebSearch(self.conversation.ref, on))
        self.remarks.say(f"Web search is {'on' if on else 'off'}, in later sessions too.")

    def _chosen(self, name: str) -> None:
        if name in (_SEARCH[True].value, _SEARCH[False].value):
            self.typeahead.hold_keys_during(self._set_search(name == _SEARCH[True].value))
            return
        if name != _ADD.value:
            self.typeahead.hold_keys_during(self._switch_to(name))
            return
        from evener_tui.ui.provider_setup import ProviderSetup

        setup = ProviderSetup(*self.common, self.clipboard, self._added)
        self.typeahead.hold_keys_during(setup.begin(), secret=True)

    async def _added(self, provider: str, models: Sequence[ModelInfo]) -> None:
        await self.keys.learn()
        remark = f"{provider} is saved." + ("" if models else f" It lists no model: type one as {provider}/NAME.")
        actions = {"enter": Action("choose", self._chosen)}
        self.dialogs.open(Picker(f"Model of {provider}", _picks(models), actions, remark=remark, takes_typed=True))

    async def _switch_to(self, name: str) -> None:
        conversation = self.conversation
        if conversation.follower:
            await conversation.call(wire.MODEL_SET, wire.Named(conversation.ref, name))
        else:
            target = wire.Target(conversation.cwd, conversation.options.switched_to(name))
            await self.switcher.open_launcher(conversation.host, target)


def _picks(models: Sequence[ModelInfo]) -> list[Pick]:
    return [
        Pick(each.id, ((each.id, ""), (f"  {short_number(each.window)} window" if each.window else "", "muted")))
        for each in models
    ]
