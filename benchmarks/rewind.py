"""What recording costs in a project of 50,000 files, and searching 1,000 sessions.

python -m benchmarks.rewind
"""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import threading
import time
from contextlib import closing
from pathlib import Path

from benchmarks.sessions import write_session
from benchmarks.terminal_meter import echo_ms, launched, print_table, scratch_project
from evener_tui.appwire.server.stored_methods import search
from evener_tui.changes.contents import Contents, store_path
from evener_tui.changes.git import Git
from evener_tui.changes.recording import Scanner
from evener_tui.changes.scan import Project
from evener_tui.config.files import write_atomically
from evener_tui.config.folders import config_folder
from tests.support.model_server import ModelStub, Reply
from tests.support.program import PROGRAM
from tests.support.tui import READY

_FILES, _IN_A_FOLDER, _COMMANDS = 50_000, 20, 12


def _fill(project: Path) -> int:
    """Returns how many bytes it wrote."""
    size = 0
    for number in range(_FILES):
        folder = project / f"package{number // 1000}/module{number // _IN_A_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        lines = (f"def f{os.urandom(4).hex()}(value):\n    return value + {line}\n" for line in range(25))
        size += (folder / f"file{number}.py").write_text("".join(lines))
    os.sync()
    time.sleep(2)  # files newer than that are scanned the slow way
    return size


def _turn(project: Path, thinking: float, *, recording: bool) -> dict[str, float]:
    """A step is from the model's answer to its next request."""
    write_atomically(config_folder() / "launch.toml", b"[rewind]\ncommands = %s\n" % str(recording).lower().encode())
    answered: list[float] = []
    steps: list[float] = []

    def model(_: object) -> Reply:
        steps.extend(1000 * (time.perf_counter() - each) for each in answered[-1:])
        time.sleep(thinking)
        answered.append(time.perf_counter())
        call = ("shell", {"command": f"echo {len(answered)} | tee -a package0/module0/file0.py"})
        return Reply("All done.") if len(answered) > _COMMANDS else Reply("", (call,))

    with ModelStub(model) as stub, launched(project, "--permissions", "allow-all", stub=stub) as terminal:
        terminal.wait_for(READY)
        terminal.play(("go\r", "interrupts"))
        keys = echo_ms(terminal, "All done.")
    return {
        "the first command's step, ms": steps[0],
        "a later step, median ms": statistics.median(steps[1:]),
        "a later step, worst ms": max(steps[1:]),
        "a key, median ms": statistics.median(keys),
        "a key, worst ms": max(keys),
    }


def _scans(root: Path) -> None:
    project, scanner = Project(root, Git(shutil.which("git"), os.environ), lambda *_: False, None), Scanner(root)
    with closing(Contents(store_path(str(root)))) as contents:

        def scan_ms() -> float:
            began = time.perf_counter()
            scanner.catch_up(project, contents, threading.Event())
            return 1000 * (time.perf_counter() - began)

        first, plain = scan_ms(), statistics.median(scan_ms() for _ in range(5))
        scanner.prepare_next()
        indexed = statistics.median(scan_ms() for _ in range(5))
    print(f"a whole scan: {indexed:.0f} ms; without git's help {plain:.0f} ms; a new process's first {first:.0f} ms")


def _searching(project: Path) -> None:
    for _ in range(1000):
        write_session(project, 400)
    for text in ("no such words", "retry number 99", "attempt"):  # nowhere; said last; only in tools' results
        began = time.perf_counter()
        found = len(search(text).threads)
        inside = time.perf_counter()
        subprocess.run([*PROGRAM, "sessions", "--search", text], capture_output=True, check=True)
        seconds = f"{inside - began:.2f} s; as a command: {time.perf_counter() - inside:.2f} s"
        print(f"search 1,000 sessions for {text!r}, {found} found: {seconds}")


def main() -> None:
    with scratch_project() as project:
        size, store = _fill(project), store_path(str(project))
        columns = {"1 s, scans off": _turn(project, 1, recording=False), "1 s": _turn(project, 1, recording=True)}
        stored = store.stat().st_size
        columns |= {"0 s, scans off": _turn(project, 0, recording=False), "0 s": _turn(project, 0, recording=True)}
        print_table(columns)
        print(f"{size / 1e6:.0f} MB of files are stored in {stored / 1e6:.0f} MB")
        print(f"{_COMMANDS} more commands, each changing a 1 KB file, add {store.stat().st_size - stored:,} bytes")
        _scans(project)
        _searching(project)


if __name__ == "__main__":
    main()
