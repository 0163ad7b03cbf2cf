"""The rows that `/` and `@` offer."""

from __future__ import annotations

from evener_tui.fuzzy import matched_letters
from evener_tui.text import one_line
from evener_tui.view.composer.completion import MENU_ROWS, Menu, MenuOffer
from evener_tui.view.parts import Text, lines_of
from evener_tui.view.styled import Line, fit, highlighted, padded, restyled, width_of, window, wrap
from evener_tui.widgets.lines import LinesWidget

_FEWEST_ROWS = 3  # that a long description leaves of the list
_ROW_CHARACTERS = 300
_LONGEST_DESCRIPTION = 4000


class SlashMenu(LinesWidget):
    def draw(self, menu: Menu | None, width: int, height: int) -> None:
        self.show(menu_lines(menu, width, height))


def menu_lines(menu: Menu | None, width: int, height: int) -> list[Line]:
    if menu is None or not menu.rows or height < 1:
        return []
    rows = min(MENU_ROWS, height)
    column = width if menu.sigil == "@" else _name_column(menu, rows, width)
    current = _current(menu, menu.chosen, column, width) if menu.chosen else []
    others = max(min(_FEWEST_ROWS, rows), min(rows, height + 1 - len(current))) - 1
    if len(current) > height - others:
        current = current[: height - others]
        current[-1] = fit([*current[-1], ("…", "muted")], width)
    lines: list[Line] = []
    for at in window(len(menu.rows), menu.highlighted or 0, others + 1):
        is_current = at == menu.highlighted
        lines += current if is_current else [(("   ", ""), *fit(_row(menu, menu.rows[at], column), width - 4))]
    return lines


def _name_column(menu: Menu, rows: int, width: int) -> int:
    longest = max(len(menu.rows[at].typed) for at in window(len(menu.rows), menu.highlighted or 0, rows)) + 1
    return min(max(16, longest), width // 2)


def _current(menu: Menu, offer: MenuOffer, column: int, width: int) -> list[Line]:
    """The highlighted row. If it is too long for one line, its name wraps and its description goes underneath."""
    name = _name(menu, offer)
    row = _row(menu, offer, column)
    if width_of(name) <= column and width_of(row) <= width - 4 and len(offer.description) <= _ROW_CHARACTERS:
        return [highlighted(row, width)]
    head = (*(padded(name, column) if width_of(name) < column and menu.sigil != "@" else name), *_kind(offer))
    first, *rest = (highlighted(line, width) for line in wrap(head, width - 4))
    description = one_line(offer.description[: 2 * _LONGEST_DESCRIPTION], _LONGEST_DESCRIPTION)
    below = lines_of(Text(((description, ""),), (("     ", ""),)), width - 1) if description else []
    return [first, *((("   ", "selected"), *line[1:]) for line in rest), *below]


def _row(menu: Menu, offer: MenuOffer, column: int) -> Line:
    if offer.kind == "path":
        return _name(menu, offer)
    description = one_line(offer.description[:_ROW_CHARACTERS], _ROW_CHARACTERS)
    if offer.kind == "resource":  # URIs differ at their ends, so none is cut to a column
        return *_name(menu, offer), (f"  {description}", "muted")
    return *padded(_name(menu, offer), column), *_kind(offer), (description, "muted")


def _name(menu: Menu, offer: MenuOffer) -> Line:
    letters = [range(at + 1, at + 2) for at in matched_letters(menu.query or "", offer.typed)]
    return restyled(((menu.sigil + offer.typed, ""),), letters, "match")


def _kind(offer: MenuOffer) -> Line:
    hint = one_line(offer.hint, 40) + "  " if offer.hint else ""
    kind, machine = (f"  {offer.kind:9}", "muted"), f"from {offer.machine}  " if offer.machine else ""
    return () if offer.kind in ("path", "resource") else (kind, (machine, "accent"), (hint, "code"))
