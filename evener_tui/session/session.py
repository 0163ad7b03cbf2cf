"""A live session: the changes that clients may ask for, and the task that runs its loop."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from evener_tui.config.error_log import explain
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.items import Items
from evener_tui.protocol.reports import Answer, CompactionChoice, QueuedInput, Status
from evener_tui.session.compaction import compactor, reloads
from evener_tui.session.modes import within_reach
from evener_tui.session.runtime import Runtime
from evener_tui.session.turn import loop, overflow


class Conflict(Problem):
    """The request was well formed, but the session is not in a state to take it."""


class Session:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._state = runtime.state
        self._task: asyncio.Task[None] | None = None
        self._stopping = asyncio.Lock()
        self.paused = False  # unfinished work waits until a client changes something

    @property
    def id(self) -> str:
        return self.runtime.store.header.session_id

    @property
    def busy(self) -> bool:
        return self._task is not None

    @property
    def is_at_work(self) -> bool:
        """A delegate in the background goes on between turns."""
        return self.busy or bool(self.runtime.jobs.delegates)

    def applied(self, mutation_id: str) -> bool:
        return mutation_id in self._state.mutations

    def submit(self, mutation_id: str, lane: ev.Lane, items: Items, promoted: Sequence[str] = ()) -> None:
        """Accepts `items`, if there are any, after moving `promoted` from the queue into the turn."""
        if self.runtime.config.problem:
            raise Problem(self.runtime.config.problem)
        if lane == "start" and self.busy:
            raise Conflict("A turn is running. Queue the input, or steer with it.")
        self._check_waiting(promoted)
        events: list[ev.Event] = [ev.InputsSteered(tuple(promoted))] if promoted else []
        self._mutate(mutation_id, *events, *([ev.InputAccepted(mutation_id, lane, items)] if items else []))

    def cancel_queued(self, mutation_id: str, input_id: str) -> None:
        self._check_waiting([input_id])
        self._mutate(mutation_id, ev.InputCancelled(input_id))

    def carry_on(self, mutation_id: str) -> None:
        """Tries again after a failure, or lets a held queue go."""
        state = self._state
        if self.busy or not self._can_continue():
            raise Conflict("There is nothing to continue.")
        if loop.next_step(state):
            self._mutate(mutation_id)
        elif state.awaiting_reply:
            self._mutate(mutation_id, ev.TurnStarted(None))
        else:
            self._mutate(mutation_id, *loop.turn_for(state, next(iter(state.inputs.values()))))

    def withdraw(self, mutation_id: str) -> None:
        """After a failed turn, takes out what the server may be refusing."""
        events = [] if self.busy else overflow.withdrawal(self._state)
        if not events:
            raise Conflict("There is nothing to take back: that needs a turn that failed before it was answered.")
        self._mutate(mutation_id, *events)

    def compact(self, mutation_id: str, instructions: str, choice: CompactionChoice) -> None:
        if self._state.compaction_from("user"):
            raise Conflict("A compaction is already pending.")
        if not self.runtime.store.journal.exists:
            raise Conflict("There is nothing to compact yet.")
        budget = self.runtime.config.budget
        if budget.tokens(choice.note or "") > budget.usable // 3:
            raise Conflict("The note would fill over a third of the window, and it is never cut. Shorten it.")
        request = ev.CompactionRequested(self.runtime.fresh_id("compaction"), "user", ev.Selection(), instructions)
        self._mutate(mutation_id, *compactor.choice_events(self._state, request, choice))

    def pin(self, name: str, pinned: bool) -> None:
        if name not in self._state.loaded:
            raise Conflict(f"/{name} has not been loaded in this session. Invoke it first, then pin it.")
        self.runtime.commit(ev.SkillPinned(name, pinned))

    def answer(self, question_id: str, answer: Answer) -> None:
        if refusal := self.runtime.questions.answer(question_id, answer):
            raise Conflict(refusal)

    async def interrupt(self, mutation_id: str) -> None:
        async with self._stopping:
            await self._halt()
            for feature in self.runtime.features:
                await feature.interrupted()
            self.runtime.commit(ev.MutationApplied(mutation_id), *loop.interruption(self.runtime))
        self.wake()

    @asynccontextmanager
    async def at_rest(self) -> AsyncIterator[None]:
        """For work on the session's files: no turn runs or starts, and the session does not end, until it is done."""
        try:
            async with self._stopping:
                if self.busy:
                    raise Conflict("A turn is running. Let it finish, or interrupt it, first.")
                if self.runtime.jobs.delegates:
                    raise Conflict("A delegate is at work in the background. Let it finish, or stop it in /jobs.")
                yield
        finally:
            self.wake()

    async def close(self) -> None:
        """Leaves the journal as a crash would, so that whatever was under way goes on at the next resume."""
        await self._stopping.acquire()
        await self._halt()
        for feature in self.runtime.features:
            await feature.closed()
        self.runtime.store.journal.close()
        self.runtime.config.workspace.temp_folder.remove()
        if self.runtime.config.model.provider:
            await self.runtime.config.model.provider.close()

    def wake(self) -> None:
        if not (self.paused or self._stopping.locked()):
            for feature in self.runtime.features:
                feature.woken()
        if not (self.busy or self.paused or self._stopping.locked()) and loop.next_step(self._state):
            self._task = asyncio.create_task(self._work())
        self.runtime.observer.changed()

    def queue(self) -> tuple[QueuedInput, ...]:
        claimed = loop.claimed(self._state)
        return tuple(
            QueuedInput(each.id, each.lane, each.items)
            for each in self._state.inputs.values()
            if each is not claimed and each.lane != "start"
        )

    def status(self) -> Status:
        runtime, config, state = self.runtime, self.runtime.config, self._state
        refused = state.last_turn is not None and state.last_turn.error_code in (
            "provider_error",
            "empty_answer",
            "refusal",
        )
        return Status(
            model=config.model.info.id,
            window=config.budget.window,
            window_assumed=config.known_window is None,
            tokens=config.budget.used() + reloads.tokens_coming(state),
            tokens_estimated=config.budget.anchor is None,
            skills_present=len(state.context.present),
            permissions=config.workspace.permissions,
            sandbox=config.workspace.sandbox,
            trusted=config.environment.trusted,
            saved=runtime.store.journal.exists,
            busy=self.busy,
            activity=runtime.activity,
            can_continue=not self.busy and self._can_continue(),
            question=runtime.questions.question,
            problem=config.problem,
            account=config.model.account,
            can_withdraw=not self.busy and refused and bool(overflow.withdrawal(state)),
            cost_usd=state.spent.usd if state.spent.priced or config.model.info.priced else None,
            cost_partial=bool(state.spent.unpriced),
            effort=config.options.effort if config.model.info.takes_effort else None,
            web_search=config.searches_web if config.model.info.can_search else None,
            takes_effort=config.model.info.takes_effort,
            jobs=tuple(runtime.jobs.running),
            todos=state.todos,
            modes=within_reach(config.environment.settings),
            skill_names=(*state.context.present, *reloads.coming(state)),
        )

    def _can_continue(self) -> bool:
        state = self._state
        return bool(state.awaiting_reply or state.inputs or loop.next_step(state))

    def _check_waiting(self, input_ids: Sequence[str]) -> None:
        # Once the loop may be preparing an input, taking it away would pull it from under a running shell.
        waiting = {each.id for each in self.queue() if each.lane == "queue"}
        if not waiting.issuperset(input_ids):
            raise Conflict("That input is no longer in the queue.")

    def _mutate(self, mutation_id: str, *events: ev.Event) -> None:
        if self._state.rewinding:
            raise Conflict("A rewind has not ended yet. If it was stopped by a full disk, /undo or a restart ends it.")
        self.runtime.commit(ev.MutationApplied(mutation_id), *events)
        self.paused = False
        self.wake()

    async def _halt(self) -> None:
        if task := self._task:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task
            self._task = None  # a task cancelled before its first step never reaches its `finally`

    async def _work(self) -> None:
        try:
            await loop.run_until_idle(self.runtime)
            self.runtime.features.waiting(None)
        except Exception as error:
            # The journal is still true, so this is a crash that the process happened to survive.
            cause = explain(error, "the turn")
            self.runtime.announce(ev.Notice("stalled", cause))
        finally:
            self._task = None
            self.runtime.activity = ""
            self.runtime.observer.changed()
