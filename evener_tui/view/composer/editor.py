"""Editing a draft: the cursor, the selection, undo, the kill buffer and history."""

from __future__ import annotations

import re
from collections import deque
from functools import reduce
from typing import NamedTuple

from evener_tui.client.draft import JOINS_AFTER, Atom, Draft, FileChip, Paste, Reference, typed
from evener_tui.lazy_regex import lazy_regex
from evener_tui.problem import Problem
from evener_tui.protocol.limits import DRAFT_LIMIT
from evener_tui.view.composer.wrapping import rows_around
from evener_tui.view.styled import graphemes

_FOLDED_LINES = 10
_FOLDED_CHARACTERS = 1000
_UNDO_STEPS = 200
_UNDO_CHARACTERS = 4 * DRAFT_LIMIT
_NEARBY = 512  # no grapheme or word that is worth stepping over is longer

# In Hebrew, Arabic and the scripts of South Asia, a vowel or tone mark has its own key, and its own Backspace.
_TYPED_MARK = lazy_regex("[\u0590-\u109f\u1780-\u17ff]")
_WORD_AFTER = lazy_regex(r"[^\w\0]*(?:\0|\w+)?")
_SPACED_WORD_AFTER = lazy_regex(r"\s*(?:\0|[^\s\0]+)?")


class _Walk:
    """History while it is being walked. As in readline, each entry keeps its edits."""

    def __init__(self, history: list[Draft], typing: Draft) -> None:
        self.originals = list(history)
        self.edited = [*history, typing]
        self.at = len(history)


class _Step(NamedTuple):
    draft: Draft
    cursor: int
    back: int  # how far into history it was


class Editor:
    def __init__(self, text: str = "") -> None:
        self.draft = Draft(typed(text))
        self.cursor = len(self.draft)
        self.width = 80
        self.history: list[Draft] = []
        self._anchor: int | None = None
        self._undone: list[_Step] = []
        self._done: deque[_Step] = deque(maxlen=_UNDO_STEPS)
        self._killed = Draft()
        self._last = ""  # what the last action was, since typing, kills and vertical moves each form runs
        self._column = 0
        self._walk: _Walk | None = None

    @property
    def selection(self) -> range:
        anchor = self.cursor if self._anchor is None else self._anchor
        return range(min(anchor, self.cursor), max(anchor, self.cursor))

    @property
    def beside(self) -> tuple[int, Atom] | None:
        """The atom that the cursor touches, or has just put a space after."""
        spaced = self.draft.text[self.cursor - 1 : self.cursor] == " "
        for position in (self.cursor - 1, self.cursor, self.cursor - 2) if spaced else (self.cursor - 1, self.cursor):
            if atom := self.draft.atom_at(position):
                return position, atom
        return None

    def reset(self, draft: Draft) -> None:
        """Starts afresh: undo must not bring back what was sent, or another session's draft."""
        self.draft, self._walk = draft, None
        self._done.clear()
        self._undone.clear()
        self.move_to(len(draft))

    def replace(self, span: range, new: Draft, kind: str = "") -> None:
        """One step of undo, unless it continues a run of the same `kind`."""
        draft, cursor = self.draft.replace(span.start, span.stop, new)
        if len(new) > 1 or new.atoms:
            _check_size(draft)
        if draft != self.draft:
            if not (kind and kind == self._last):
                self._done.append(self._step())
                while len(self._done) > 2 and sum(len(each.draft) for each in self._done) > _UNDO_CHARACTERS:
                    self._done.popleft()
            self._undone.clear()
            self._last = kind
        self.draft, self.cursor, self._anchor = draft, cursor, None

    def type(self, text: str) -> None:
        self.replace(self.selection, Draft(typed(text)), "" if text.isspace() else "typing")

    def paste(self, text: str) -> None:
        text = typed(text)
        folds = text.strip() and (text.count("\n") > _FOLDED_LINES or len(text) > _FOLDED_CHARACTERS)
        self.replace(self.selection, Draft.of([Paste(text) if folds else text]))

    def place(self, start: int, atom: Atom | str) -> None:
        """Puts a completion where the token from `start` to the cursor was typed."""
        following = self.draft[self.cursor : self.cursor + 2].expanded()
        space = not following or JOINS_AFTER.match(following)
        self.replace(range(start, self.cursor), Draft.of([atom, " " if space else ""]))

    def set(self, draft: Draft, kind: str = "") -> None:
        self.replace(range(len(self.draft)), draft, kind)

    def unfold(self) -> bool:
        """Turns a paste or a file beside the cursor into text. False if there is none."""
        if (beside := self.beside) and isinstance(beside[1], Paste | FileChip):
            self.replace(range(beside[0], beside[0] + 1), Draft(beside[1].text))
            return True
        return False

    def move_to(self, position: int, *, selecting: bool = False) -> None:
        self._anchor = (self.cursor if self._anchor is None else self._anchor) if selecting else None
        self.cursor, self._last = position, ""

    def act(self, action: str) -> None:
        """Does what a key of `keys.EDITING` stands for. An action is a verb, then where it reaches."""
        verb, _, reach = action.partition(" ")
        if reach in ("up", "down"):
            self._vertically(-1 if reach == "up" else 1, selecting=verb == "select")
        elif verb == "move" and self.selection and reach in ("left", "right"):
            self.move_to(self.selection.start if reach == "left" else self.selection.stop)
        elif verb in ("move", "select"):
            self.move_to(self._reach(reach), selecting=verb == "select")
        elif action == "delete left" and _TYPED_MARK.fullmatch(self.draft.text, max(0, self.cursor - 1), self.cursor):
            self._remove(self.cursor - 1, verb)
        elif verb in ("delete", "kill"):
            self._remove(self._reach(reach), verb)
        elif verb == "yank":
            self.replace(self.selection, self._killed)
        elif verb in ("undo", "redo"):
            source, target = (self._done, self._undone) if verb == "undo" else (self._undone, self._done)
            if source:
                target.append(self._step())
                self._return_to(source.pop())

    def _step(self) -> _Step:
        walk = self._walk
        return _Step(self.draft, self.cursor, len(walk.originals) - walk.at if walk else 0)

    def _return_to(self, step: _Step) -> None:
        if walk := self._walk:
            walk.edited[walk.at] = self.draft
            walk.at = len(walk.originals) - step.back
        self.draft = step.draft
        self.move_to(step.cursor)

    def _reach(self, reach: str) -> int:
        text, cursor = self.draft.text, self.cursor
        before, after = text[max(0, cursor - _NEARBY) : cursor], text[cursor : cursor + _NEARBY]
        line_start = text.rfind("\n", 0, cursor) + 1
        line_end = found if (found := text.find("\n", cursor)) >= 0 else len(text)
        match reach:
            case "left":
                return cursor - len("".join(graphemes(before)[-1:]))
            case "right":
                return cursor + len("".join(graphemes(after)[:1]))
            case "word-left" | "spaced-word-left":
                pattern = _WORD_AFTER if reach == "word-left" else _SPACED_WORD_AFTER
                return cursor - _word_length(graphemes(before)[::-1], pattern)
            case "word-right":
                return cursor + _word_length(graphemes(after), _WORD_AFTER)
            case "line-start":
                return line_start
            case "line-end":
                return line_end
            case "rest-of-line":
                return min(len(text), line_end + (line_end == cursor))
        return 0 if reach == "start" else len(text)

    def _remove(self, reach: int, verb: str) -> None:
        span = self.selection or range(min(reach, self.cursor), max(reach, self.cursor))
        if not span:
            return
        removed, backwards = self.draft[span.start : span.stop], span.start < self.cursor
        if verb == "kill":
            earlier = self._killed if self._last == "kill" else Draft()
            self._killed = removed.joined(earlier) if backwards else earlier.joined(removed)
        size = len(self.draft)
        self.replace(span, Draft(), "" if any(isinstance(atom, Reference) for atom in removed.atoms) else verb)
        if len(self.draft) == size and not backwards:  # the space that keeps a chip apart came back
            self.cursor += 1

    def _vertically(self, step: int, *, selecting: bool) -> None:
        rows, at = rows_around(self.draft, self.cursor, self.width, 1)
        if self._last != "vertical":
            self._column = rows[at].column_of(self.cursor)
        if 0 <= at + step < len(rows):
            self.move_to(rows[at + step].position_at(self._column), selecting=selecting)
            self._last = "vertical"
        elif selecting:
            self.move_to(0 if step < 0 else len(self.draft), selecting=True)
        else:
            self._recall(step)

    def _recall(self, step: int) -> None:
        walk = self._walk or _Walk(self.history, self.draft)
        if 0 <= walk.at + step < len(walk.edited):
            walk.edited[walk.at] = self.draft
            self._walk = walk
            self.set(walk.edited[walk.at + step])
            walk.at += step

    @property
    def unsent(self) -> Draft:
        """What to keep safe: all that was typed, and none of the history that was only looked at."""
        return reduce(Draft.merged, self._typed())

    def take(self) -> Draft:
        """Hands over the draft. What was being typed before a walk comes back, and other edits join history."""
        draft, (own, *changed) = self.draft, self._typed()
        self.history += [each for each in changed if each != draft and not each.is_blank()]
        self.reset(Draft() if own == draft else own)
        return draft

    def _typed(self) -> list[Draft]:
        """The user's own draft, then each recalled entry that was changed."""
        walk = self._walk
        if walk is None:
            return [self.draft]
        *recalled, own = [self.draft if at == walk.at else each for at, each in enumerate(walk.edited)]
        return [own, *(each for each, original in zip(recalled, walk.originals, strict=True) if each != original)]


def _word_length(cells: list[str], pattern: re.Pattern[str]) -> int:
    found = pattern.match("".join(cell[0] for cell in cells))
    return sum(map(len, cells[: found.end()])) if found else 0


def _check_size(draft: Draft) -> None:
    text = draft.expanded()
    if len(text) > DRAFT_LIMIT or len(text.encode()) > DRAFT_LIMIT:
        raise Problem(f"That would take the draft over its limit of {DRAFT_LIMIT >> 20} MiB. Name a file instead.")
