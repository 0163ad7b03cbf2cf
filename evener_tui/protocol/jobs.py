"""What a session tells its clients about its jobs."""

from __future__ import annotations

from evener_tui.protocol.reports import Report

UNATTENDED_SECONDS = 60 * 60  # for which jobs go on in a session that is idle, with no client
GONE = "no process left"  # the outcome of what a command left running, which has no exit code


class JobReport(Report, frozen=True):
    id: str
    command: str
    outcome: str  # running, or as in `JobEnded`
    running: bool
    seconds: float
    foreground: bool = False  # not a job: a call is waiting for it


class JobList(Report, frozen=True):
    jobs: tuple[JobReport, ...]  # those in the foreground, then the newest first


class JobOutput(Report, frozen=True):
    text: str  # its latest
    remark: str = ""  # what `text` lacks, and where that is
