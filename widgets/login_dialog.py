"""A login: the address to open, and a field for the address or the code that the browser ends on."""

from __future__ import annotations

from collections.abc import Callable

from evener_tui.view.keys import Key
from evener_tui.view.parts import Text, exact
from evener_tui.view.styled import Line, fit
from evener_tui.widgets.dialog import CLOSING_KEYS, PAGES, STEPS, Dialog
from evener_tui.widgets.form import SecretField
from evener_tui.widgets.pager import Scrolled


class LoginDialog(Dialog):
    """Its owner closes it when the login has ended."""

    def __init__(
        self,
        title: str,
        url: str,
        command: str,
        *,
        copy: Callable[[], object],
        pasted: Callable[[str], object],
        cancel: Callable[[], object],
        terms: str = "",
        takes_code: bool = False,
    ) -> None:
        """`command` does the same in a shell."""
        self.title = title
        self._takes_code = takes_code
        self._copy, self._pasted, self._cancel = copy, pasted, cancel
        self._field = SecretField()  # the address holds a code
        after = "2. Log in. If the browser then cannot load its page, as over SSH, paste that page's address below."
        if takes_code:
            after = "2. Log in, and paste the code that the page shows below."
        self._text = Scrolled(
            [
                *([Text.of(terms, "muted")] if terms else []),
                Text.of("1. Open this address in a browser, on any machine. Ctrl+Y copies it."),
                *exact(url, "code", (), ()),
                Text.of(after),
                Text.of(f"If copying fails, `{command}` prints it on one line.", "muted"),
            ]
        )

    def body(self, width: int, height: int) -> list[Line]:
        lines = self._text.lines(width, max(1, height - 2))
        if self._takes_code:
            field, column = self._field.row("Code: ", width, "paste it here")
        else:
            field, column = self._field.row("Address: ", width, "waiting for the browser, or paste it here")
        self.caret = (column, len(lines) + 1)
        more = "↓ There is more: PgDn" if self._text.has_more else ""
        return [*lines, fit([(more, "warning")], width), field][:height]

    def keys(self) -> str:
        return "Ctrl+Y copy · Enter take what is pasted · Esc give up"

    def press(self, key: Key) -> None:
        if key.name in CLOSING_KEYS:
            self.closed = True
            self._cancel()
        elif key.name == "ctrl+y":
            self._copy()
        elif key.name in PAGES or key.name in STEPS:
            self._text.press(key)
        elif key.name != "enter":
            self._field.press(key)
        elif address := self._field.secret:
            self._field.secret = ""
            self._pasted(address)

    def paste(self, text: str) -> None:
        self._field.type(text)
