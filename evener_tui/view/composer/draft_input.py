"""What a key does to a draft and to its menu of names. It does no I/O."""

from __future__ import annotations

from collections.abc import Callable

from evener_tui.client.draft import Chip, Draft
from evener_tui.view import keys
from evener_tui.view.composer.completion import MENU_ROWS, Menu, MenuOffer, Offers
from evener_tui.view.composer.editor import Editor
from evener_tui.view.styled import Line


class DraftInput:
    """`@` opens a menu too, but it has no rows until a subclass that can reach files gives it some."""

    def __init__(self, editor: Editor, offers: Callable[[], Offers]) -> None:
        self.editor = editor
        self.menu: Menu | None = None
        self._offers = offers
        self._offered: Offers | None = None  # what the menu's rows were last taken from

    def paste(self, text: str) -> bool:
        self.menu = None
        self.editor.paste(text)
        return True

    def press(self, key: keys.Key) -> keys.Action | None:
        """Handles the key, or returns the action of `keys.MAIN` that it stands for."""
        editor, action = self.editor, keys.MAIN_ACTIONS.get(key.name)
        self.update_menu()
        if (menu := self.menu) and menu.rows and (in_menu := keys.MENU_ACTIONS.get(key.name)):
            if in_menu in ("previous", "next"):
                menu.move(-1 if in_menu == "previous" else 1)
                return None
            self.menu = None
            if offer := menu.taken_by(key):
                editor.move_to(menu.end(editor))
                return self._take(menu, offer, as_text=in_menu == "complete")
            if in_menu == "close":
                return None
        if key.text:
            editor.type(key.text)
            self.update_menu()
            self.menu = self.menu or Menu.opened_by(key.text, editor)
        elif action == "newline":
            editor.type("\n")
        elif action == "unfold" and (typed := self._offers().with_arguments(editor.draft)):
            following = min(len(editor.draft) - editor.cursor, len(editor.draft) - 1)
            editor.set(typed)
            editor.move_to(len(typed) - following)
        elif action == "unfold" and editor.unfold():
            return None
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
        menu, beside, offers = self.menu, self.editor.beside, self._offers()
        if menu and menu.rows:
            place = "" if menu.highlighted is None else f"{menu.highlighted + 1} of "
            count = f"{place}{len(menu.rows):,} rows · " if len(menu.rows) > MENU_ROWS else ""
            return ((count + self._menu_keys(menu), "muted"),)
        if offers.with_arguments(self.editor.draft):
            return ("A chip gets no arguments.", "bold warning"), (" Tab passes this text to the command.", "")
        if beside:
            return (beside[1].label, "bold"), (f" {offers.about(beside[1])}", "muted")
        return ((self._about_draft(), "muted"),)

    def update_menu(self) -> None:
        """Brings the menu's rows up to date with the draft and the catalog, or closes it."""
        offers, menu = self._offers(), self.menu
        if menu and offers is not self._offered:
            menu.query = None
        self._offered = offers
        query = menu.token(self.editor) if menu else None
        if menu is None or query is None:
            self.menu = None
        elif query != menu.query and menu.sigil == "/":
            menu.offer_names(query, offers)

    def _about_draft(self) -> str:
        return self._offers().about_leading(self.editor.draft)

    def _take(self, menu: Menu, offer: MenuOffer, *, as_text: bool) -> keys.Action | None:
        if offer.kind == "skill" or (offer.kind == "command" and not (as_text and menu.leading)):
            self.editor.place(menu.start, Chip("skill" if offer.kind == "skill" else "command", offer.name))
            return None
        self.editor.place(menu.start, f"/{offer.typed}")
        return None if as_text else "send"

    def _menu_keys(self, menu: Menu) -> str:
        offer = menu.chosen
        if offer is None:
            return "Down chooses · Enter sends as typed · Esc closes"
        if offer.kind == "built-in":
            return "Enter runs it · Tab completes · Esc closes"
        if offer.kind == "command" and menu.leading:
            return "Tab completes it, for arguments · Enter makes a chip, with none"
        return "Enter or Tab makes a chip · Esc closes"
