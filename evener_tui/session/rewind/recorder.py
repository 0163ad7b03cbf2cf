"""The pipeline's step that records what a call changes. One serves a session and all its delegates."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from evener_tui.permissions.effects import Calls, Runs, Writes
from evener_tui.protocol.results import Result
from evener_tui.session.equipment import Equipment
from evener_tui.session.store.store import Store
from evener_tui.tools.tool import Plan

if TYPE_CHECKING:
    from evener_tui.session.rewind.watch import Meanwhile, Watch


def _may_change_files(runs: Runs) -> bool:
    only_reads = not runs.doubt and all(part.reads is not None for part in runs.parts)
    return not only_reads or any(isinstance(each, Writes) for each in runs.redirects)


class Recorder:
    """Until a call changes something, nothing is imported, opened or scanned."""

    def __init__(self, store: Store, commit: Callable[..., None]) -> None:
        self._store, self._commit = store, commit

    @cached_property
    def watch(self) -> Watch:
        from evener_tui.session.rewind.watch import Watch

        return Watch(self._store, self._commit)

    @property
    def has_begun(self) -> bool:
        return "watch" in vars(self)

    async def run(self, plan: Plan, equipment: Equipment, doing: Meanwhile) -> Result:
        if not self._store.kept:
            return await plan.run()
        commands = [each.command for each in plan.effects if isinstance(each, Runs) and _may_change_files(each)]
        commands += [each.tool for each in plan.effects if isinstance(each, Calls) and each.is_local]
        writes = [each for each in plan.effects if isinstance(each, Writes)]
        if commands:
            return await self.watch.command("; ".join(commands), plan.run, equipment, doing)
        return await (self.watch.writes(writes, plan.run, equipment) if writes else plan.run())

    async def close(self) -> None:
        """Lets the scan after the last command end, so that what it did can be undone in a later run."""
        if self.has_begun:
            await self.watch.settled(closing=True)
            await asyncio.to_thread(self.watch.records.close)
