"""When checks are read, when calls are held against them, and when they are judged.

Until a skill with checks is loaded, it imports nothing more and journals nothing.
"""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from evener_tui.features.checks.record import CheckRecord
from evener_tui.protocol import events as ev
from evener_tui.session.feature import CallWatcher, Feature
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.state import OpenCall


class ChecksFeature(Feature[Runtime]):
    def __init__(self, session: Runtime) -> None:
        super().__init__(session)
        self.is_last_turn = False  # no later turn can meet a check that is pending
        self.are_required = False

    async def before_request(self, runtime: Runtime) -> Sequence[ev.Event]:
        if owed := [each for each in runtime.state.owed_skills if each.route != "compaction_reload"]:
            from evener_tui.features.checks.loading import newly_loaded

            kept = self.session.store.slice(CheckRecord).skills(_delegate_id(runtime))
            environment = self.session.config.environment
            self.session.commit(*await asyncio.to_thread(newly_loaded, owed, kept, environment, _delegate_id(runtime)))
        return ()

    def watch_call(self, runtime: Runtime, call: OpenCall) -> CallWatcher | None:
        if not (rules := self.session.store.slice(CheckRecord).rules):
            return None
        from evener_tui.features.checks.watcher import CheckedCall

        return CheckedCall(runtime, call.call, tuple(rules))

    async def turn_ending(self, runtime: Runtime) -> Sequence[ev.Event]:
        if not self.session.store.slice(CheckRecord).skills(_delegate_id(runtime)):
            return self._ending(runtime)
        from evener_tui.features.checks.ending import Ending

        ending = await Ending.of(runtime, _delegate_id(runtime))
        if reminder := ending.reminder():
            return reminder
        is_last = self.is_last_turn or bool(runtime.depth or runtime.config.options.trial)
        self.session.commit(*ending.receipts(is_last=is_last))
        return self._ending(runtime)

    def _ending(self, runtime: Runtime) -> list[ev.Event]:
        if runtime.depth or not self.are_required:
            return []
        latest = self.session.store.slice(CheckRecord).verdicts().values()
        if names := sorted({each.name for each in latest if each.problem or each.unmet}):
            return [ev.TurnFinished("failed", f"Not every check of {', '.join(names)} is met.", "checks_unmet")]
        return []


def _delegate_id(runtime: Runtime) -> str:
    return runtime.store.header.session_id if runtime.depth else ""
