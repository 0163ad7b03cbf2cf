"""A script that lives in the private network, and makes sockets there for the session.

Its standard input is a socket to the session, and it ends when that does. It imports nothing of ours.
"""

import os
import socket
from contextlib import suppress


def main() -> None:
    session = socket.socket(fileno=0)
    namespaces = [os.open(f"/proc/self/ns/{kind}", os.O_RDONLY) for kind in ("user", "net")]
    socket.send_fds(session, [b"."], [*namespaces, os.open("/proc/self/net", os.O_RDONLY)])
    while family := session.recv(1):
        try:
            with socket.socket(family[0]) as made:
                socket.send_fds(session, [b"."], [made.fileno()])
        except OSError:  # a machine without IPv6
            session.send(b".")


if __name__ == "__main__":
    with suppress(OSError):  # the session was killed
        main()
