"""A script that runs commands, one after another, and leaves none of their processes behind.

Its standard input is a socket, on which the session sends two descriptors for each command: a lifeline, and a pipe
for the output. The lifeline brings the command. Its end, whether the session asked for it or was killed, ends the
command. The answer on it is two bytes: the exit code, and whether the command left processes running.

It imports nothing of ours, so that it starts in milliseconds.
"""

import errno
import marshal
import os
import signal
import socket
import sys
import threading
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_ENDINGS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def main() -> None:
    if sys.platform == "linux":
        import ctypes

        # Processes that leave the group, as daemons and `timeout` do, then fall to us and not to init.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    session = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(session, 1, 2)[1]:
        for each in descriptors:
            os.set_inheritable(each, False)
        with socket.socket(fileno=descriptors[0]) as lifeline, open(descriptors[1], "wb", 0) as output:
            with lifeline.makefile("rb") as order:
                words, folder, variables, contained = marshal.load(order)
            try:
                os.chdir(folder)
                report = _supervise(words, variables, contained, lifeline, output.fileno())
            except (OSError, ValueError) as error:
                too_long = isinstance(error, OSError) and error.errno == errno.E2BIG
                reason = "it is too long; put it in a script file" if too_long else error
                output.write(f"The command could not start: {reason}.".encode(errors="replace"))
                report = (126, False)
            os.chdir("/")  # so that it keeps no disk busy while it waits
            lifeline.send(bytes(report))


def _supervise(
    words: list[bytes], variables: dict[bytes, bytes], contained: bool, lifeline: socket.socket, output: int
) -> tuple[int, bool]:
    """`contained`: its processes cannot be seen from here, as in a sandbox, so it reports them on descriptor 3."""
    heard, told = os.pipe()
    os.set_blocking(heard, False)
    try:
        leader = os.posix_spawn(
            words[0],
            words,
            variables,
            file_actions=[
                (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                (os.POSIX_SPAWN_DUP2, output, 1),
                (os.POSIX_SPAWN_DUP2, output, 2),
                *[(os.POSIX_SPAWN_DUP2, told, 3)] * contained,
            ],
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores them, which children would inherit
        )

        def kill_group(*_: object) -> None:
            with suppress(OSError):
                os.killpg(leader, signal.SIGKILL)

        def watch_session() -> None:
            with suppress(OSError):
                lifeline.recv(1)
            kill_group()

        for number in _ENDINGS:
            signal.signal(number, kill_group)
        watcher = threading.Thread(target=watch_session, daemon=True)
        watcher.start()

        while (ended := os.wait())[0] != leader:
            pass
        left_running = _has_data(heard) if contained else _has_survivors(leader)
        with suppress(OSError):
            lifeline.shutdown(socket.SHUT_RD)  # the watcher then kills what is left of the group, and ends
        watcher.join()
        _kill_adopted()
    finally:
        for number in _ENDINGS:
            signal.signal(number, signal.SIG_DFL)
        os.close(heard)
        os.close(told)
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code, left_running


def _has_data(pipe: int) -> bool:
    with suppress(BlockingIOError):
        return bool(os.read(pipe, 1))
    return False


def _has_survivors(group: int) -> bool:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return True
    with suppress(OSError):  # where orphans do not fall to us
        os.killpg(group, 0)
        return True
    return False


def _kill_adopted() -> None:
    """Each death hands us that process's children, so this goes on until there are none."""
    with suppress(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)
        while killed := [pid for pid in _children() if _kill(pid)]:
            for pid in killed:
                os.waitpid(pid, 0)


def _children() -> list[int]:
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):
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
