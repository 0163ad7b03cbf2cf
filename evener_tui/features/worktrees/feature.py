"""What happens when a session in a worktree opens and closes."""

from __future__ import annotations

import asyncio
from contextlib import ExitStack
from pathlib import Path

from evener_tui.config.worktrees import WorktreePlace
from evener_tui.features.worktrees.removing import remove_if_empty
from evener_tui.features.worktrees.repository import occupied
from evener_tui.protocol import events as ev
from evener_tui.session.feature import Feature
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.listing import list_sessions

_FOR_THE_MODEL = (
    "[You work in a git worktree of your own. The user's checkout is {checkout}: skills and instructions may be read "
    "from there, but change nothing in it. The user will bring your changes there, committed or not. Ignored files, "
    "such as installed dependencies, may be missing here. Do not use `git stash`: the user and other tasks share it.]"
)


class WorktreeFeature(Feature[Runtime]):
    def __init__(self, session: Runtime, place: WorktreePlace) -> None:
        super().__init__(session)
        self._place = place
        self._held = ExitStack()

    async def opened(self, source: str) -> None:
        await asyncio.to_thread(self._held.enter_context, occupied(self._place))
        if source in ("startup", "clear"):
            self.session.commit(ev.ContextAdded("notice", _FOR_THE_MODEL.format(checkout=self._place.checkout)))

    async def closed(self) -> None:
        """A stored session keeps its worktree, even an empty one, so that a resume has somewhere to return."""
        self._held.close()
        if not self.session.store.journal.exists:
            await asyncio.to_thread(self._remove_if_unused)

    def _remove_if_unused(self) -> None:
        if not any(Path(each.cwd).is_relative_to(self._place.root) for each in list_sessions()):
            remove_if_empty(self._place)
