"""The network namespace itself. It has only a loopback interface. Everything here blocks, so call it in a thread."""

from __future__ import annotations

import errno
import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from functools import partial
from ipaddress import ip_address
from itertools import islice

from evener_tui.problem import Problem
from evener_tui.sandbox.programs import find_program
from evener_tui.sandbox.workspace import Workspace

_HOLDER = (os.path.realpath(sys.executable), "-I", "-S", os.path.join(os.path.dirname(__file__), "holder.py"))
_PATIENCE = 10  # seconds
_LISTENING = "0A"


class Namespace:
    def __init__(self, workspace: Workspace) -> None:
        """Raises `Problem` unless a command can enter it."""
        bwrap, nsenter = find_program("bwrap", workspace), find_program("nsenter", workspace)
        if not (bwrap and nsenter):
            raise Problem("nsenter, from util-linux, is not installed" if bwrap else "bwrap is not installed")
        self._asking = threading.Lock()
        self._closing = ExitStack()
        try:
            user, net, self._tables = self._hold(bwrap)
            # By our own descriptors: the holder's process id could come to mean another process.
            ours = f"/proc/{os.getpid()}/fd"
            self.entry = [nsenter, f"--user={ours}/{user}", f"--net={ours}/{net}", "--preserve-credentials", "--"]
            trial = subprocess.run(
                [*self.entry, bwrap, "--unshare-user", "--dev-bind", "/", "/", "/bin/sh", "-c", ":"],
                env={},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_PATIENCE,
            )
            if trial.returncode:
                raise OSError(trial.stderr.decode(errors="replace").strip())
        except (OSError, subprocess.TimeoutExpired) as error:
            self.close()
            raise Problem(str(error).rstrip(".")) from None

    def _hold(self, bwrap: str) -> list[int]:
        self._link, theirs = socket.socketpair()
        with theirs, ExitStack() as unless_started:
            unless_started.enter_context(self._link)
            # Not bwrap's `--dev`, which would nest a second user namespace that nsenter cannot use.
            holder = subprocess.Popen(
                [bwrap, "--unshare-user", "--unshare-net", "--dev-bind", "/", "/", "--", *_HOLDER],
                env={name: value for name, value in os.environ.items() if name.endswith("LIBRARY_PATH")},
                cwd="/",
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            unless_started.pop_all()
        threading.Thread(target=holder.wait, daemon=True).start()
        self._closing.enter_context(self._link)
        self._link.settimeout(_PATIENCE)
        descriptors = self._receive(3)
        for each in descriptors:
            self._closing.callback(os.close, each)
        if not descriptors:
            raise OSError("bwrap could not make a network namespace")
        return descriptors

    def _receive(self, most: int) -> list[int]:
        descriptors = socket.recv_fds(self._link, 1, most)[1]
        for each in descriptors:
            os.set_inheritable(each, False)
        return descriptors

    def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        """A TCP socket that listens or connects inside, although this process uses it. Raises `OSError`."""
        with self._asking:
            self._link.send(bytes([family]))
            descriptors = self._receive(1)
        if not descriptors:
            raise OSError(errno.EAFNOSUPPORT, "the sandbox's network gave no socket")
        return socket.socket(fileno=descriptors[0])

    def listening(self) -> dict[int, str]:
        """Each port that is listened on inside, and an address at which it answers. This takes about 14 ms."""
        found: dict[int, str] = {}
        for table, loopback in (("tcp6", "::1"), ("tcp", "127.0.0.1")):
            with suppress(OSError), open(table, opener=partial(os.open, dir_fd=self._tables)) as rows:
                for row in islice(rows, 1, None):
                    _, local, _, state, *_ = row.split()
                    if state != _LISTENING:  # those come first
                        break
                    written, port = local.split(":")
                    words = (int(written[at : at + 8], 16) for at in range(0, len(written), 8))
                    address = ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words))
                    found[int(port, 16)] = loopback if address.is_unspecified else str(address)
        return found

    def close(self) -> None:
        """The namespace is gone once its last command is."""
        with self._asking:
            self._closing.close()
