"""Giving the shell its prompt back while the session goes on in this process.

A shell waits for the process that it started, and forking later would lose our threads and children. So we fork
first, before there are any. The program goes on in the child. The process that the shell knows becomes a small
`sh` script, which passes signals on and exits with the program's code when told to.
"""

from __future__ import annotations

import fcntl
import os
import signal
from contextlib import suppress

# Standard input brings the exit code, and ends when the program has ended or let go. With no code, it was killed.
# A signal interrupts `read` just as the end of input does, so `again` tells them apart.
_STAND_IN = """
for name in HUP INT QUIT TERM WINCH CONT TSTP; do trap "again=1; kill -s $name $1" $name; done
while again=; read -r line || [ "$again" ]; do code=${line:-$code}; done
[ "$code" ] && exit "$code"
kill -s KILL $$
"""


class ShellJob:
    """Constructing it forks, so the process must have no threads and no children yet."""

    def __init__(self) -> None:
        codes, self._report = os.pipe()
        self._lifeline, held = os.pipe()
        if program := os.fork():
            os.dup2(codes, 0)
            os.dup2(held, 1)  # never written to: the program only watches for its end
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            os.execve("/bin/sh", ["sh", "-c", _STAND_IN, "evener-tui", str(program)], {})
        os.close(codes)
        # `kill -9` cannot be passed on. Instead the kernel signals us when the stand-in's end of this pipe closes.
        if hasattr(fcntl, "F_SETSIG"):
            fcntl.fcntl(self._lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        else:
            signal.signal(signal.SIGIO, lambda *_: signal.raise_signal(signal.SIGKILL))
        fcntl.fcntl(self._lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(self._lifeline, fcntl.F_SETFL, os.O_ASYNC)
        os.close(held)
        self._has_let_go = False
        signal.signal(signal.SIGTSTP, self._stop)

    def _stop(self, *_: object) -> None:
        """The shell takes the terminal when its process stops, so that waits until the program is ready."""
        if not self._has_let_go:
            os.kill(os.getppid(), signal.SIGSTOP)
        signal.raise_signal(signal.SIGSTOP)

    def exits_with(self, code: int) -> None:
        """What the shell is told once this process has ended or let go."""
        if not self._has_let_go:
            with suppress(OSError):
                os.write(self._report, b"%d\n" % code)

    def let_go(self) -> None:
        """Leaves the terminal, and lets the shell's job end with code 0."""
        self.exits_with(0)
        self._has_let_go = True
        os.setsid()
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nothing, descriptor)
        os.close(self._lifeline)
        os.close(self._report)
