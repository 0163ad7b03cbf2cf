"""The model's questions opened as a dialog: one at a time, each answered by choice or in the user's own words."""

from __future__ import annotations

from collections.abc import Callable

from evener_tui.client.draft import Draft
from evener_tui.protocol.reports import AskAnswer, AskQuestion, Option, Query, Response
from evener_tui.view.approvals import ask_title
from evener_tui.view.keys import Key
from evener_tui.view.parts import INDENT, Part, Text
from evener_tui.view.styled import Line, Span, fit, highlighted, window, wrap
from evener_tui.widgets.dialog import CLOSING_KEYS, PAGES, STEPS, Dialog, Field
from evener_tui.widgets.pager import Scrolled

_LEAST_TEXT_ROWS = 2
_DIGITS = tuple("123456789")
_MARGIN: Line = (("   ", ""),)


def query_parts(query: Query) -> list[Part]:
    """The question and its options, to be read before the dialog is opened."""
    options = (Text(_spans(option), (*INDENT, _number(at))) for at, option in enumerate(query.options))
    return [*_text(query, INDENT), *options]


def _text(query: Query, lead: Line = ()) -> list[Part]:
    return [Text(((line, ""),), lead) for line in query.text.strip().splitlines()]


def _number(at: int) -> Span:
    """Only one digit can be pressed."""
    return f"{at + 1}. " if at < len(_DIGITS) else "   ", "key"


def _spans(option: Option) -> Line:
    description = " ".join(option.description.split())
    return (" ".join(option.label.split()), ""), (description and f" · {description}", "muted")


class AskDialog(Dialog):
    """Its rows are the options, a field, and declining. It starts in the empty field, where Enter answers nothing."""

    _at: int
    _moved: bool
    _ticked: set[int]
    _digits: str  # those that have just chosen options. If other text follows, they were its start.

    def __init__(
        self, question: AskQuestion, responses: list[Response], answered: Callable[[AskAnswer], object]
    ) -> None:
        """`responses` are those given so far. It is kept up to date, so that another dialog can go on from there."""
        self._question, self._responses, self._answered = question, responses, answered
        self._field = Field()
        self._begin(Response())

    @property
    def unsent(self) -> Draft | None:
        return self._field.draft or None

    def body(self, width: int, height: int) -> list[Line]:
        room = max(1, height - _LEAST_TEXT_ROWS - 1)
        field, column = self._field.row("Your answer: ", width - 3, "type it here")
        decline: Line = (("Decline to answer", ""),)
        options = [self._option_rows(at, width) for at in range(len(self._query.options))]
        if sum(map(len, options)) + 2 > room:  # only the current option is shown whole
            options = [rows[: room if at == self._at else 1] for at, rows in enumerate(options)]
        entries = [
            *options,
            [((" ❯ " if self._in_field else "   ", "bold"), *field)],
            [highlighted(decline, width) if self._at > len(options) else (*_MARGIN, *decline)],
        ]
        shown = window(len(entries), self._at, room - len(entries[self._at]) + 1)
        below = [row for at in shown for row in entries[at]]
        lines = self._text.lines(width, max(1, height - len(below) - 1))
        more = ["↓ There is more: PgDn"] if self._text.has_more else []
        if len(shown) < len(entries):
            more.append("↑↓ more choices")
        above = len(lines) + 1 + sum(len(entries[at]) for at in shown if at < self._at)
        self.caret = (column + 3, above) if self._in_field else None
        return [*lines, fit([(" · ".join(more), "warning")], width), *below][:height]

    def keys(self) -> str:
        ticking = ["Space tick"] if self._query.multiple and self._query.options else []
        back = ["⇧Tab back"] if self._responses else []
        count = min(len(self._query.options), len(_DIGITS))
        choosing = f"1-{count} or ↑↓ choose" if count > 1 else "↑↓ choose"
        return " · ".join([choosing, *ticking, "Enter answer", *back, "Esc close"])

    def press(self, key: Key) -> None:
        count, digits, self._digits = len(self._query.options), self._digits, ""
        is_number = key.text in _DIGITS[:count] and not self._field.draft and (self._query.multiple or not digits)
        if is_number:
            self._digits, self._at, self._moved = digits + key.text, int(key.text) - 1, True
            self._tick(self._at)
        elif digits and key.text:
            for digit in digits:
                self._tick(int(digit) - 1)
            self.paste(digits + key.text)
        elif key.name in CLOSING_KEYS:
            self.closed = True
        elif key.name in PAGES:
            self._text.press(key)
        elif key.name in STEPS:
            step = STEPS[key.name]
            self._at = 0 if count and step > 0 and not self._moved else (self._at + step) % (count + 2)
            self._moved = True
        elif key.name == "enter":
            self._enter()
        elif key.name == "shift+tab":
            if self._responses:
                self._begin(self._responses.pop())
        elif key.name == "space" and self._at < count:
            self._tick(self._at)
        elif key.text or self._in_field:
            self._at = count
            self._field.press(key)

    def paste(self, text: str) -> None:
        self._at = len(self._query.options)
        self._field.type(text)

    @property
    def _in_field(self) -> bool:
        return self._at == len(self._query.options)

    def _tick(self, at: int) -> None:
        if self._query.multiple:
            self._ticked ^= {at}

    def _begin(self, earlier: Response) -> None:
        queries, number = self._question.queries, len(self._responses)
        self._query = query = queries[number]
        self.title = ask_title(self._question) + (f" ({number + 1} of {len(queries)})" if len(queries) > 1 else "")
        self._text = Scrolled(_text(query))
        self._at, self._moved = len(query.options), False  # the first Down goes to the first option
        self._ticked = {at for at, each in enumerate(query.options) if query.multiple and each.label in earlier.chosen}
        self._field.set(Draft(earlier.text))
        self._digits = ""

    def _option_rows(self, at: int, width: int) -> list[Line]:
        box = "" if not self._query.multiple else "[x] " if at in self._ticked else "[ ] "
        first, *rest = wrap(_spans(self._query.options[at]), width - 3, (_number(at), (box, "key")))
        return [highlighted(first, width) if at == self._at else (*_MARGIN, *first), *((*_MARGIN, *r) for r in rest)]

    def _enter(self) -> None:
        """What was typed goes with a choice, or with declining, so that no words are lost."""
        options = self._query.options
        chosen = sorted(self._ticked) or ([self._at] if self._at < len(options) else [])
        if self._at > len(options):
            self._finish(AskAnswer(tuple(self._responses), self._field.take().text.strip(), declined=True))
        elif chosen or not self._field.draft.is_blank():
            response = Response(tuple(options[at].label for at in chosen), self._field.take().text.strip())
            if len(self._responses) + 1 == len(self._question.queries):
                self._finish(AskAnswer((*self._responses, response)))
            else:
                self._responses.append(response)
                self._begin(Response())

    def _finish(self, answer: AskAnswer) -> None:
        self.closed = True
        self._answered(answer)
