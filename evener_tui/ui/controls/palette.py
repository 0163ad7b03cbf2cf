"""The palette: every control, skill and command, and the actions that have only a key."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from evener_tui.client.draft import Chip, Draft
from evener_tui.protocol import methods as wire
from evener_tui.text import one_line
from evener_tui.ui.controls.control import Controls
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.view import keys
from evener_tui.view.composer.completion import MenuOffer, Offers
from evener_tui.view.composer.editor import Editor
from evener_tui.view.styled import padded
from evener_tui.widgets.picker import Action, Pick, Picker

_PALETTE_KEYS: tuple[keys.Action, ...] = ("browse", "external_editor", "recover", "next_mode", "next_detail", "repaint")


class CommandPalette(ControlGroup):
    editor: Editor
    controls: Controls

    def open(self, perform: Callable[[keys.Action], None]) -> None:
        """Unlike the slash menu it discovers afresh, so it shows what a /reload would add."""
        conversation, known = self.conversation, self.controls.offers
        by_row: dict[str, Callable[[], object]] = {}

        def picks(offers: list[MenuOffer]) -> list[Pick]:
            rows: list[tuple[str, str, str, Callable[[], object]]]
            rows = [(f"/{each.name}", each.kind, each.description, partial(self._take, each)) for each in offers]
            keyed = (binding for binding in keys.MAIN if binding.action in _PALETTE_KEYS)
            rows += [(keys.spelled(each.keys), "key", each.help, partial(perform, each.action)) for each in keyed]
            by_row.update({f"{name} {kind}": run for name, kind, _, run in rows})
            return [
                Pick(
                    f"{name} {kind}",
                    (
                        *padded([(name, "")], self.dialogs.width * 3 // 10),
                        (f" {kind:9}{one_line(about[:300], 200)}", "muted"),
                    ),
                    f"{name[1:] if kind != 'key' else name} {about[:200]}",
                )
                for name, kind, about, _ in rows
            ]

        picker = Picker(
            "Palette", picks(known.every_builtin + known.inline), {"enter": Action("run", lambda key: by_row[key]())}
        )
        self.dialogs.open(picker)

        async def add_what_is_new() -> None:
            target = wire.Target(conversation.cwd, conversation.setup.options)
            fresh = Offers((await conversation.call(wire.CATALOG_READ, target)).setup.diagnostics, ()).inline
            new = [
                each._replace(description=f"(after /reload) {each.description}")
                for each in fresh
                if not known.has(each)
            ]
            picker.offer(picks(known.every_builtin + known.inline + new))

        self.tasks.start(add_what_is_new())

    def _take(self, offer: MenuOffer) -> None:
        if offer.kind == "built-in":
            control = self.controls.by_name[offer.name]
            self.typeahead.hold_keys_during(self.controls.run(control, Draft()), secret=control.asks_for_secret)
        else:
            self.editor.place(self.editor.cursor, Chip("skill" if offer.kind == "skill" else "command", offer.name))
