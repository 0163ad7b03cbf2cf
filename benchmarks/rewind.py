"""What recording costs in a project of 50,000 files, and searching 1,000 sessions.

python -m benchmarks.rewind
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.sessions import write_session
from benchmarks.terminal_meter import echo_ms, launched, print_table, scratch_project
from evener_tui.appwire.server.stored_methods import search
from evener_tui.changes.contents import store_path
from evener_tui.config.folders import config_folder
from evener_tui.system.safe_write import write_atomically
from tests.features.rewind.work import commit_all, git
from tests.support import released
from tests.support.model_server import ModelStub, Reply
from tests.support.program import PROGRAM
from tests.support.tui import READY, model_flags

_FILES, _IN_A_FOLDER, _COMMANDS = 50_000, 20, 12


_UNDONE = {
    "a move": "mv src lib",
    "the deletion": "rm -r src",
    "an edit": "find src -type f -exec sed -i s/def/DEF/ {} +",
}


def _fill(project: Path, files: int = _FILES) -> int:
    """Returns how many bytes it wrote."""
    size = 0
    for number in range(files):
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


def _headless(program: tuple[str, ...], project: Path, commands: list[str]) -> tuple[list[float], str]:
    """The ms from each of the model's answers to its next request, and the session's id. The model takes 0.3 s."""
    answered: list[float] = []
    steps: list[float] = []

    def model(_: object) -> Reply:
        steps.extend(1000 * (time.perf_counter() - each) for each in answered[-1:])
        time.sleep(0.3)
        answered.append(time.perf_counter())
        calls = [("shell", {"command": each}) for each in commands[len(answered) - 1 : len(answered)]]
        return Reply("", tuple(calls)) if calls else Reply("All done.")

    with ModelStub(model) as stub:
        flags = ("--dir", str(project), "--permissions", "allow-all", *model_flags(stub))
        ran = subprocess.run([*program, "run", "--json", *flags, "go"], stdin=subprocess.DEVNULL, capture_output=True)
    return steps, json.loads(ran.stdout.splitlines()[0])["session_id"]


def _undo_cpu(program: tuple[str, ...], project: Path, command: str) -> float:
    session = _headless(program, project, [command])[1]
    before = os.times()
    everything = ["--all"] if program == PROGRAM else []
    subprocess.run([*program, "rewind", session, "--yes", *everything], capture_output=True, check=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


def _beside_the_last_release(program: tuple[str, ...]) -> dict[str, float]:
    figures = {}
    for files in (100, _FILES):
        with scratch_project() as project:
            _fill(project, files)
            commit_all(project)
            git(project, "gc", "--quiet")  # as in a clone
            appending = [f"echo {number} | tee -a package0/module0/file0.py" for number in range(_COMMANDS)]
            steps, _ = _headless(program, project, appending)
            figures[f"{files:,} files in git: the first step, ms"] = steps[0]
            figures[f"{files:,} files in git: a later step, median ms"] = statistics.median(steps[1:])
            figures[f"{files:,} files in git: stored, MB"] = store_path(str(project)).stat().st_size / 1e6
    for what, command in _UNDONE.items():
        with scratch_project() as project:
            _fill(project / "src", 20_000)
            figures[f"undoing {what} of 20,000 files, CPU s"] = _undo_cpu(program, project, command)
    with scratch_project() as project:
        for number in range(150):
            (project / f"{number}.jpg").write_bytes(os.urandom(4 << 20))
        figures["600 MB of photos: the first step, ms"] = _headless(program, project, ["touch new"])[0][0]
        figures["600 MB of photos: stored, MB"] = store_path(str(project)).stat().st_size / 1e6
    return figures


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
    with tempfile.TemporaryDirectory() as folder:
        last = released.unpack(Path(folder), "0.2.0")
        print_table(
            {"0.2.0": _beside_the_last_release(released.program(last)), "now": _beside_the_last_release(PROGRAM)}
        )
    with scratch_project() as project:
        size, store = _fill(project), store_path(str(project))
        commit_all(project)
        git(project, "gc", "--quiet")
        columns = {"1 s, scans off": _turn(project, 1, recording=False), "1 s": _turn(project, 1, recording=True)}
        stored = store.stat().st_size
        columns |= {"0 s, scans off": _turn(project, 0, recording=False), "0 s": _turn(project, 0, recording=True)}
        print_table(columns)
        print(f"{size / 1e6:.0f} MB of files are stored in {stored / 1e6:.0f} MB")
        print(f"{_COMMANDS} more commands, each changing a 1 KB file, add {store.stat().st_size - stored:,} bytes")
        _searching(project)


if __name__ == "__main__":
    main()
