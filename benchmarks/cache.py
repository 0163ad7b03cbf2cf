"""The share of all bytes sent that a provider's cache could serve, in a long session, beside that of 0.2.0.

Run it with `python -m benchmarks.cache`. A scripted model with one skill loaded reads a file at each step.
"""

from __future__ import annotations

import itertools
import subprocess
from collections.abc import Sequence
from pathlib import Path

from benchmarks.terminal_meter import scratch_project
from evener_tui.session.compaction.summary import SUMMARY_OPENING
from tests.support import released
from tests.support.agent import MODEL, asks_for_both, calls, purpose_of
from tests.support.caching import cached_bytes
from tests.support.files import write, write_skill
from tests.support.model_server import Json, ModelStub, Reply
from tests.support.program import PROGRAM

_STEPS = 200
_WINDOW = 64_000
_NOTE = 'Go on reading. <skill-reload-selection>{"reload_skills": ["rules"]}</skill-reload-selection>'
_SUMMARY = "Goals: read every file. Next steps: the files that are left.\n" * 40


def requests_of(program: Sequence[str], project: Path) -> list[Json]:
    serial = itertools.count(1)

    def script(request: Json) -> Reply:
        if asks_for_both(request):
            return Reply(_NOTE + SUMMARY_OPENING + _SUMMARY)
        if (purpose := purpose_of(request)) != "turn":
            return Reply(_NOTE if purpose == "note" else _SUMMARY)
        step = next(serial)
        return calls("read_file", file_path=f"{step}.txt") if step < _STEPS else Reply("done")

    with ModelStub(script, window=_WINDOW) as stub:
        flags = ["--dir", str(project), "--model", MODEL, "--base-url", stub.url]
        command = [*program, "run", *flags, "/rules read every file"]
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return stub.requests


def report(name: str, requests: list[Json]) -> None:
    sizes = list(cached_bytes(requests))
    purposes = [purpose_of(request) for request in requests]
    print(f"{name}: {purposes.count('turn')} steps, {purposes.count('summary')} compactions")
    compacting = [size for size, purpose in zip(sizes, purposes, strict=True) if purpose != "turn"]
    for label, some in (("all", sizes), ("compaction", compacting)):
        cached, total = sum(each[0] for each in some), sum(each[1] for each in some)
        print(
            f"  {label}: {len(some)} requests, {total / 1e3:,.0f} KB, {cached / total:.1%} cached, "
            f"{(total - cached) / 1e3:,.0f} KB not"
        )


def main() -> None:
    with scratch_project() as project:
        write_skill(project / ".agents/skills", "rules", "Read each file with care.\n" * 200)
        for step in range(_STEPS):
            write(project / f"{step}.txt", f"A line of the file {step}, as long as a line of code.\n" * 45)
        report("now", requests_of(PROGRAM, project))
        report("0.2.0", requests_of(released.program(released.unpack(project.parent / "0.2.0", "0.2.0")), project))


if __name__ == "__main__":
    main()
