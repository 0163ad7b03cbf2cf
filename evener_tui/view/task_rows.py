"""What a task's row says, in the overview and on the command line."""

from __future__ import annotations

import posixpath

from evener_tui.protocol.tasks import TaskRow
from evener_tui.text import counted
from evener_tui.view.prose.inline import inline
from evener_tui.view.styled import Line, Span, plain
from evener_tui.view.transcript.phrases import dollars

STATE_WIDTH = 9
_STATE_ROLES = {"waiting": "bold warning", "working": "accent", "done": "good", "failed": "error", "down": "error"}


def state_label(state: str) -> Span:
    shown = "…" if state == "connecting" else state[: STATE_WIDTH - 1]
    return shown.ljust(STATE_WIDTH), _STATE_ROLES.get(state, "muted")


def place(host: str, folder: str) -> str:
    return f"{host}:{folder}" if host else folder


def task_place(host: str, task: TaskRow, *, short: bool = False) -> str:
    """A worktree goes by its checkout and its name."""
    folder = task.checkout or task.cwd
    worktree = f" ({task.worktree})" if task.worktree else ""
    return place(host, posixpath.basename(folder) if short else folder) + worktree


def task_step(task: TaskRow) -> str:
    """An answer loses its Markdown marks, as in the transcript. A call or a question stays as it is."""
    return plain(tuple(inline(task.step))) if task.state == "done" else task.step


def task_facts(task: TaskRow) -> Line:
    """Its changes, checks, jobs and cost, as far as it has any."""
    facts: list[Span] = []
    if task.files_changed:
        facts.append((counted(task.files_changed, "file"), "muted"))
    if task.checks:
        mark, role = ("✗ ", "error") if task.checks_unmet else ("", "muted")
        facts.append((f"{mark}{task.checks_met}/{counted(task.checks, 'check')}", role))
    if task.jobs:
        facts.append((counted(task.jobs, "job"), "muted"))
    if task.cost_usd:
        facts.append((dollars(task.cost_usd) + ("+" if task.cost_partial else ""), "muted"))
    return tuple(span for fact in facts for span in ((" · ", "muted"), fact))[1:]
