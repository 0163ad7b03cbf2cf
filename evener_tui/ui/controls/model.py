"""`/model`: the session's model or, in the launcher, the new session's."""

from __future__ import annotations

from msgspec import Struct

from evener_tui.client.draft import Draft
from evener_tui.protocol import methods as wire
from evener_tui.text import short_number
from evener_tui.ui.current import Current
from evener_tui.ui.modes.dialogs import Dialogs
from evener_tui.ui.remarks import Remarks
from evener_tui.ui.switcher import Switcher
from evener_tui.ui.typeahead import Typeahead
from evener_tui.widgets.picker import Action, Pick, Picker

_NO_MODELS = (
    "For a real model, start with ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY set, "
    "or type a name such as ollama/NAME."
)


class ModelChoice(Struct, frozen=True):
    current: Current
    dialogs: Dialogs
    typeahead: Typeahead
    remarks: Remarks
    switcher: Switcher

    async def choose(self, typed: Draft) -> None:
        conversation = self.current.conversation
        options = conversation.options

        async def choose(name: str) -> None:
            if conversation.follower:
                await conversation.call(wire.MODEL_SET, wire.Named(conversation.ref, name))
            else:
                await self.switcher.open_launcher(
                    conversation.host, wire.Target(conversation.cwd, options.switched_to(name))
                )

        if not typed.is_blank():
            await choose(typed.expanded().strip())
            return
        self.remarks.say("Asking the providers for their models…")
        found = await conversation.call(wire.MODEL_LIST, wire.Target(conversation.cwd, options))
        self.remarks.say("")
        picks = [
            Pick(each.id, ((each.id, ""), (f"  {short_number(each.window)} window" if each.window else "", "muted")))
            for each in found.models
        ]
        self.dialogs.open(
            Picker(
                "Model",
                picks,
                {"enter": Action("choose", lambda name: self.typeahead.hold_keys_during(choose(name)))},
                current=conversation.status.model if conversation.status else options.model,
                remark=" ".join([*found.problems, _NO_MODELS * (len(picks) == 1)]).strip(),
                takes_typed=True,
            )
        )
