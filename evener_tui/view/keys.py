"""Every key of the main screen. Dispatch and help both read these tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Generic, Literal, NamedTuple, TypeVar

A = TypeVar("A", bound=str)
Action = Literal[
    "send", "steer", "newline", "escape", "cancel", "recover", "queue", "external_editor", "unfold", "next_detail",
    "page_up", "page_down", "browse", "palette", "help", "repaint", "question", "next_mode", "shell",
]  # fmt: skip


class Key(NamedTuple):
    name: str
    text: str = ""  # what it types, if anything


class Binding(NamedTuple, Generic[A]):
    keys: str  # separated by spaces
    action: A
    help: str = ""  # left out of the help if empty


def actions(bindings: tuple[Binding[A], ...]) -> dict[str, A]:
    return {key: binding.action for binding in bindings for key in binding.keys.split()}


def spelled(keys: str) -> str:
    """`ctrl+j shift+enter` as `Ctrl+J, Shift+Enter`."""
    names = {"pageup": "PgUp", "pagedown": "PgDn", "escape": "Esc", "slash": "/", "underscore": "_"}

    def spell(key: str) -> str:
        return key if len(key) == 1 else "+".join(names.get(part, part.capitalize()) for part in key.split("+"))

    return ", ".join(map(spell, keys.split()))


MAIN: tuple[Binding[Action], ...] = (
    Binding("enter", "send", "Send; during a turn, queue. On an empty draft: allow once, retry, or release the queue"),
    Binding(
        "ctrl+s", "steer", "Steer the running turn with the queue and the draft; at an approval, deny with the draft"
    ),
    Binding("ctrl+j shift+enter", "newline", "New line; so does \\ then Enter"),
    Binding("alt+enter ctrl+enter", "newline"),
    Binding(
        "escape",
        "escape",
        "Close the menu or dialog, or else interrupt the turn, denying its question, or your ! command",
    ),
    Binding("ctrl+c", "cancel", "As Esc; then clear the draft; twice on an empty one, quit"),
    Binding("ctrl+x", "question", "Open the waiting question, with all its choices"),
    Binding("ctrl+r", "recover", "Bring the last failed or refused input back into the composer"),
    Binding("ctrl+q", "queue", "Edit, remove or promote a queued input"),
    Binding("ctrl+g", "external_editor", "Edit the draft in $EDITOR"),
    Binding(
        "tab",
        "unfold",
        "Add the hinted skill; give a leading command chip its arguments; turn a paste or file to text",
    ),
    Binding("shift+tab", "next_mode", "Next mode: auto, ask, accept-edits, plan"),
    Binding("ctrl+t", "next_detail", "Next detail level"),
    Binding("pageup", "page_up", "Scroll up"),
    Binding("pagedown", "page_down", "Scroll down"),
    Binding("ctrl+o", "browse", "Browse the transcript: search, open, copy"),
    Binding("f2", "palette", "Search the built-in controls, skills and commands; so does Ctrl+K in an empty draft"),
    Binding("f1", "help", "This help"),
    Binding("ctrl+l", "repaint", "Repaint the screen"),
)

MENU = (
    Binding("up ctrl+p", "previous", "Previous row"),
    Binding("down ctrl+n", "next", "Next row"),
    Binding("enter", "choose", "Make the row a chip, or run a built-in; with no row, send"),
    Binding("tab", "complete", "Make the row a chip; a leading command stays text, for arguments"),
    Binding("escape ctrl+c", "close", "Close it and keep what was typed; so does a space"),
)

EDITING = (
    Binding("ctrl+z", "undo", "Undo"),
    Binding("ctrl+underscore super+z", "undo"),
    Binding("alt+z ctrl+shift+z", "redo", "Redo"),
    Binding("shift+super+z", "redo"),
    Binding("up ctrl+p", "move up", "Row above; at the top, the previous input"),
    Binding("down ctrl+n", "move down", "Row below; at the bottom, the next input"),
    Binding("left ctrl+b", "move left"),
    Binding("right ctrl+f", "move right"),
    Binding("alt+b ctrl+left", "move word-left", "Word left; Shift with an arrow, Home or End selects"),
    Binding("alt+f ctrl+right", "move word-right", "Word right"),
    Binding("alt+left", "move word-left"),
    Binding("alt+right", "move word-right"),
    Binding("home ctrl+a", "move line-start", "Start of the line"),
    Binding("end ctrl+e", "move line-end", "End of the line"),
    Binding("super+left", "move line-start"),
    Binding("super+right", "move line-end"),
    Binding("ctrl+home", "move start"),
    Binding("ctrl+end", "move end"),
    *(Binding(f"shift+{arrow}", f"select {arrow}") for arrow in ("left", "right", "up", "down")),
    Binding("ctrl+shift+left alt+shift+left", "select word-left"),
    Binding("ctrl+shift+right alt+shift+right", "select word-right"),
    Binding("shift+home", "select line-start"),
    Binding("shift+end", "select line-end"),
    Binding("backspace ctrl+h shift+backspace", "delete left"),
    Binding("delete ctrl+d shift+delete", "delete right"),
    Binding("ctrl+w", "kill spaced-word-left", "Kill back to a space, or kill the selection"),
    Binding("alt+backspace ctrl+backspace", "kill word-left"),
    Binding("alt+shift+backspace ctrl+shift+backspace", "kill word-left"),
    Binding("alt+d ctrl+delete alt+delete", "kill word-right"),
    Binding("ctrl+u", "kill line-start", "Kill to the start of the line"),
    Binding("super+backspace", "kill line-start"),
    Binding("ctrl+k", "kill rest-of-line", "Kill to the end of the line"),
    Binding("ctrl+y", "yank", "Yank, chips included"),
)

BROWSING = (
    Binding("up k", "previous", "Previous row"),
    Binding("down j", "next", "Next row"),
    Binding("home g", "first", "First row"),
    Binding("end G", "last", "Last row"),
    Binding("enter space", "toggle", "Open or close the row: output, diff, expansion"),
    Binding("slash", "search", "Search the whole transcript, backwards"),
    Binding("n", "earlier_match", "Earlier match"),
    Binding("N", "later_match", "Later match"),
    Binding("c y", "copy", "Copy the row as source"),
    Binding("b", "copy_code", "Copy the row's next code block"),
    Binding("r", "recover", "Bring the row's input back into the composer"),
    Binding("escape ctrl+c ctrl+o q", "leave", "Back to the composer"),
)

HELP: dict[str, Sequence[Binding[Any]]] = {
    "Composer": MAIN,
    "The / and @ menu": MENU,
    "Editing": EDITING,
    "Browsing (Ctrl+O)": BROWSING,
}
MAIN_ACTIONS = actions(MAIN)
MENU_ACTIONS, EDITING_ACTIONS, BROWSING_ACTIONS = actions(MENU), actions(EDITING), actions(BROWSING)
