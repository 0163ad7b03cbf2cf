"""The rows that `/` and `@` offer."""

from __future__ import annotations

from evener_tui.fuzzy import matched_letters
from evener_tui.text import one_line
from evener_tui.view.completion import Menu, Offer
from evener_tui.view.styled import Line, fit, highlighted, padded, restyled, window
from evener_tui.widgets.lines import Lines

ROWS = 8


class SlashMenu(Lines):
    def draw(self, menu: Menu | None, width: int, height: int) -> None:
        if menu is None or not menu.rows or height < 1:
            self.show(())
            return
        shown = window(len(menu.rows), menu.highlighted or 0, min(ROWS, height))
        longest = max(len(menu.rows[at].name) for at in shown) + 1
        column = width if menu.sigil == "@" else min(max(16, longest), width // 2)
        lines = []
        for at in shown:
            line = _row(menu, menu.rows[at], column, width - 4)
            lines.append(highlighted(line, width) if at == menu.highlighted else (("   ", ""), *line))
        self.show(lines)


def _row(menu: Menu, offer: Offer, column: int, width: int) -> Line:
    letters = [range(at + 1, at + 2) for at in matched_letters(menu.query or "", offer.name)]
    name = restyled(((menu.sigil + offer.name, ""),), letters, "match")
    if offer.kind == "path":
        return fit(name, width)
    hint = one_line(offer.hint, 40) + "  " if offer.hint else ""
    about = (f"  {offer.kind:9}", "muted"), (hint, "code"), (one_line(offer.description[: 2 * width], width), "muted")
    return fit([*padded(name, column), *about], width)
