"""What a key does while the composer has the keyboard."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from evener_tui.client.draft import Chip, Draft, FileChip
from evener_tui.client.tasks import Tasks
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import FileItem
from evener_tui.protocol.servers import Offering
from evener_tui.ui.controls.control import Controls
from evener_tui.ui.current import Current
from evener_tui.ui.lifetime import Lifetime
from evener_tui.ui.sending import Sender
from evener_tui.ui.skill_hint import SkillHint
from evener_tui.ui.typeahead import Typeahead
from evener_tui.view import keys
from evener_tui.view.composer.completion import Menu, Offer, Offers
from evener_tui.view.composer.dropped import IMAGE_NAME, dropped_images
from evener_tui.view.composer.editor import Editor
from evener_tui.view.styled import Line
from evener_tui.widgets.slash_menu import ROWS


class Composing:
    is_active = True  # it is the bottom of the stack

    def __init__(
        self,
        current: Current,
        editor: Editor,
        controls: Controls,
        sender: Sender,
        lifetime: Lifetime,
        typeahead: Typeahead,
        tasks: Tasks,
    ) -> None:
        self.menu: Menu | None = None
        self._current, self._editor, self._controls, self._sender = current, editor, controls, sender
        self._lifetime, self._typeahead, self._tasks = lifetime, typeahead, tasks
        self._skill_hint = SkillHint(current, editor, tasks)
        self._offered: Offers | None = None  # what the menu's rows were last taken from
        self._search: asyncio.Task[bool] | None = None

    def paste(self, text: str) -> bool:
        self.menu = None
        start = self._editor.selection.start
        self._editor.paste(text)
        if paths := dropped_images(text):
            self._typeahead.hold_keys_during(self._sender.attach_dropped(start, paths))
        return True

    def press(self, key: keys.Key) -> keys.Action | None:
        editor, action = self._editor, keys.MAIN_ACTIONS.get(key.name)
        self.update_menu()
        if self.menu and key.name in ("tab", "enter") and (rows := self._rows_to_come()):
            self._typeahead.hold_keys_until(rows, again=key)
            return None
        if self.menu and self._press_in_menu(self.menu, keys.MENU_ACTIONS.get(key.name, "")):
            return None
        if key.name == "ctrl+k" and not editor.draft:
            return "palette"
        if key.text == "!" and not editor.draft:
            return "shell"
        if key.text:
            editor.type(key.text)
            self.update_menu()
            self.menu = self.menu or Menu.opened_by(key.text, editor)
            if key.text == "/" and self.menu and self._current.conversation.follower:
                self._tasks.start(self._ask_about_new_skills())
        elif action == "newline":
            editor.type("\n")
        elif action == "unfold" and (typed := self._controls.offers.with_arguments(editor.draft)):
            following = min(len(editor.draft) - editor.cursor, len(editor.draft) - 1)
            editor.set(typed)
            editor.move_to(len(typed) - following)
        elif action == "unfold" and not editor.beside and self._skill_hint.name:
            self.menu = None
            self._skill_hint.take()
        elif action == "unfold":
            editor.unfold()
        elif action == "send" and editor.draft.text.endswith("\\", 0, editor.cursor):
            editor.replace(range(editor.cursor - 1, editor.cursor), Draft("\n"))
        elif editing := keys.EDITING_ACTIONS.get(key.name):
            editor.act(editing)
            if not editing.endswith(("left", "right")):  # recalled or undone text never has a menu
                self.menu = None
        else:
            if action in ("send", "steer"):
                self.menu = None
            return action
        return None

    def hint(self) -> Line:
        """For the rule under the composer."""
        menu, beside = self.menu, self._editor.beside
        if menu and menu.rows:
            place = "" if menu.highlighted is None else f"{menu.highlighted + 1} of "
            count = f"{place}{len(menu.rows):,} rows · " if len(menu.rows) > ROWS else ""
            return ((count + self._menu_keys(menu), "muted"),)
        if self._controls.offers.with_arguments(self._editor.draft):
            return ("A chip gets no arguments.", "bold warning"), (" Tab passes this text to the command.", "")
        if beside:
            return (beside[1].label, "bold"), (f" {self._controls.offers.about(beside[1])}", "muted")
        if name := self._skill_hint.name:
            return ((f"Tab adds /{name}", "muted"),)
        return ((self._controls.offers.about_leading(self._editor.draft), "muted"),)

    def update_menu(self) -> None:
        """Brings the menu's rows up to date with the draft and the catalog, or closes it."""
        offers, menu = self._controls.offers, self.menu
        if menu and offers is not self._offered:
            menu.query = None
        self._offered = offers
        if menu:
            menu.servers = self._current.conversation.setup.resource_servers
        query = menu.token(self._editor) if menu else None
        if menu is None or query is None:
            self.menu = None
        elif query != menu.query and menu.sigil == "/":
            menu.offer_names(query, offers)
        elif query != menu.query:
            menu.highlighted = None  # these rows answer an earlier query
            if self._search is None or self._search.done():
                find = self._find_resources if menu.names_server(query) else self._find_paths
                self._search = self._tasks.start(find(menu, query))

    def _rows_to_come(self) -> asyncio.Task[bool] | None:
        """What the menu waits for, if its rows are not there yet or answer an earlier query."""
        if self._search and not self._search.done():
            return self._search
        if self._lifetime.started or self._controls.invoked_by(self._editor.draft):
            return None
        return self._tasks.start(self._sender.started())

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
        if start := offer.to_go_on_from:
            editor.replace(range(menu.start, editor.cursor), Draft(f"@{start}"))
            self.menu = Menu(menu.start, "@", menu.following, start)
        elif offer.kind == "resource":
            server, _, uri = offer.name.partition(":")
            editor.place(menu.start, FileChip(FileItem(uri, server=server)))
        elif offer.kind == "path" and IMAGE_NAME.fullmatch(offer.name):
            editor.place(menu.start, f"@{offer.name}")
            self._typeahead.hold_keys_during(self._sender.attach_image(menu.start, offer.name))
        elif offer.kind == "path":
            editor.place(menu.start, FileChip(menu.file(offer.name, editor)))
        elif offer.kind == "skill" or (offer.kind == "command" and not (as_text and menu.leading)):
            editor.place(menu.start, Chip("skill" if offer.kind == "skill" else "command", offer.name))
        else:
            editor.place(menu.start, f"/{offer.typed}")
            if not as_text:
                self._sender.submit()

    async def _ask_about_new_skills(self) -> None:
        """The user may be looking for one that they have just written. If so, a row offers /reload."""
        conversation = self._current.conversation
        with suppress(wire.WireError):  # the link is down
            await conversation.call(wire.SKILL_LOOK, wire.OnThread(conversation.ref))

    async def _find_paths(self, menu: Menu, query: str) -> None:
        """One search at a time, so that fast typing never queues them."""
        conversation = self._current.conversation
        paths: tuple[str, ...] = ()
        try:
            paths = (await conversation.call(wire.PATH_COMPLETE, wire.PathQuery(conversation.cwd, query))).lines
        finally:
            menu.offer_paths(query, paths)

    async def _find_resources(self, menu: Menu, query: str) -> None:
        conversation = self._current.conversation
        found: tuple[Offering, ...] = ()
        try:
            found = (await conversation.call(wire.MCP_RESOURCES, wire.Named(conversation.ref, query))).resources
        finally:
            menu.offer_resources(query, found)

    def _menu_keys(self, menu: Menu) -> str:
        offer = menu.chosen
        if offer is None:
            return "Down chooses · Enter sends as typed · Esc closes"
        if offer.kind == "built-in":
            return "Enter runs it · Tab completes · Esc closes"
        if offer.kind == "command" and menu.leading:
            return "Tab completes it, for arguments · Enter makes a chip, with none"
        if offer.kind == "resource" and offer.to_go_on_from:
            return "Enter or Tab completes it, and you type on · Esc closes"
        if offer.kind != "path":
            return "Enter or Tab makes a chip · Esc closes"
        if offer.name.endswith("/") or IMAGE_NAME.fullmatch(offer.name):
            return "Enter or Tab takes it · Esc closes"
        if lines := menu.file(offer.name, self._editor).lines:
            return f"Enter or Tab attaches lines {lines[0]}-{lines[1]} · Esc closes"
        return "Enter or Tab attaches it · :10-40 picks lines · Esc closes"
