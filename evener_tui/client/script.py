"""What `run` and the Python API share: a session for a script, and what came of each of its turns."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from evener_tui.client.turn import Answerer, Connect, SessionLost, TurnDriver, unattended
from evener_tui.config.presets import PREVIEW
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import Items

if TYPE_CHECKING:
    from evener_tui.client.result import RunResult

NO_OUTPUT = ev.TurnFinished("failed", "There is no answer that is valid by the output schema.", "invalid_output")
_ERROR_CODES: dict[int | None, str] = {
    wire.UNREACHABLE: "session_lost",
    wire.INVALID_PARAMS: "usage",
    wire.NOT_SAVED: "save_failed",
    wire.INTERNAL_ERROR: "internal_error",
}


class ScriptedSession:
    def __init__(self, connect: Connect, watch: wire.Listener, answer: Answerer = unattended) -> None:
        self.driver = TurnDriver(connect, self._take, answer)
        self._watch = watch
        self._jobs: list[str] = []  # those that the model began while this client was there
        self.is_saved = self._output_due = False
        self.begin()

    def begin(self) -> None:
        """The next result covers only what happens from here on."""
        self.events: list[ev.Event | ev.Live] = []
        self.ending = ev.TurnFinished("interrupted")  # until something else is known
        self.has_output = False
        self.has_sent = False  # until then it only follows what the session was already doing
        self._files: list[str] = []
        self._began = time.monotonic()

    async def open(self, target: wire.Start | wire.Resume, *, require_checks: bool) -> wire.Thread:
        """Starts, resumes or forks, by the type of `target`. If it raises `Problem`, `ending` has the error code."""

        error_code = "not_started"
        try:
            thread, status = await self.driver.open(target)
            self.is_saved, self._output_due = status.saved, thread.evener.output_due
            await self.driver.client.call(wire.CHECKS_SET, wire.SetChecks(thread.ref, True, require_checks))
            if status.model == PREVIEW:
                error_code = "no_model"
                await self.driver.client.call(wire.MODEL_REQUIRE, wire.OnThread(thread.ref))
        except Problem as error:
            self.fail(error_code, str(error))
            raise
        return thread

    def wants_output(self, items: Items, schema: dict[str, Any] | None) -> bool:
        """Unfinished work keeps the schema that it began with."""
        return schema is not None or (self._output_due and not items)

    async def converse(self, items: Items, schema: dict[str, Any] | None = None, *, withdraw: bool = False) -> None:
        """Unfinished work goes first. If this is cancelled the turn goes on: see `interrupt`."""
        driver, input_id = self.driver, wire.new_mutation_id() if items else ""
        wants_output, self._output_due = self.wants_output(items, schema) and not (withdraw and not items), False
        if schema is not None:
            await driver.client.call(wire.OUTPUT_SET, wire.SetOutput(driver.ref, schema, input_id))
        succeeded = await driver.until_idle()
        self.has_sent = True
        if withdraw:
            await driver.request(wire.TURN_WITHDRAW)
            succeeded = True
        # A failed turn's input is still in the context, so a new prompt takes it along.
        state = (await driver.client.call(wire.THREAD_READ, wire.Read(driver.ref, limit=0))).thread.evener
        if state.status and state.status.can_continue and succeeded and (state.queue or not items):
            succeeded = await driver.request(wire.TURN_CONTINUE)
        if items:
            await driver.client.call(wire.TURN_QUEUE, wire.Input(driver.ref, input_id, items))
            succeeded = await driver.until_idle()
        if succeeded:
            self.ending = NO_OUTPUT if wants_output and not self.has_output else ev.TurnFinished("completed")

    async def interrupt(self) -> None:
        await self.driver.request(wire.TURN_INTERRUPT)
        self.ending = ev.TurnFinished("interrupted")

    def fail(self, error_code: str, message: str) -> None:
        self.ending = ev.TurnFinished("failed", message, error_code)

    def fail_with(self, error: Problem) -> None:
        """For what a call to an open session raised."""
        code = wire.UNREACHABLE if isinstance(error, SessionLost) else getattr(error, "code", None)
        self.fail(_ERROR_CODES.get(code, "not_started"), str(error))

    async def stop_jobs(self) -> None:
        jobs, self._jobs = self._jobs, []
        for job_id in jobs:
            await self.driver.client.call(wire.JOB_STOP, wire.OnJob(self.driver.ref, job_id))
        if jobs:
            self.driver.catch_up()

    async def find_changes(self) -> None:
        """Events name only the first files of each change, and may come late. So the last turn's diff is read."""
        turns = [at for at, each in enumerate(self.events) if isinstance(each, ev.TurnStarted) and each.input_id]
        start = turns[-1] if turns else 0
        if any(isinstance(each, ev.RecordingStarted | ev.FilesRecorded) for each in self.events[start:]):
            with suppress(wire.WireError):  # the events' names are then all that is known
                diffs = await self.driver.client.call(wire.DIFF_READ, wire.ReadDiff(self.driver.ref))
                self._files = [*_recorded(self.events[:start]), *(each.path for each in diffs.files)]
                self.driver.catch_up()  # or the records that this has settled would count for the next turn
                return
        self._files = _recorded(self.events)

    def result(self) -> RunResult:
        from evener_tui.client.result import result_of

        session_id = wire.id_of(self.driver.ref) if self.is_saved else None
        return result_of(self.events, self.ending, time.monotonic() - self._began, session_id, self._files)

    def _take(self, update: wire.Update) -> None:
        self.is_saved |= bool(update.status and update.status.saved)
        self.events += (*update.events, *(each for each in update.live if isinstance(each, ev.CallDenied)))
        for event in (*update.events, *update.live):
            match event:
                case ev.JobStarted(by_user=False):
                    self._jobs.append(event.job_id)
                case ev.TurnStarted() | ev.ModelReplied() | ev.OutputAccepted():
                    self.has_output = isinstance(event, ev.OutputAccepted)
                case ev.InputFailed():
                    self.fail(event.error_code, event.message)
                case ev.Notice(code="stalled"):
                    self.fail(event.code, event.message)
                case ev.TurnFinished(status="interrupted"):
                    self.ending = event
                case ev.TurnFinished(status="failed") if event.message or event.error_code != self.ending.error_code:
                    self.ending = event  # otherwise an `InputFailed` has said why
        self._watch(update)


def _recorded(events: list[ev.Event | ev.Live]) -> list[str]:
    return [name for each in events if isinstance(each, ev.FilesRecorded) for name in each.files]
