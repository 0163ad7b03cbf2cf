"""Journalling each call that matches a check's rule, with how it went."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from evener_tui.config.secrets import hide
from evener_tui.features.checks.built_in import is_code
from evener_tui.features.checks.matching import Matcher, has_printed
from evener_tui.protocol import events as ev
from evener_tui.protocol.call_subject import as_called, call_subject
from evener_tui.protocol.checks import CallOutcome, MatchedPart
from evener_tui.protocol.messages import ToolCall
from evener_tui.protocol.results import Result
from evener_tui.rules.effects import Effect, Runs, Writes, change_nothing
from evener_tui.session.feature import CallWatcher
from evener_tui.session.runtime import Runtime
from evener_tui.text import one_line

_MOST_PARTS = 100  # that a result has


class CheckedCall(CallWatcher):
    """A call that can change something is journalled before it runs too, since a crash may keep it from ending."""

    def __init__(self, runtime: Runtime, call: ToolCall, rules: Sequence[str]) -> None:
        self._session, self._call, self._rules = runtime.root, as_called(call), rules
        header = runtime.store.header
        self._delegates = (header.session_id, header.parent or "") if runtime.depth else ()
        self._id = os.urandom(4).hex()
        self._effects: Sequence[Effect] = ()
        self._matcher: Matcher | None = None

    async def before(self, effects: Sequence[Effect]) -> Result | None:
        workspace, self._effects = self._session.workspace, effects
        self._matcher = await asyncio.to_thread(Matcher, self._rules, workspace.cwd, workspace.project.resolve())
        return None

    def refused(self, refusal: Result) -> Result:
        self._commit(self._matches("tried"))
        return refusal

    async def around(self, effects: Sequence[Effect], run: Callable[[], Awaitable[Result]]) -> Result:
        self._effects, events = effects, self._session.store.events
        if not change_nothing(effects):
            self._commit(self._matches("ran"))
        start, result = len(events), await run()
        own = [at for at in range(start, len(events)) if isinstance(events[at], ev.RecordingStarted)]
        # A file that was printed has been read, though a later part of the line fails.
        matches = self._matches("tried" if result.is_error and not has_printed(result.parts) else "passed", result)
        job_id = str((result.details or {}).get("job", "")) if self._runs else ""
        parts = await asyncio.to_thread(self._matcher.of_parts, result.parts) if self._matcher and result.parts else ()
        self._commit(matches, tuple(own), job_id, parts)
        return result

    @property
    def _runs(self) -> Runs | None:
        return next((each for each in self._effects if isinstance(each, Runs)), None)

    def _matches(self, outcome: CallOutcome, result: Result | None = None) -> dict[str, CallOutcome]:
        if (matcher := self._matcher) is None:  # a hook refused it before this had seen it
            workspace = self._session.workspace
            matcher = Matcher(self._rules, workspace.cwd, workspace.project)
        matches = dict.fromkeys(matcher.of_call(self._call.name, self._effects), outcome)
        if self._call.name == "shell":
            parts, line = result.parts if result else (), self._runs.command if self._runs else call_subject(self._call)
            is_all_known = 0 < len(parts) < _MOST_PARTS or (outcome == "tried" and result is None)
            matches |= matcher.of_command(line, parts, "tried" if is_all_known else "ran")
        if self._runs and (result or outcome == "ran"):
            matches |= dict.fromkeys(self._named_edits(matcher, self._runs), "passed" if result else "ran")
        return matches

    def _named_edits(self, matcher: Matcher, runs: Runs) -> list[str]:
        """Undo's records say what a command changed. Without them, its words must do."""
        if self._session.store.kept and self._session.workspace.scans_commands:
            return []
        paths = (Path(os.fsdecode(each)) for each in runs.footprint.files | runs.footprint.trees)
        return [rule for path in paths if is_code(matcher.name_of(path)) for rule in matcher.of_edit(path)]

    def _commit(
        self,
        matches: dict[str, CallOutcome],
        recordings: tuple[int, ...] = (),
        job_id: str = "",
        parts: tuple[MatchedPart, ...] = (),
    ) -> None:
        # Without a match, its parts still say which of its changes came first, and which are a formatter's.
        if matches or sum(map(_may_change, parts)) > 1 or any(each.changes == "layout" for each in parts):
            label = one_line(hide(f"{self._call.name} {call_subject(self._call)}"), 200)
            writes = [each for each in self._effects if isinstance(each, Writes)]
            written = {self._matcher.name_of(each.path): each.creates for each in writes} if self._matcher else {}
            matched = ev.CallMatched(self._id, label, matches, self._delegates, recordings, job_id, parts, written)
            self._session.commit(matched)


def _may_change(part: MatchedPart) -> bool:
    return bool(part.targets) or part.changes != "targets"
