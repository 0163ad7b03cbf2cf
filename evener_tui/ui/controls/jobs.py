"""`/jobs`: what runs in the background, and the command that a call is waiting for."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from evener_tui.client.draft import Draft
from evener_tui.protocol import methods as wire
from evener_tui.protocol.jobs import JobOutput, JobReport
from evener_tui.text import duration, one_line
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.view.parts import Part, Text, verbatim
from evener_tui.widgets.dialog import Dialog
from evener_tui.widgets.following_pager import FollowingPager
from evener_tui.widgets.picker import Pick, Picker

_REFRESH_SECONDS = 0.5


class JobControls(ControlGroup):
    async def show(self, _: Draft) -> None:
        conversation = self.conversation
        ref = conversation.ref
        jobs: dict[str, JobReport] = {}

        async def picks() -> list[Pick]:
            listed = (await conversation.call(wire.JOB_LIST, wire.OnThread(ref))).jobs
            jobs.update({each.id: each for each in listed})
            return [_pick(each) for each in sorted(listed, key=lambda each: not each.running)]

        async def refresh() -> None:
            picker.offer(await picks())

        async def act(method: wire.Method[wire.OnJob, wire.Nothing], job_id: str) -> None:
            await conversation.call(method, wire.OnJob(ref, job_id))
            await refresh()

        if not (first := await picks()):
            self.remarks.say("There are no jobs. Ask the model to run a command in the background.")
            return
        actions = {
            "enter": self.action("output", lambda job_id: self._read(jobs[job_id]), stays=True),
            "ctrl+x": self.action("stop", partial(act, wire.JOB_STOP), stays=True),
        }
        if conversation.busy:  # only a turn waits for a command
            actions["tab"] = self.action("send to the background", partial(act, wire.JOB_BACKGROUND), stays=True)
        picker = Picker("Jobs", first, actions)
        self._open(picker, refresh)

    async def _read(self, job: JobReport) -> None:
        conversation = self.conversation
        wanted = wire.OnJob(conversation.ref, job.id)

        async def refresh() -> None:
            if pager.is_at_end:  # or the text would move under the reader
                pager.show_end_of(_parts(await conversation.call(wire.JOB_READ, wanted)))

        pager = FollowingPager(one_line(job.command, 60), ())
        pager.show_end_of(_parts(await conversation.call(wire.JOB_READ, wanted)))
        self._open(pager, refresh)

    def _open(self, dialog: Dialog, refresh: Callable[[], Awaitable[None]]) -> None:
        async def keep_fresh() -> None:
            await asyncio.sleep(_REFRESH_SECONDS)
            while not dialog.closed:
                with suppress(wire.WireError):  # the link is down, or the call is over: what is shown stays
                    await refresh()
                    self.current.page.redraw()
                await asyncio.sleep(_REFRESH_SECONDS)

        self.dialogs.open(dialog)
        self.tasks.start(keep_fresh())


def _pick(job: JobReport) -> Pick:
    state = "the turn waits for it" if job.foreground else job.outcome
    role = "good" if job.running else "muted" if state.startswith(("exit 0", "stopped")) else "removed"
    took = f" · {duration(int(job.seconds))}" if job.seconds else ""
    name = "now" if job.foreground else job.id
    line = ((f"{name:4}", "bold"), (state, role), (f"{took} · ", "muted"), (one_line(job.command[:2000], 400), ""))
    return Pick(job.id, line, f"{name} {job.command[:400]}")


def _parts(output: JobOutput) -> list[Part]:
    remark = output.remark or ("" if output.text else "No output.")
    lines = verbatim(output.text.removesuffix("\n"))
    return [*lines, Text.of(remark, "muted")] if remark else [*lines]
