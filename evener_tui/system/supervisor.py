"""A script that runs programs, one after another, and leaves none of their processes behind.

Its standard input is a socket, on which `child.py` sends four descriptors for each program: a lifeline, and the three
standard streams. The lifeline brings the order. Its end, whether the session asked for it or was killed, ends the
program. One report goes back on it, and it is closed when all of the program's processes are gone.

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
    while descriptors := socket.recv_fds(session, 1, 4)[1]:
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
        words, folder, variables, contained, lingers, grace = marshal.load(order)
    heard, told = os.pipe()
    with open(heard, "rb", 0) as inside:
        try:
            leader = _start(words, folder, variables, [*streams, told] if contained else streams)
        except (OSError, ValueError) as error:
            _report(lifeline, (getattr(error, "errno", errno.EINVAL), getattr(error, "filename", None)), 0, False)
            return
        finally:
            for each in (*streams, told):
                os.close(each)
        family = _Family(leader, lifeline, signals)
        code = family.run(grace)
        os.set_blocking(heard, False)
        left_running = bool(inside.read(1)) if contained else family.is_alive
    if lingers and left_running and not family.must_end:
        _report(lifeline, None, code, left_running)
        family.linger()
        family.kill()
    else:
        family.kill()
        _report(lifeline, None, code, left_running)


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
        self._code: int | None = None
        self._has_children = self._has_group = True
        self.must_end = False

    @property
    def is_alive(self) -> bool:
        return self._has_children or self._has_group

    def run(self, grace: float) -> int:
        """Until the program itself has ended. Gives its exit code, or -N after signal N."""
        while self._code is None and not self.must_end:
            self._wait(None)
        if grace:
            self._give_time(grace)
            self._signal_group(signal.SIGTERM if self._code is None else 0)
            self._give_time(grace)
        while self._code is None:
            self._signal_group(signal.SIGKILL)
            _kill(self._leader)  # it may have left its group
            self._wait(None)
        return self._code

    def linger(self) -> None:
        while self.is_alive and not self.must_end:
            self._wait(_LOOK_AGAIN)

    def kill(self) -> None:
        """Each death hands us that process's children, so this goes on until there are none."""
        self._signal_group(signal.SIGKILL)
        while self._has_children and (killed := [pid for pid in _children() if _kill(pid)]):
            for pid in killed:
                os.waitpid(pid, 0)

    def _give_time(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._code is None and (left := deadline - time.monotonic()) > 0:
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
                    self._code = os.waitstatus_to_exitcode(ended[1])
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


def _children() -> list[int]:
    children = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as status:
            if int(status.read().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(name))
    return children


def _kill(pid: int) -> bool:
    try:
        os.kill(pid, signal.SIGKILL)
    except PermissionError:  # it became another user's, through sudo
        return False
    return True


if __name__ == "__main__":
    main()
