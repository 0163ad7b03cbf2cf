"""The job tool."""

from __future__ import annotations

from functools import partial
from typing import Annotated, Literal

from msgspec import Meta

from evener_tui.protocol.results import Result
from evener_tui.sandbox.command import Command
from evener_tui.text import one_line
from evener_tui.tools.job_pattern import wait_for_pattern
from evener_tui.tools.long_output import read_output, with_notes
from evener_tui.tools.tool import Arguments, Call, Plan, Tool, ToolError

_LONGEST_WAIT_MS = 600_000
_PATTERN_SECONDS = 60  # without `wait_ms`
_MOST_NAMED = 5  # parts that failed
_PATIENCE = 3600  # seconds of waiting for a silent job that count as progress


class Job(Arguments):
    id: str | int
    action: Literal["read", "stop"] = "read"
    wait_ms: Annotated[int, Meta(ge=0, le=_LONGEST_WAIT_MS, description="Wait up to this long for it to end.")] = 0
    wait_for: Annotated[str, Meta(description="A regex. Wait only until its new output matches, as in: ready")] = ""


async def _run(arguments: Job, call: Call) -> Result:
    job_id = str(arguments.id)
    known = [each for each, (started, _) in call.jobs.recorded.items() if not started.by_user]
    if job_id not in known:
        advice = f"The latest are: {', '.join(known[-20:])}." if known else "Start one with shell and background: true."
        raise ToolError(f"There is no job {job_id}. {advice}")
    lead = ""
    if command := call.jobs.find(job_id):
        seconds = arguments.wait_ms / 1000
        if arguments.wait_for:
            seconds = seconds or _PATTERN_SECONDS
            found = await wait_for_pattern(command, arguments.wait_for, seconds)
            lead = "wait_for matched. " if found else "wait_for did not match. "
        else:
            await command.wait(seconds)
        command.waited_in_silence += seconds
        command.checked_size = command.output.size
        if arguments.action == "stop":
            await command.stop("stopped by the model")
    return job_result(job_id, call, lead)


def job_result(job_id: str, call: Call, lead: str = "") -> Result:
    """What is new from a job, and how it stands. `details` tells the session what the model now knows."""
    command, (started, ended) = call.jobs.find(job_id), call.jobs.recorded[job_id]
    if started.delegate and ended:
        text = with_notes(ended.output, [f"Job {job_id} has ended: {ended.outcome}."])
        return Result(text, bool(ended.exit_code), ended.outcome, details={"job": job_id, "ended": True})
    if command is None:
        outcome = ended.outcome if ended else "lost"
        text = f"[Job {job_id} is from before a restart: {outcome}. Its output is gone, and it was not started again.]"
        return Result(text, brief=outcome, details={"job": job_id, "ended": True})
    text, notes = read_output(command.output, call.workspace)
    notes += command.contacts.new_notes()
    if command.contacts.undecided:
        notes.append("It waits for the user to allow a network host.")
    outcome, left_behind = call.jobs.outcome_of(job_id), started.left_behind
    failed = bool(command.exit and command.exit.code and not (command.running or left_behind))
    if not command.running:
        if isinstance(command, Command) and not left_behind:
            notes += exit_notes(command)
        notes.append(f"{lead}Job {job_id} has ended: {outcome}.")
    elif text or lead:
        notes.append(f"{lead}Job {job_id} is running.")
    else:
        # A result that repeats counts against the turn. This one differs after each real wait, up to a point.
        waited = command.waited_in_silence
        silence = "over an hour" if waited > _PATIENCE else f"{waited:.1f} sec"
        notes.append(f"Job {job_id} is running. No new output" + (f" in {silence} of waiting" if waited else "") + ".")
    return Result(
        with_notes(text, notes),
        is_error=failed,
        brief=f"job {job_id}, {outcome}" if lead else outcome,
        details={"job": job_id, "ended": not command.running},
    )


def exit_notes(command: Command) -> list[str]:
    failed = command.failed_parts
    named = [f"`{one_line(each.command, 60)}` exited with {each.exit_code}" for each in failed[-_MOST_NAMED:]]
    if len(failed) > _MOST_NAMED:
        named.insert(0, f"{len(failed) - _MOST_NAMED} earlier parts failed")
    return ["; ".join(named) + "."] if named else []


JOB: Tool[Job, Call] = Tool(
    "job",
    "Get a background job's new output, or stop it. You are told when a job ends, so do not poll.",
    Job,
    lambda arguments, call: Plan((), partial(_run, arguments, call)),
)
