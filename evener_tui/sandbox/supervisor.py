"""A script that runs one command and leaves none of its processes behind.

Its standard input is a socket to the session. The end of that input, whether the session asked for it
or was killed, ends the command. It imports nothing of ours, so that it starts in milliseconds.
"""

import os
import signal
import sys
import threading
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36


def supervise(command: list[str]) -> int:
    if sys.platform == "linux":
        import ctypes

        # Processes that leave the group, as daemons and `timeout` do, then fall to us and not to init.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    leader = os.posix_spawn(
        command[0],
        command,
        os.environ,
        file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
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
    kill_group()
    _kill_adopted()
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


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
        exit_code = supervise(sys.argv[1:])
    except OSError as error:
        print(f"The command could not start: {error}.", flush=True)
        exit_code = 126
    with suppress(OSError):
        os.write(0, bytes([exit_code]))  # the session listens on this socket, so it needs no thread to wait for us
    os._exit(exit_code)
