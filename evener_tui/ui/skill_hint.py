"""The skill that the draft seems to be for, which Tab makes a chip."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from evener_tui.client.draft import Chip, Draft
from evener_tui.client.tasks import Tasks
from evener_tui.protocol.catalog import SkillInfo
from evener_tui.protocol.items import SkillItem
from evener_tui.ui.current import Current
from evener_tui.view.composer.editor import Editor

if TYPE_CHECKING:
    from evener_tui.extensions.skills.hints import HintIndex


class SkillHint:
    def __init__(self, current: Current, editor: Editor, tasks: Tasks) -> None:
        self._current, self._editor, self._tasks = current, editor, tasks
        self._skills: Sequence[SkillInfo] = ()  # those that `_index` is of, or will be
        self._index: HintIndex | None = None
        self._latest = ("", "")  # a draft's text and its match, since frames are drawn between keys too

    @property
    def name(self) -> str:
        """Empty if the draft already has a selection, or the skill is in the context or on its way there."""
        conversation, draft = self._current.conversation, self._editor.draft
        if not (draft and conversation.setup.hints) or any(isinstance(atom, Chip) for atom in draft.atoms):
            return ""
        if (skills := conversation.setup.diagnostics.skills) is not self._skills:
            if skills != self._skills:
                self._index, self._latest = None, ("", "")
                self._tasks.start(self._build(skills))
            self._skills = skills
        if self._index and draft.text is not self._latest[0]:
            self._latest = (draft.text, self._index.suggest(draft.text))
        loaded = conversation.status.skill_names if conversation.status else ()
        queued = (item.name for each in conversation.queue for item in each.input if isinstance(item, SkillItem))
        return "" if self._latest[1] in (*loaded, *queued) else self._latest[1]

    def take(self) -> None:
        """The chip goes in front, so that the sentence and the cursor's place in it stay as they are."""
        editor = self._editor
        following = len(editor.draft) - editor.cursor
        editor.replace(range(0), Draft.of([Chip("skill", self.name), " "]))
        editor.move_to(len(editor.draft) - following)

    async def _build(self, skills: Sequence[SkillInfo]) -> None:
        index = await asyncio.to_thread(_index_of, skills)
        if skills == self._skills:
            self._index = index


def _index_of(skills: Sequence[SkillInfo]) -> HintIndex:
    from evener_tui.extensions.skills.hints import HintIndex

    return HintIndex(skills)
