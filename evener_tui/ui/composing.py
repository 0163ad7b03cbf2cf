"""What a key does while the composer has the keyboard."""

from __future__ import annotations

import asyncio
import re
from typing import TYPE_CHECKING

from evener_tui.client.draft import Chip, Draft, Picture
from evener_tui.client.draft_items import to_items
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.ui import builtins
from evener_tui.view import keys
from evener_tui.view.completion import Menu, Offer, Offers
from evener_tui.view.styled import Line
from evener_tui.widgets.slash_menu import ROWS

if TYPE_CHECKING:
    from evener_tui.ui.app import EvenerApp

_IMAGE = re.compile(r".*\.(?:png|jpe?g|gif|webp)", re.I)
_TYPED_IMAGE = re.compile(r"(?<![^\s(\[])@([^\s\0]{1,500}\.(?:png|jpe?g|gif|webp))(?![\w/-])", re.I)


class Composing:
    def __init__(self, app: EvenerApp) -> None:
        self.menu: Menu | None = None
        self._app, self._editor = app, app.editor
        self._offers: tuple[wire.Setup, Offers] | None = None
        self._search: asyncio.Task[bool] | None = None

    @property
    def offers(self) -> Offers:
        conversation = self._app.conversation
        if self._offers is None or self._offers[0] is not conversation.setup:
            usable = builtins.offers(launching=conversation.launching)
            self._offers = (conversation.setup, Offers(conversation.setup.diagnostics, usable))
            if self.menu:
                self.menu.query = None
        return self._offers[1]

    def press(self, key: keys.Key) -> str:
        """Returns the action of `keys.MAIN` that the key stands for, unless it was used up here."""
        editor, action = self._editor, keys.MAIN_ACTIONS.get(key.name, "")
        self.update_menu()
        if self.menu and key.name in ("tab", "enter") and (rows := self._rows_to_come()):
            self._app.typeahead.wait_for(rows, again=key)
            return ""
        if self.menu and self._press_in_menu(self.menu, keys.MENU_ACTIONS.get(key.name, "")):
            return ""
        if key.name == "ctrl+k" and not editor.draft:
            return "palette"
        if key.text:
            editor.type(key.text)
            self.update_menu()
            self.menu = self.menu or Menu.opened_by(key.text, editor)
        elif action == "newline":
            editor.type("\n")
        elif action == "unfold":
            editor.unfold()
        elif action == "send" and editor.draft.text.endswith("\\", 0, editor.cursor):
            editor.replace(range(editor.cursor - 1, editor.cursor), Draft("\n"))
        elif editing := keys.EDITING_ACTIONS.get(key.name):
            editor.act(editing)
            if not editing.endswith(("left", "right")):  # recalled or undone text never has a menu
                self.menu = None
        else:
            return action
        return ""

    def submit(self, *, steering: bool = False) -> None:
        app, draft = self._app, self._editor.draft
        self.menu = None
        if invoked := builtins.invoked_by(draft, launching=app.conversation.launching):
            app.outbox.remember(self._editor.take())
            app.first(builtins.run(app, *invoked), or_restore=draft)
            return
        if _TYPED_IMAGE.search(draft.text):
            app.first(self._send_with_typed_images(steering))
        else:
            self._send(steering)

    def _send(self, steering: bool) -> None:
        app, draft = self._app, self._editor.draft
        if app.conversation.follower or app.conversation.launching:
            app.conversation.setup.capabilities.check(to_items(draft))
        app.outbox.remember(self._editor.take())
        app.outbox.send(draft, steering=steering)
        app.conversation.reading.viewport.top = None
        app.say(self.offers.about_unselected(draft))

    async def _send_with_typed_images(self, steering: bool) -> None:
        problems = []
        for found in reversed(list(_TYPED_IMAGE.finditer(self._editor.draft.text))):
            try:
                await self._attach(found.start(), found[1])
            except wire.WireError as error:
                if error.code == wire.UNREACHABLE:
                    raise Problem(f"{found[1]} cannot be attached, so nothing was sent. {error}") from None
                problems.append(f"{error} Only its name was sent.")
        self._send(steering)
        if problems:
            self._app.complain(" ".join(problems))

    def hint(self) -> Line:
        """For the rule under the composer."""
        menu, beside = self.menu, self._editor.beside
        if menu and menu.rows:
            place = "" if menu.highlighted is None else f"{menu.highlighted + 1} of "
            count = f"{place}{len(menu.rows):,} rows · " if len(menu.rows) > ROWS else ""
            return ((count + _menu_keys(menu), "muted"),)
        if beside:
            return (beside[1].label, "bold"), (f" {self.offers.about(beside[1])}", "muted")
        return ((self.offers.about_leading(self._editor.draft), "muted"),)

    def update_menu(self) -> None:
        offers, menu = self.offers, self.menu
        query = menu.token(self._editor) if menu else None
        if menu is None or query is None:
            self.menu = None
        elif query != menu.query and menu.sigil == "/":
            menu.offer_names(query, offers)
        elif query != menu.query:
            menu.highlighted = None  # these rows answer an earlier query
            if self._search is None or self._search.done():
                self._search = self._app.attempt(self._find_paths(menu, query))

    def _rows_to_come(self) -> asyncio.Task[bool] | None:
        """What the menu waits for, if its rows are not there yet or answer an earlier query."""
        app = self._app
        if self._search and not self._search.done():
            return self._search
        if app.started or builtins.invoked_by(self._editor.draft, launching=False):
            return None
        return app.attempt(app.settled())

    def _press_in_menu(self, menu: Menu, action: str) -> bool:
        if not (action and menu.rows):
            return False
        offer = menu.chosen or (menu.rows[0] if action == "complete" else None)
        if action in ("previous", "next"):
            menu.move(-1 if action == "previous" else 1)
            return True
        self.menu = None
        if offer and action != "close":
            self._take(menu, offer, as_text=action == "complete")
        return offer is not None or action == "close"

    def _take(self, menu: Menu, offer: Offer, *, as_text: bool) -> None:
        editor = self._editor
        editor.move_to(menu.end(editor))
        if offer.kind == "path" and offer.name.endswith("/"):
            editor.replace(range(menu.start, editor.cursor), Draft(f"@{offer.name}"))
            self.menu = Menu(menu.start, "@", menu.following)
        elif offer.kind == "path":
            editor.place(menu.start, f"@{offer.name}")
            if _IMAGE.fullmatch(offer.name):
                self._app.first(self._attach(menu.start, offer.name))
        elif offer.kind == "skill" or (offer.kind == "command" and not (as_text and menu.leading)):
            editor.place(menu.start, Chip("skill" if offer.kind == "skill" else "command", offer.name))
        else:
            editor.place(menu.start, f"/{offer.name}")
            if not as_text:
                self.submit()

    async def _find_paths(self, menu: Menu, query: str) -> None:
        """One search at a time, so that fast typing never queues them."""
        conversation = self._app.conversation
        paths: tuple[str, ...] = ()
        try:
            paths = (await conversation.call(wire.PATH_COMPLETE, wire.PathQuery(conversation.cwd, query))).lines
        finally:
            menu.offer_paths(query, paths)

    async def _attach(self, start: int, path: str) -> None:
        conversation, editor = self._app.conversation, self._editor
        image = await conversation.call(wire.IMAGE_READ, wire.PathQuery(conversation.cwd, path))
        following = len(editor.draft) - editor.cursor
        editor.replace(range(start, start + len(path) + 1), Draft.of([Picture(image)]))
        editor.move_to(len(editor.draft) - following)


def _menu_keys(menu: Menu) -> str:
    offer = menu.chosen
    if offer is None:
        return "Down chooses · Enter sends as typed · Esc closes"
    if offer.kind == "built-in":
        return "Enter runs it · Tab completes · Esc closes"
    if offer.kind == "command" and menu.leading:
        return "Tab completes it, for arguments · Enter makes a chip, with none"
    return f"Enter or Tab {'takes it' if offer.kind == 'path' else 'makes a chip'} · Esc closes"
