"""What the model is told of jobs, and the commands that the user runs with `!`."""

from __future__ import annotations

import asyncio
from functools import cache

from evener_tui.config.secrets import find_secrets
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.document import render_document
from evener_tui.protocol.instructions import Instruction, digest_of
from evener_tui.providers.tokens import estimate
from evener_tui.sandbox.command import Command
from evener_tui.session.instructions import ledger
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.state import State
from evener_tui.text import one_line
from evener_tui.tools.long_output import read_output, with_notes

_OUTPUT_LIMIT = 30_000
_ANSWER_SECONDS = 0.3  # so that a message typed straight after a quick command takes its output along
_LEFT_RUNNING = "What it left running in the background was killed: leave out the &."


def endings(runtime: Runtime) -> list[ev.Event]:
    """Tells the model of the jobs that have ended without its knowing. A delegate hears only of those that it used."""
    runtime.jobs.record_endings()
    told, lines = runtime.state.jobs_told, {}
    for job_id, (started, ended) in runtime.jobs.recorded.items():
        if ended and not started.by_user and not told.get(job_id, runtime.depth > 0):
            rest = "Its last output is there to read." if job_id in runtime.jobs.commands else "It was not restarted."
            lines[job_id] = f"[Job {job_id} (`{one_line(started.command, 80)}`) has ended: {ended.outcome}. {rest}]"
    return [ev.ContextAdded("notice", "\n".join(lines.values()), jobs=tuple(lines))] if lines else []


async def run_for_user(runtime: Runtime, mutation_id: str, line: str, *, private: bool) -> None:
    """No rule is asked, since the user typed it. The sandbox holds."""
    if not line.strip() or "\0" in line:
        raise Problem("A command must not be empty or hold a NUL character.")
    jobs, workspace = runtime.jobs, runtime.equipment.workspace
    await asyncio.to_thread(find_secrets, workspace.project)
    job_id = jobs.announce(line, ev.MutationApplied(mutation_id), by_user=True, private=private)
    limit = _OUTPUT_LIMIT if private else max(1000, min(_OUTPUT_LIMIT, runtime.equipment.budget.usable // 2))
    command = Command(line, workspace, jobs.output(limit, kept=not private))  # the model could read a file
    # Not `runtime.announce`, which is for the step under way.
    command.progress = lambda text: runtime.observer.announced(ev.ToolOutput(job_id, text))

    @cache
    def last_words() -> tuple[str, str]:
        text, notes = read_output(command.output, workspace)
        cut = "the middle of its output is left out" * bool(notes)
        return with_notes(text, notes + [_LEFT_RUNNING] * bool(command.exit and command.exit.left_running)), cut

    jobs.keep(job_id, command, last_words)
    await command.wait(_ANSWER_SECONDS)


def outputs_for(state: State, input_id: str) -> list[ev.Event]:
    """What the user's own commands have printed since the last message goes with this one."""
    events: list[ev.Event] = []
    for job_id, (started, ended) in state.jobs.items():
        if not started.by_user or started.private or state.jobs_told.get(job_id):
            continue
        name = f"!{one_line(started.command, 60)}"
        if ended is None:
            said = f"{name} is still running, so its output is not in this message. It goes with one after its end."
            events.append(ev.Notice("command_running", said))
            continue
        document = render_document("file", {"name": "output", "command": started.command}, ended.output)
        text = f"[The user ran this command themselves: {ended.outcome}.]\n{document}"
        instruction = Instruction("output", name, "turn", "", digest_of(ended.output), estimate(text), cut=ended.cut)
        events += ledger.added(f"{input_id}/output/{job_id}", instruction, text, input_id, jobs=(job_id,))
    return events
