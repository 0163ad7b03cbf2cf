"""The composer's keys, with all that needs a session: files, resources, dropped images and the skill hint."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from evener_tui.client.draft import Draft, FileChip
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
from evener_tui.view.composer.completion import Menu, MenuOffer
from evener_tui.view.composer.draft_input import DraftInput
from evener_tui.view.composer.dropped import IMAGE_NAME, dropped_images
from evener_tui.view.composer.editor import Editor


class Composing(DraftInput):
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
        super().__init__(editor, lambda: controls.offers)
        self._current, self._controls, self._sender = current, controls, sender
        self._lifetime, self._typeahead, self._tasks = lifetime, typeahead, tasks
        self._skill_hint = SkillHint(current, editor, tasks)
        self._search: asyncio.Task[bool] | None = None

    def paste(self, text: str) -> bool:
        start = self.editor.selection.start
        super().paste(text)
        if paths := dropped_images(text):
            self._typeahead.hold_keys_during(self._sender.attach_dropped(start, paths))
        return True

    def press(self, key: keys.Key) -> keys.Action | None:
        self.update_menu()
        if self.menu and key.name in ("tab", "enter") and (rows := self._rows_to_come()):
            self._typeahead.hold_keys_until(rows, again=key)
            return None
        if key.name == "ctrl+k" and not self.editor.draft:
            return "palette"
        if key.text == "!" and not self.editor.draft:
            return "shell"
        action = super().press(key)
        if key.text == "/" and self.menu and self._current.conversation.follower:
            self._tasks.start(self._ask_about_new_skills())
        elif action == "unfold" and not self.editor.beside and self._skill_hint.name:
            self.menu = None
            self._skill_hint.take()
        return action

    def update_menu(self) -> None:
        if self.menu:
            self.menu.servers = self._current.conversation.setup.resource_servers
        super().update_menu()
        menu = self.menu
        if menu and menu.sigil == "@" and (query := menu.token(self.editor) or "") != menu.query:
            menu.highlighted = None  # these rows answer an earlier query
            if self._search is None or self._search.done():
                find = self._find_resources if menu.names_server(query) else self._find_paths
                self._search = self._tasks.start(find(menu, query))

    def _rows_to_come(self) -> asyncio.Task[bool] | None:
        """What the menu waits for, if its rows are not there yet or answer an earlier query."""
        if self._search and not self._search.done():
            return self._search
        if self._lifetime.started or self._controls.invoked_by(self.editor.draft):
            return None
        return self._tasks.start(self._sender.started())

    def _about_draft(self) -> str:
        name = self._skill_hint.name
        return f"Tab adds /{name}" if name else super()._about_draft()

    def _take(self, menu: Menu, offer: MenuOffer, *, as_text: bool) -> keys.Action | None:
        editor = self.editor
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
        else:
            return super()._take(menu, offer, as_text=as_text)
        return None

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
        if offer and offer.kind == "resource" and offer.to_go_on_from:
            return "Enter or Tab completes it, and you type on · Esc closes"
        if offer is None or offer.kind != "path":
            return super()._menu_keys(menu)
        if offer.name.endswith("/") or IMAGE_NAME.fullmatch(offer.name):
            return "Enter or Tab takes it · Esc closes"
        if lines := menu.file(offer.name, self.editor).lines:
            return f"Enter or Tab attaches lines {lines[0]}-{lines[1]} · Esc closes"
        return "Enter or Tab attaches it · :10-40 picks lines · Esc closes"
