"""The TUI in a pseudo-terminal, driven by keys, and ended by SIGKILL or a hang-up.

After each restart, a message that had been saved as a draft must be in the journal or in the composer, and not in both.
"""

from __future__ import annotations

import os
import re
import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import psutil

from benchmarks.soak.scenario import Scenario
from evener_tui.config.folders import state_folder
from evener_tui.protocol import events as ev
from evener_tui.protocol.items import text_of
from tests.support import recovery
from tests.support.program import PROGRAM
from tests.support.terminal import Terminal
from tests.support.tui import READY, model_flags

# A tab makes a chip of the name before it. The words are those that `recovery.model` acts on.
_MESSAGES = ("with /rul\tuse the tools", "work in parallel", "hand it over /pkg:tw\t", "make room", "take a note")
_ENDINGS = ("hang-ups", "SIGKILL of the program", "SIGKILL of the shell's job")
_CLEAR = "\x15\x7f" * 20  # an undo gives its input back, and keys that a hang-up cut off come back as text
_PATIENCE = 120


class _TimeIsUp(Exception):
    pass


class _Terminal(Terminal):
    is_time: Callable[[], bool] | None = None

    def read(self, timeout: float) -> float | None:
        if self.is_time and self.is_time():
            raise _TimeIsUp
        return super().read(min(timeout, 0.01))


class Typed(Scenario):
    _owed = ""  # marks of the messages that were on the screen at a hang-up, or in a draft file at any time
    _family: tuple[psutil.Process, ...] = ()

    def attempt(self, is_time: Callable[[], bool]) -> bool:
        flags = [*model_flags(self.stub), "--context-window", "100000", "--permissions", "allow-all", "--trust"]
        flags += ["--plugin-dir", "pkg", *(["--resume", self.session_id()] if self.session_id() else [])]
        self._owed += _draft_files()
        terminal = _Terminal([*PROGRAM, *flags], self.project, os.environ, 100, 16)
        try:
            terminal.wait_for("❯", _PATIENCE)
            terminal.is_time = is_time
            self._play(terminal)
        except _TimeIsUp:
            self._end(terminal, self.chance.choice(_ENDINGS))
            return False
        except Exception:
            terminal.hang_up()
            raise
        terminal.is_time = None
        self._family += tuple(terminal.family())
        terminal.send(_CLEAR + "/quit\r")
        assert terminal.wait_for_exit() == 0, terminal.text
        terminal.hang_up()
        return True

    def check(self) -> Counter[str]:
        assert not _running(self._family), "a process was left behind"
        assert self._accepted() == [self._mark(at) for at in range(len(_MESSAGES))]
        noted = [
            call for call in recovery.of_kind(self.events(), ev.ToolFinished) if "Created note" in call.result.text
        ]
        assert len(list(self.project.glob("note-*"))) >= len(noted), "undo and redo lost a file"
        assert not (state_folder() / "errors.log").exists(), (state_folder() / "errors.log").read_text()
        return super().check()

    def _play(self, terminal: Terminal) -> None:
        terminal.wait_for(READY, _PATIENCE)
        for at, message in enumerate(_MESSAGES):
            if self._mark(at) not in self._accepted():
                self._send(terminal, self._mark(at), message)
        for done, control in enumerate(("/undo", "/redo")):
            terminal.wait_until(self._is_idle, _PATIENCE)
            if self._count(ev.Rewound) == done:
                terminal.play((_CLEAR + "x", "❯ x\n"), (f"\x7f{control}\r", ""))
                terminal.wait_for(f"Enter {control[1:]}", _PATIENCE)
                terminal.send("\r")
                terminal.wait_until(lambda done=done: self._count(ev.Rewound) > done, _PATIENCE)  # type: ignore[misc]

    def _send(self, terminal: Terminal, mark: str, message: str) -> None:
        def is_drafted() -> bool:
            return mark in _composer(terminal)

        if mark in self._owed:
            terminal.wait_until(lambda: is_drafted() or mark in self._accepted(), _PATIENCE, f"the draft {mark}")
        else:
            terminal.send(f"{message} {mark}")
            terminal.wait_until(lambda: is_drafted() and mark in _draft_files(), _PATIENCE)
            self._owed += mark
        assert _composer(terminal).count("#") <= 1, f"a draft came back that was sent:\n{terminal.text}"
        if is_drafted():
            terminal.send("\r")
        terminal.wait_until(lambda: mark in self._accepted(), _PATIENCE)

    def _end(self, terminal: Terminal, how: str) -> None:
        self.endings[how] += 1
        family = terminal.family()
        self._family += tuple(family)
        if how == "hang-ups":
            self._owed += _composer(terminal)
            terminal.hang_up()
        else:
            family[min(how == "SIGKILL of the program", len(family) - 1)].send_signal(signal.SIGKILL)
        assert not _running(tuple(family[:2])), "the program did not end"
        terminal.process.wait()
        if how != "hang-ups":
            terminal.hang_up()

    def _mark(self, at: int) -> str:
        return f"#{self.project.name}.{at}"

    def _accepted(self) -> list[str]:
        texts = (text_of(each.items) for each in recovery.of_kind(self.events(), ev.InputAccepted))
        return [word for text in texts for word in text.split() if word.startswith("#")]

    def _count(self, kind: type) -> int:
        return len(recovery.of_kind(self.events(), kind))

    def _is_idle(self) -> bool:
        events = self.events()
        turns = recovery.of_kind(events, ev.InputAccepted | ev.TurnStarted | ev.TurnFinished)
        taken = recovery.of_kind(events, ev.InputAdmitted | ev.InputFailed)
        jobs = self._count(ev.JobStarted) - self._count(ev.JobEnded)
        return isinstance(turns[-1], ev.TurnFinished) and len(taken) == len(_MESSAGES) and not jobs


def _composer(terminal: Terminal) -> str:
    """What stands between the last two rules."""
    return "".join(re.split(r"(?m)^─.*", terminal.text)[-2:-1])


def _draft_files() -> str:
    with suppress(OSError):  # one was replaced meanwhile
        return "".join(path.read_text() for path in (state_folder() / "drafts").glob("*/*.json"))
    return ""


def _running(processes: tuple[psutil.Process, ...]) -> list[psutil.Process]:
    """Those that do not end within the patience."""
    deadline, left = time.monotonic() + _PATIENCE, list(processes)
    while left and time.monotonic() < deadline:
        with suppress(psutil.NoSuchProcess):
            if left[-1].is_running() and left[-1].status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.01)
                continue
        left.pop()
    return left
