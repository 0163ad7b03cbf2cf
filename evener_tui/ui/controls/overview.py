"""`/tasks`: the overview, and what can be done to a task from it."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from msgspec.structs import replace

from evener_tui.client import conversation as conversations
from evener_tui.client.draft import Draft
from evener_tui.client.overview import HostTrouble, Overview, PlacedTask, configured_hosts
from evener_tui.client.tasks import Work
from evener_tui.config.options import is_looser
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import Answer, Question, Status
from evener_tui.protocol.tasks import TaskRow
from evener_tui.text import counted, one_line
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.ui.controls.launcher import Launcher
from evener_tui.ui.questions import QuestionPrompt
from evener_tui.ui.switcher import Switcher, limits_of
from evener_tui.view.parts import Text
from evener_tui.view.rewinds import diff_sections
from evener_tui.view.task_rows import place, task_place
from evener_tui.widgets.pager import Pager
from evener_tui.widgets.picker import Action, Pick, Picker
from evener_tui.widgets.task_picker import Listed, TaskPicker

_ASKING_SECONDS = 10  # for a resumed task to come to its question again


class OverviewControls(ControlGroup):
    """Made when the overview is first opened. From then on it follows the hosts, for the status line."""

    switcher: Switcher
    launcher: Launcher
    questions: QuestionPrompt
    _picker: TaskPicker | None = None
    _hosts: dict[str, None] = {}  # in order
    _left: dict[tuple[str, str], tuple[TaskRow, wire.Target]] = {}  # by host and id or folder: the way back to each

    async def show(self) -> None:
        if self.current.overview is None:
            self.current.overview = Overview(self.conversation.links, self._refresh)
        own = self.current.last_session
        configured: tuple[str, ...] = ()
        with self.tasks.reporting_errors():
            configured = await asyncio.to_thread(configured_hosts)
        self._hosts = dict.fromkeys(["", *configured, *self._hosts, own.host])
        here, *_ = [self._overview.ask(host, watch=True) for host in self._hosts]
        await here.wait()
        actions = {
            "enter": self.action("open", self._open, stays=True),
            "ctrl+x": self._on_task("answer", self._answer),
            "tab": self._on_task("diff", self._show_diff),
            "ctrl+k": self._on_task("stop", self._ask_to_stop),
            "ctrl+t": self.action("new", self._choose_place, stays=True)._replace(needs_row=False),
        }
        self._picker = TaskPicker((own.host, own.saved_id), actions)
        self._refresh()
        self.dialogs.open(self._picker)

    @property
    def _overview(self) -> Overview:
        assert self.current.overview
        return self.current.overview

    def _refresh(self) -> None:
        if self._picker and not self._picker.closed:
            tasks = self._overview.tasks()
            own = self.current.last_session
            known = {(own.host, own.saved_id or own.cwd), *map(_key, tasks)}
            left = [
                PlacedTask(host, task)
                for (host, name), (task, _) in self._left.items()
                if self._overview.has_list_of(host) and (host, name) not in known
            ]
            active = sum(each.task.state in ("waiting", "working") for each in tasks)
            self._picker.show([*tasks[:active], *self._overview.troubles(), *left, *tasks[active:]])
        self.remarks.redraw()

    def _close(self) -> None:
        if self._picker:
            self._picker.closed = True

    def _row(self, value: str) -> Listed:
        if self._picker is None or value not in self._picker.rows:
            raise Problem("That task is no longer listed.")
        return self._picker.rows[value]

    def _on_task(self, label: str, work: Callable[[PlacedTask], Work]) -> Action:
        async def run(value: str) -> None:
            row = self._row(value)
            if isinstance(row, HostTrouble) or not row.task.id:
                raise Problem(f"This row has no task to {label}.")
            await work(row)

        return self.action(label, run, stays=True)

    def _is_own(self, row: PlacedTask) -> bool:
        own = self.current.last_session
        return bool(row.task.id) and (row.host, row.task.id) == (own.host, own.saved_id)

    async def _open(self, value: str) -> None:
        row = self._row(value)
        if isinstance(row, HostTrouble):
            self._overview.ask(row.host, watch=True)
            self._refresh()
            self.remarks.say(f"Trying again. {row.reason}")
        elif self._is_own(row):
            await self.switcher.leave_launcher()
            self._close()
        else:
            self._note_way_back()
            await self.switcher.open_session(row.host, self._target(row))
            self._left.pop(_key(row), None)
            self._close()

    def _target(self, row: PlacedTask) -> wire.Target:
        """A session that we left gets its options back."""
        task = row.task
        if left := self._left.get(_key(row)):
            return left[1]
        # A mode that was chosen for one session must not answer the questions of another.
        options = replace(limits_of(self.conversation.target.options), permissions=None)
        return wire.Resume(task.cwd, options, wire.ref_of(task.id))

    def _note_way_back(self) -> None:
        """An idle session ends when it is left, and one that has had no input is in no host's list."""
        own = self.current.last_session
        if own.follower is None or own.status is None:
            return
        thread, options, mode = own.follower.thread, own.options, own.status.permissions
        task = TaskRow("idle", id=own.saved_id, cwd=own.cwd, title=thread.title or "A new session")
        if not is_looser(mode, options.permissions or "ask"):  # as on any resume, only a stricter mode is kept
            options = replace(options, permissions=mode)
        target: wire.Target = wire.Resume(own.cwd, options, own.ref)
        if not own.saved_id:  # an unused worktree goes with it
            target = wire.Target(own.checkout, replace(options, worktree=thread.worktree or None))
        self._left[_key(PlacedTask(own.host, task))] = (task, target)

    @asynccontextmanager
    async def _visit(self, row: PlacedTask, *, to_answer: bool = False) -> AsyncIterator[tuple[wire.Client, Status]]:
        """Attaches for a moment. Work that a task left unfinished goes on only if it is visited to be answered."""
        client, target = self.conversation.links.to(row.host), self._target(row)
        if self._is_own(row) and (status := self.current.last_session.status):
            yield client, status
            return
        assert isinstance(target, wire.Resume)
        client_id = wire.new_mutation_id() if to_answer else ""
        resume = replace(target, paused=not to_answer, client_id=client_id, prefers_auto=conversations.PREFERS_AUTO)
        try:
            status = (await client.call(wire.THREAD_RESUME, resume)).thread.evener.status
            assert status
            yield client, status
        finally:
            self.tasks.start(self._leave(client, row))

    async def _leave(self, client: wire.Client, row: PlacedTask) -> None:
        if not self._is_own(row):
            with suppress(wire.WireError):  # a link that has dropped has left it too
                await client.call(wire.THREAD_LEAVE, wire.Leave(wire.ref_of(row.task.id)))

    async def _question_of(self, row: PlacedTask) -> Question:
        read = wire.Read(wire.ref_of(row.task.id), limit=0)
        async with self._visit(row, to_answer=True) as (client, status):
            with suppress(TimeoutError):
                async with asyncio.timeout(_ASKING_SECONDS):
                    while not row.task.live and status.busy and not status.question:
                        await asyncio.sleep(0.1)
                        status = (await client.call(wire.THREAD_READ, read)).thread.evener.status or status
        if status.question is None:
            raise Problem("That task asks nothing now.")
        return status.question

    async def _answer(self, row: PlacedTask) -> None:
        if row.task.state != "waiting":
            raise Problem("That task is not waiting for an answer.")
        if self._is_own(row):
            await self.switcher.leave_launcher()
            self._close()
            return
        question = await self._question_of(row)

        async def deliver(answer: Answer) -> None:
            try:
                async with self._visit(row._replace(task=replace(row.task, live=True))) as (client, status):
                    if status.question != question:  # a task that was restarted may use the id again
                        raise Problem("That question is no longer open.")
                    await client.call(wire.THREAD_ANSWER, wire.Reply(wire.ref_of(row.task.id), question.id, answer))
            except Problem as error:
                raise Problem(f"{_name(row)} may not have your answer. {error}") from None
            self.remarks.say(f"Answered {_name(row)}.")

        def answered(answer: Answer, words: str) -> None:
            self.typeahead.hold_keys_during(deliver(answer), or_restore=Draft(words))

        whose = task_place(row.host, row.task), row.task.title
        self.questions.open_other(question, whose, answered)

    async def _show_diff(self, row: PlacedTask) -> None:
        async with self._visit(row) as (client, _):
            diffs = await client.call(wire.DIFF_READ, wire.ReadDiff(wire.ref_of(row.task.id), whole_session=True))
        first, *others = await asyncio.to_thread(diff_sections, diffs)
        self.dialogs.open(Pager(f"Changes of {_name(row)}", first, files=others))

    async def _ask_to_stop(self, row: PlacedTask) -> None:
        task, ref = row.task, wire.ref_of(row.task.id)
        if task.state not in ("waiting", "working", "paused") and not task.jobs:
            raise Problem("That task is not running.")

        async def stop() -> None:
            async with self._visit(row) as (client, _):
                await client.call(wire.TURN_INTERRUPT, wire.Mutation(ref))
                status = (await client.call(wire.THREAD_READ, wire.Read(ref, limit=0))).thread.evener.status
                for job_id in status.jobs if status else ():
                    await client.call(wire.JOB_STOP, wire.OnJob(ref, job_id))
            self.remarks.say(f"Stopped {_name(row)}.")

        jobs = f", with {counted(task.jobs, 'job')}" if task.jobs else ""
        asked = Text.of(f"Stop {_name(row)}{jobs}? Its changes and its conversation are kept.")
        confirm = {"ctrl+k": self.choice("stop it", stop)}
        self.dialogs.open(Pager("Stop", [asked], confirm))

    async def _choose_place(self, _: str) -> None:
        """The launcher opens there, and has the other choices."""
        here = (self.conversation.host, self.conversation.checkout)
        down = {each.host for each in self._overview.troubles()}
        known = [here, *((host, task.checkout or task.cwd) for host, task in self._overview.tasks() if task.cwd)]
        homes = [(host, "~") for host in self._hosts if host and host not in down]
        places = {place(*each): each for each in [*known, *homes]}

        async def launch(name: str) -> None:
            self._note_way_back()
            await self.launcher.open_at(*places[name])
            self._close()

        picks = [Pick(name, ((name, ""),)) for name in places]
        remark = "Next you can choose a worktree, a model or any other folder."
        self.dialogs.open(Picker("Start a task in", picks, {"enter": self.action("choose", launch)}, remark=remark))


def _key(row: PlacedTask) -> tuple[str, str]:
    return row.host, row.task.id or row.task.cwd


def _name(row: PlacedTask) -> str:
    return f"“{one_line(row.task.title, 40)}” in {task_place(row.host, row.task, short=True)}"
