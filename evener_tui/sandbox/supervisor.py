"""A script that runs one command and leaves none of its processes behind.

Its standard input is a socket to the session. The end of that input, whether the session asked for it
or was killed, ends the command. It imports nothing of ours, so that it starts in milliseconds.

It answers on that socket with two bytes: the exit code, and whether the command left processes running. Its first
argument is `contained` if it cannot see those, as in a sandbox: the command then reports them on descriptor 3.
"""

import os
import signal
import sys
import threading
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36


def supervise(command: list[str], contained: bool) -> tuple[int, bool]:
    if sys.platform == "linux":
        import ctypes

        # Processes that leave the group, as daemons and `timeout` do, then fall to us and not to init.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    heard, told = os.pipe()
    os.set_blocking(heard, False)
    leader = os.posix_spawn(
        command[0],
        command,
        os.environ,
        file_actions=[
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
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
            os.read(0, 1)
        kill_group()

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, kill_group)
    threading.Thread(target=watch_session, daemon=True).start()

    while (ended := os.wait())[0] != leader:
        pass
    left_running = _has_data(heard) if contained else _has_survivors(leader)
    kill_group()
    _kill_adopted()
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
    try:
        report = supervise(sys.argv[2:], sys.argv[1] == "contained")
    except OSError as error:
        print(f"The command could not start: {error}.", flush=True)
        report = (126, False)
    with suppress(OSError):
        os.write(0, bytes(report))  # the session listens on this socket, so it needs no thread to wait for us
    os._exit(report[0])
