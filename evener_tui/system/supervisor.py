"""A script that runs programs, one after another, and leaves none of their processes behind.

Its standard input is a socket, on which `child.py` sends five descriptors for each program: a lifeline, the three
standard streams, and one for notes. The lifeline brings the order. Its end, whether the session asked for it or was
killed, ends the program. One report goes back on it, and it is closed when all of the program's processes are gone.

It imports nothing of ours, so that it starts in milliseconds.
"""

import errno
import marshal
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_ENDINGS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_LOOK_AGAIN = 1.0  # seconds; no signal tells of the end of a process that is not our own child


def main() -> None:
    if sys.platform == "linux":
        import ctypes

        # Processes that leave the group, as daemons and `timeout` do, then fall to us and not to init.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals, noted = os.pipe()
    os.set_blocking(noted, False)
    signal.set_wakeup_fd(noted)
    signal.signal(signal.SIGCHLD, _only_wake)
    session = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(session, 1, 5)[1]:
        for each in descriptors:
            os.set_inheritable(each, False)
        with socket.socket(fileno=descriptors[0]) as lifeline:
            for number in _ENDINGS:
                signal.signal(number, _only_wake)
            _supervise(lifeline, descriptors[1:], signals)
            for number in _ENDINGS:
                signal.signal(number, signal.SIG_DFL)


def _only_wake(*_: object) -> None:
    """A signal that has a handler is written to the wake-up pipe."""


def _supervise(lifeline: socket.socket, streams: list[int], signals: int) -> None:
    with lifeline.makefile("rb") as order:
        words, folder, variables, has_notes, lingers, settling, grace, clearing = marshal.load(order)
    try:
        leader = _start(words, folder, variables, streams if has_notes else streams[:3])
    except (OSError, ValueError) as error:
        _report(lifeline, (getattr(error, "errno", errno.EINVAL), getattr(error, "filename", None)), 0, False)
        return
    finally:
        for each in streams:
            os.close(each)
    family = _Family(leader, lifeline, signals)
    family.run(grace)
    family.settle(settling)
    left_running = family.code is not None and family.is_alive
    if lingers and left_running and not family.must_end:
        _report(lifeline, None, family.code or 0, left_running)
        family.linger()
        family.end(clearing)
    else:
        family.end(clearing)
        _report(lifeline, None, family.code or 0, left_running)


def _start(words: list[bytes], folder: bytes, variables: dict[bytes, bytes], descriptors: list[int]) -> int:
    os.chdir(folder)
    try:
        os.putenv(b"PATH", variables.get(b"PATH", os.defpath.encode()))  # the program is looked for on its own
        return os.posix_spawnp(
            words[0],
            words,
            variables,
            file_actions=[(os.POSIX_SPAWN_DUP2, each, number) for number, each in enumerate(descriptors)],
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores them, which children would inherit
        )
    finally:
        os.chdir("/")  # so that we keep no disk busy


def _report(lifeline: socket.socket, failure: tuple[int, bytes | None] | None, code: int, left_running: bool) -> None:
    with suppress(OSError):  # the session was killed
        lifeline.send(marshal.dumps((failure, code, left_running)))


class _Family:
    """A program, and all that it has started."""

    def __init__(self, leader: int, lifeline: socket.socket, signals: int) -> None:
        self._leader, self._lifeline, self._signals = leader, lifeline, signals
        self.code: int | None = None  # the program's own exit code, or -N after signal N
        self._has_children = self._has_group = True
        self.must_end = False

    @property
    def is_alive(self) -> bool:
        return self._has_children or self._has_group

    def run(self, grace: float) -> None:
        """Until the program itself has ended, or must be ended."""
        while self.code is None and not self.must_end:
            self._wait(None)
        self._give_time(grace, lambda: self.code is None)

    def settle(self, seconds: float) -> None:
        self._give_time(seconds, lambda: self.is_alive and not self.must_end)

    def linger(self) -> None:
        while self.is_alive and not self.must_end:
            self._wait(_LOOK_AGAIN)

    def end(self, clearing: float) -> None:
        if clearing and self.is_alive:
            self._ask_to_end()
            self._give_time(clearing, lambda: self.is_alive)
        self._signal_group(signal.SIGKILL)
        while self.code is None:
            _send(self._leader, signal.SIGKILL)  # it may have left its group
            self._wait(None)
        # Each death hands us that process's children, so this goes on until there are none.
        while self._has_children and (killed := [pid for pid in _children() if _send(pid, signal.SIGKILL)]):
            for pid in killed:
                os.waitpid(pid, 0)

    def _ask_to_end(self) -> None:
        """Bubblewrap is spared, since its end kills all that is in the sandbox at once."""
        if sys.platform != "linux":
            self._signal_group(signal.SIGTERM)
        processes, parents = _processes(), {os.getpid()}
        while parents := {pid for pid, (_, parent) in processes.items() if parent in parents}:
            for pid in parents:
                if processes.pop(pid)[0] != b"bwrap":
                    _send(pid, signal.SIGTERM)

    def _give_time(self, seconds: float, needs_more: Callable[[], bool]) -> None:
        deadline = time.monotonic() + seconds
        while needs_more() and (left := deadline - time.monotonic()) > 0:
            self._wait(left)

    def _wait(self, seconds: float | None) -> None:
        """Until something happens."""
        watched = [self._signals] if self.must_end else [self._signals, self._lifeline.fileno()]
        for each in select.select(watched, [], [], seconds)[0]:
            if each != self._signals or not set(os.read(each, 4096)).isdisjoint(_ENDINGS):
                self.must_end = True
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._leader:
                    self.code = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            self._has_children = False
        self._signal_group(0)

    def _signal_group(self, number: int) -> None:
        """Never once the group was found empty, since another can then get its number."""
        try:
            if self._has_group:
                os.killpg(self._leader, number)
        except OSError:
            self._has_group = False


def _processes() -> dict[int, tuple[bytes, int]]:
    """The name and the parent of each."""
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):
        with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as status:
            name, _, rest = status.read().partition(b"(")[2].rpartition(b")")
            found[int(pid)] = (name, int(rest.split()[1]))
    return found


def _children() -> list[int]:
    return [pid for pid, (_, parent) in _processes().items() if parent == os.getpid()]


def _send(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except (PermissionError, ProcessLookupError):  # it became another user's through sudo, or it has just ended
        return False
    return True


if __name__ == "__main__":
    main()
