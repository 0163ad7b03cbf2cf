"""The commands that the user runs with `!`."""

from __future__ import annotations

import asyncio
from functools import cache

from evener_tui.config.secrets import find_secrets
from evener_tui.features.jobs.feature import JobsFeature
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.sandbox.command import Command
from evener_tui.session.compaction.budget import OUTPUT_LIMIT
from evener_tui.session.runtime import Runtime
from evener_tui.tools.long_output import read_output, with_notes

_ANSWER_SECONDS = 0.3  # so that a message typed straight after a quick command takes its output along
_ALIASES_LATE = "Your shell's start-up files are slow, so commands run without your aliases until those have ended."
_LEFT_RUNNING = "What it left running goes on until the session ends."


async def run_for_user(runtime: Runtime, mutation_id: str, line: str, *, private: bool) -> None:
    """No rule is asked, since the user typed it. A sandbox that they chose holds."""
    if not line.strip() or "\0" in line:
        raise Problem("A command must not be empty or hold a NUL character.")
    jobs, workspace = runtime.jobs, runtime.workspace
    await asyncio.to_thread(find_secrets, workspace.project, workspace.added_folders)
    aliases = runtime.features.get(JobsFeature).aliases
    if not await aliases.read(workspace.outside_auto()):
        runtime.commit(ev.Notice("aliases_late", _ALIASES_LATE, "info"))
    if mutation_id in runtime.state.mutations:  # a client sent it again
        return
    job_id = jobs.announce(line, ev.MutationApplied(mutation_id), by_user=True, private=private)
    limit = OUTPUT_LIMIT if private else runtime.config.budget.output_limit
    output = jobs.output(limit, kept=not private)  # the model could read a file
    command = Command(aliases.defined_for(line), workspace.outside_auto(), output)
    # Not `runtime.announce`, which is for the step under way.
    command.progress = lambda text: runtime.observer.announced(ev.ToolOutput(job_id, text))

    @cache
    def final_output() -> tuple[str, str]:
        text, notes = read_output(command.output, workspace)
        cut = "the middle of its output is left out" if notes else ""
        if command.running:
            notes.append(_LEFT_RUNNING)
        return with_notes(text, notes), cut

    jobs.keep(job_id, command, final_output)
    await command.wait(_ANSWER_SECONDS, command.has_exited)
