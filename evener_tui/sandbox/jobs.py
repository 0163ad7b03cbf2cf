"""Every command that a session is running, and those of them that go on in the background."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count

from msgspec.structs import replace

from evener_tui.config.secrets import hide
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.jobs import GONE, JobReport
from evener_tui.sandbox.command import Command
from evener_tui.sandbox.output import Output
from evener_tui.sandbox.output_files import OutputFile, OutputFiles
from evener_tui.sandbox.running import Running
from evener_tui.sandbox.workspace import TempFolder

RUNNING_LIMIT = 16
LOST = "lost when the session ended"

Recorded = Mapping[str, tuple[ev.JobStarted, ev.JobEnded | None]]  # by id, as the journal has them


class Jobs:
    """The journal says which jobs there are and how they ended. This holds their processes and their output."""

    def __init__(self, recorded: Recorded, commit: Callable[..., None], folder: TempFolder) -> None:
        self.recorded = recorded
        self.commands: dict[str, Running] = {}  # by job id: those of this run
        self._commit = commit
        self.files = OutputFiles(folder)
        self._foreground: dict[str, tuple[Command, asyncio.Event]] = {}
        self._serials = count(1)
        self._final_output: dict[str, Callable[[], tuple[str, str]]] = {}
        self._closed = False
        self.on_kept: Callable[[ev.JobStarted, Running], None] = lambda *_: None

    @property
    def running(self) -> list[str]:
        return [job_id for job_id in self.commands if not self._has_ended(job_id)]

    @property
    def delegates(self) -> list[Running]:
        """Those at work in the background."""
        return [self.commands[job_id] for job_id in self.running if self.recorded[job_id][0].delegate]

    def _has_ended(self, job_id: str) -> bool:
        """The user's own command has once it exits, so that no daemon of it holds its output back."""
        command = self.commands[job_id]
        return command.has_exited.is_set() if self.recorded[job_id][0].by_user else not command.running

    def output(self, limit: int, *, kept: bool = True) -> Output:
        """For anything that a result may have no room for. Unless it is `kept`, no file gets the rest."""
        return Output(limit, OutputFile(self.files, limit - 1) if kept else None)

    def announce(
        self,
        line: str,
        *along: ev.Event,
        by_user: bool = False,
        private: bool = False,
        left_behind: bool = False,
        delegate: str = "",
    ) -> str:
        """Journals a new job, which `keep` must then be given. The model's are 1, 2, …, and the user's !1, !2, …"""
        if len(self.running) >= RUNNING_LIMIT:
            raise Problem(f"{RUNNING_LIMIT} jobs are running, which is the limit. Stop one first.")
        number = 1 + sum(started.by_user == by_user for started, _ in self.recorded.values())
        job_id = f"!{number}" if by_user else str(number)
        self._commit(*along, ev.JobStarted(job_id, line, by_user, private, left_behind, delegate))
        return job_id

    def keep(self, job_id: str, command: Running, final_output: Callable[[], tuple[str, str]] | None = None) -> None:
        """`final_output` gives the `output` and `cut` that are journalled with its end."""
        self.commands[job_id] = command
        if final_output:
            self._final_output[job_id] = final_output
        command.on_exit = self.record_endings
        command.task.add_done_callback(lambda _: self.record_endings())
        self.on_kept(self.recorded[job_id][0], command)

    def outcome_of(self, job_id: str) -> str:
        """For a job of this run."""
        command = self.commands[job_id]
        if command.stopped_because or not self._has_ended(job_id):
            return command.outcome
        # The exit code is that of the command, and says nothing of what it left behind.
        return GONE if self.recorded[job_id][0].left_behind else command.exit_brief

    def record_endings(self) -> None:
        """Journals the end of each job that no longer runs. What cannot be saved now is saved at the next call."""
        endings = []
        for job_id, (started, ended) in self.recorded.items():
            command = self.commands.get(job_id)
            if not ended and command is None and not started.delegate:  # a delegate goes on from its journal
                endings.append(ev.JobEnded(job_id, LOST))
            elif not ended and command and self._has_ended(job_id):
                output, cut = self._final_output[job_id]() if job_id in self._final_output else ("", "")
                ending = ev.JobEnded(job_id, self.outcome_of(job_id), None, round(command.seconds, 1), output, cut)
                if not started.left_behind:
                    code = command.exit.code if command.exit and not command.stopped_because else None
                    ending = replace(ending, exit_code=code, parts=command.parts)
                endings.append(ending)
        if endings and not self._closed:
            with suppress(Problem):
                self._commit(*endings)

    @contextmanager
    def in_foreground(self, command: Command) -> Iterator[asyncio.Event]:
        """While a call waits for `command`. The event is set if the user makes a job of it."""
        key, released = f"call-{next(self._serials)}", asyncio.Event()
        self._foreground[key] = (command, released)
        try:
            yield released
        finally:
            self._foreground.pop(key, None)

    def send_to_background(self, key: str) -> str:
        command, released = self._foreground.get(key, (None, None))
        if not (command and released and command.running) or command.stopped_because:
            raise Problem("No call is waiting for that command any more.")
        job_id = self.adopt(command)
        del self._foreground[key]
        released.set()
        return job_id

    def adopt(self, command: Command) -> str:
        """Makes a job of a command that was waited for, or of what it has left running."""
        job_id = self.announce(command.line, left_behind=command.has_exited.is_set())
        self.keep(job_id, command)
        command.progress = None
        return job_id

    def id_of(self, command: Command) -> str:
        return next(job_id for job_id, each in self.commands.items() if each is command)

    def find(self, job_id: str) -> Running | None:
        """Also by the id that `reports` gives a command in the foreground. None for a job of an earlier run."""
        if job_id in self._foreground:
            return self._foreground[job_id][0]
        if job_id not in self.recorded:
            raise Problem(f"There is no job {job_id}. If a call was waiting for it, it has ended.")
        return self.commands.get(job_id)

    def reports(self) -> Iterator[JobReport]:
        for key, (waited_for, _) in self._foreground.items():
            yield JobReport(key, hide(waited_for.line), "running", True, waited_for.seconds, True)
        for job_id, (started, ended) in reversed(list(self.recorded.items())):
            if command := self.commands.get(job_id):
                outcome = "running" if command.running else self.outcome_of(job_id)
                yield JobReport(job_id, started.command, outcome, command.running, command.seconds)
            elif ended:
                yield JobReport(job_id, started.command, ended.outcome, False, ended.seconds)

    async def stop_all(self, why: str) -> None:
        await asyncio.gather(*(command.stop(why) for command in self.commands.values() if command.running))

    async def close(self) -> None:
        """Leaves the journal as a crash would, so the next run reports what was running as lost."""
        self._closed = True
        await self.stop_all(LOST)
