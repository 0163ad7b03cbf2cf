"""A real sshd on loopback, behind a relay that can lose the link. `ssh box` on the PATH reaches it."""

import getpass
import os
import shlex
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from tests.support.files import needs, write


class Sshd:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"
        self.bin = folder / "bin"  # for the client's PATH
        self.down = False  # new connections are refused
        self.deaf = False  # what the server says is lost
        self.bytes_up = self.bytes_down = 0  # to the server, and from it
        self._links = []

    def __enter__(self):
        folder, sshd, ssh = self.folder, needs("sshd"), needs("ssh")
        self.home.mkdir(parents=True)
        for key in ("host", "user"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self._port = unused.getsockname()[1]
        # sshd starts in the account's real home folder, whatever HOME says.
        launcher = f'#!/bin/sh\ncd "$HOME" && exec {sys.executable} -m evener_tui "$@"\n'
        self._relay = socket.create_server(("127.0.0.1", 0))
        self.program = write(folder / "host-bin/evener-tui", launcher)
        server = write(
            folder / "sshd_config",
            f"ListenAddress 127.0.0.1:{self._port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
            "PidFile none\nStrictModes no\nUsePAM no\nPermitUserRC no\nPasswordAuthentication no\nPrintLastLog no\n"
            f"SetEnv HOME={self.home} LANG=C.UTF-8 PATH={self.program.parent}:/usr/bin:/bin\n",
        )
        client = write(
            folder / "ssh_config",
            f"Host box\nHostName 127.0.0.1\nPort {self._relay.getsockname()[1]}\nUser {getpass.getuser()}\n"
            f"IdentityFile {folder}/user\nIdentitiesOnly yes\nUserKnownHostsFile {folder}/known_hosts\n"
            "StrictHostKeyChecking no\nLogLevel ERROR\nKexAlgorithms curve25519-sha256\n",
        )
        for script in (
            self.program,
            write(self.bin / "ssh", f'#!/bin/sh\nexec {ssh} -F {shlex.quote(str(client))} "$@"\n'),
        ):
            script.chmod(0o755)
        self._server = subprocess.Popen([sshd, "-D", "-f", server, "-E", folder / "log"])
        while "listening" not in (folder / "log").read_text() if (folder / "log").exists() else True:
            assert self._server.poll() is None, (folder / "log").read_text()
            time.sleep(0.01)
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.drop()
        self._relay.close()
        self._server.kill()
        self._server.wait()

    def drop(self):
        links, self._links, self.deaf = self._links, [], False
        for link in links:
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def go_down(self):
        self.down = True
        self.drop()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._relay.accept()[0]
                if self.down:
                    client.close()
                    continue
                server = socket.create_connection(("127.0.0.1", self._port))
                self._links += [client, server]
                threading.Thread(target=self._copy, args=(client, server, False), daemon=True).start()
                threading.Thread(target=self._copy, args=(server, client, True), daemon=True).start()

    def _copy(self, source, target, from_server):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if from_server:
                    self.bytes_down += len(data)
                else:
                    self.bytes_up += len(data)
                if not (from_server and self.deaf):
                    target.sendall(data)
            target.shutdown(socket.SHUT_WR)
