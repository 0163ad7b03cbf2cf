"""The link to another host's hub, over the user's own ssh. A call dials again if the link is down."""

from __future__ import annotations

import asyncio
import os
import shlex
import signal
from collections.abc import Callable
from contextlib import suppress

from evener_tui import __version__
from evener_tui.appwire.transport.sockets import ANSWER_LIMIT
from evener_tui.appwire.transport.stream_client import StreamClient
from evener_tui.protocol import methods as wire
from evener_tui.protocol.methods import P, R
from evener_tui.text import one_line

# A command given to ssh gets no login shell, and so seldom has the folder that pipx and uv install into.
_COMMAND = """sh -c 'PATH="$PATH:$HOME/.local/bin" exec evener-tui hub --stdio'"""
_KEEP_ALIVE = ("-o", "ServerAliveInterval=5", "-o", "ServerAliveCountMax=3", "-o", "ConnectTimeout=15")
_ONLY_OUR_COMMAND = ("-o", "RemoteCommand=none", "-o", "PermitLocalCommand=no")  # those are meant for a login
_NOT_FOUND, _WRONG_USAGE, _SSH_FAILED = 127, 2, 255
_PARTING_SECONDS = 3


class Remote:
    def __init__(self, host: str, listener: wire.Listener, lost: Callable[[], None]) -> None:
        self._host = host
        self._listener = listener
        self._lost = lost
        self._dialling = asyncio.Lock()
        self._client: StreamClient | None = None
        self._ssh: asyncio.subprocess.Process | None = None
        self._complaint: asyncio.Task[str] | None = None

    async def call(self, method: wire.Method[P, R], params: P) -> R:
        return await (await self.connect()).call(method, params)

    async def connect(self, *, may_prompt: bool = False) -> StreamClient:
        """Only before the TUI has the terminal may ssh ask for a password or about a host key."""
        async with self._dialling:
            if self._client is None or not self._client.connected:
                await self.close()
                self._client = await self._dial(may_prompt)
            return self._client

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()
        ssh, self._ssh = self._ssh, None
        if ssh:
            with suppress(TimeoutError):
                await asyncio.wait_for(ssh.wait(), _PARTING_SECONDS)
            with suppress(ProcessLookupError):
                ssh.kill()

    async def _dial(self, may_prompt: bool) -> StreamClient:
        from evener_tui.config.keys import without_keys_in

        options = [*_KEEP_ALIVE, *_ONLY_OUR_COMMAND, *([] if may_prompt else ["-o", "BatchMode=yes"])]
        pipe = asyncio.subprocess.PIPE
        try:
            ssh = self._ssh = await asyncio.create_subprocess_exec(
                *("ssh", "-T", *options, "--", self._host, os.environ.get("EVENER_HUB_COMMAND") or _COMMAND),
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                limit=ANSWER_LIMIT,
                env=without_keys_in(os.environ),
                start_new_session=not may_prompt,
            )
        except OSError as error:
            raise wire.WireError(wire.FAILED, f"ssh could not be run ({error.strerror}). Install OpenSSH.") from None
        assert ssh.stdin
        assert ssh.stdout
        assert ssh.stderr
        self._complaint = asyncio.create_task(_last_line(ssh.stderr))
        client = StreamClient(ssh.stdout, ssh.stdin, self._listener, lambda: self._lost() if self._client else None)
        try:
            hello = await client.call(wire.INITIALIZE, wire.GREETING)
        except asyncio.CancelledError:  # an ssh that is still connecting does not notice that its input has ended
            with suppress(ProcessLookupError):
                if may_prompt:
                    ssh.kill()
                else:
                    os.killpg(ssh.pid, signal.SIGKILL)  # with its ProxyCommand
            await client.close()
            raise
        except wire.WireError:
            await client.close()
            await self.close()
            await asyncio.wait([self._complaint], timeout=1)
            raise self._failure(ssh.returncode, self._complaint.result() if self._complaint.done() else "") from None
        if hello.protocol_version < wire.PROTOCOL_VERSION:
            await client.close()
            raise self._failure(_WRONG_USAGE, "")
        return client

    def _failure(self, exit_code: int | None, said: str) -> wire.WireError:
        host = self._host
        if exit_code == _SSH_FAILED:
            return wire.WireError(wire.UNREACHABLE, f"ssh cannot reach {host}: {said} Check that `ssh {host}` works.")
        if exit_code == _NOT_FOUND:
            advice = (
                f"Install it there: in a copy of its repository here, run\n  {_install_command(host)}\n"
                "If it is there already, set EVENER_HUB_COMMAND here to the command that runs `evener-tui hub --stdio`."
            )
            return wire.WireError(wire.FAILED, f"evener-tui was not found on {host}. {advice}")
        if exit_code == _WRONG_USAGE:
            return wire.WireError(wire.FAILED, f"The evener-tui on {host} is too old. Upgrade it to {__version__}.")
        return wire.WireError(wire.UNREACHABLE, f"The hub on {host} ended at once. {said}")


def _install_command(host: str) -> str:
    """It is installed from its source, and no package index is known to have it."""
    there = "mkdir -p evener-tui-source && cd evener-tui-source && tar x && pipx install --force ."
    return f"git archive HEAD | ssh {shlex.quote(host)} '{there}'"


async def _last_line(stream: asyncio.StreamReader) -> str:
    said = b""
    while chunk := await stream.read(4096):
        said = (said + chunk)[-1000:]
    return one_line(said.decode(errors="replace").strip().rpartition("\n")[2], 300).rstrip(".") + "."
