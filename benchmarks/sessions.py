"""Listing many sessions, and opening and reading a long one through a hub.

python -m benchmarks.sessions
"""

from __future__ import annotations

import asyncio
import secrets
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from benchmarks.terminal_meter import scratch_project
from evener_tui.appwire.transport.sockets import live_sessions
from evener_tui.client.follower import Follower
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import TextItem
from evener_tui.protocol.messages import AssistantMessage, ToolCall
from evener_tui.protocol.results import Result
from evener_tui.session.store.journal import journal_path
from evener_tui.session.store.listing import list_sessions
from evener_tui.system.safe_write import write_atomically
from tests.support.program import PROGRAM, speaking, until

_ENTRIES_A_TURN = 4  # a request, a remark, a call and an answer
_TURNS_A_COMPACTION = 100
_ANSWER = "The loop in `client.py` now **stops** at its deadline.\n\n```python\nif now > deadline:\n    break\n```\n"
_TRIES = 3


def _turn(number: int) -> Iterator[list[ev.Event]]:
    name, items = f"turn-{number}", (TextItem(f"Why does retry number {number} never stop?"),)
    if number and number % _TURNS_A_COMPACTION == 0:
        yield [ev.CompactionRequested(name, "user", ev.Selection())]
        yield [ev.CompactionPublished(name, "Retries were looked into.", "", (), ev.Selection(), 30_000, 2_000)]
        yield [ev.HandoffDelivered((name,))]
    yield [ev.MutationApplied(name), ev.InputAccepted(name, "start", items)]
    yield [ev.TurnStarted(name)]
    yield [ev.InputAdmitted(name, items)]
    call = ToolCall(name, "read_file", '{"file_path": "src/client.py"}')
    yield [ev.ModelReplied(AssistantMessage("Let me look.", calls=(call,)))]
    yield [ev.ToolFinished(name, call.name, Result("    attempt += 1\n" * 20, brief="20 lines"))]
    yield [ev.ModelReplied(AssistantMessage(_ANSWER))]
    yield [ev.TurnFinished("completed")]


def write_session(cwd: Path | str, entries: int) -> str:
    """Stores an idle session whose transcript has about that many entries, and returns its id."""
    session_id, now = secrets.token_hex(5), time.time()
    header = ev.SessionStarted(ev.FORMAT_VERSION, session_id, str(cwd), now, f"{entries:,} entries")
    lines = ([{"type": "time", "at": now}, *line] for turn in range(entries // _ENTRIES_A_TURN) for line in _turn(turn))
    write_atomically(
        journal_path(session_id), b"".join(msgspec.json.encode(line) + b"\n" for line in [[header], *lines])
    )
    return session_id


async def _through_a_hub(session_id: str, *, resume: bool) -> tuple[float, float]:
    """Seconds until the session is open, and until the client has all its events."""
    async with speaking("hub") as (_, client):
        began, thread = time.perf_counter(), wire.Thread(wire.ref_of(session_id))
        if resume:
            thread = (await client.call(wire.THREAD_RESUME, wire.Resume(ref=session_id))).thread
        opened = time.perf_counter() - began
        follower = Follower(client, thread, lambda update: None)
        await follower.catch_up()
        read = time.perf_counter() - began
        assert follower.events[-1] == ev.TurnFinished("completed")
    await until(lambda: not live_sessions())
    return opened, read


def _listing(cwd: Path) -> None:
    for _ in range(1000):
        write_session(cwd, 400)
    began = time.perf_counter()
    listed = len(list(list_sessions()))
    inside = time.perf_counter()
    subprocess.run([*PROGRAM, "sessions"], stdout=subprocess.DEVNULL, check=True)
    print(f"list {listed:,} sessions: {inside - began:.3f} s; as a command: {time.perf_counter() - inside:.2f} s")


def _reading(cwd: Path) -> None:
    costs = []
    for entries in (10_000, 100_000):
        session_id = write_session(cwd, entries)
        opened, read = min(asyncio.run(_through_a_hub(session_id, resume=True)) for _ in range(_TRIES))
        ended = min(asyncio.run(_through_a_hub(session_id, resume=False))[1] for _ in range(_TRIES))
        print(f"{entries:7,} entries: open in {opened:.2f} s, read by {read:.2f} s; read unopened in {ended:.2f} s")
        costs.append((opened, read, ended))
    ratios = ", ".join(f"{large / small:.1f}" for small, large in zip(*costs, strict=True))
    print(f"ten times the size costs {ratios} times as much (best of {_TRIES})")


def main() -> None:
    with scratch_project() as project:
        _listing(project)
        _reading(project)


if __name__ == "__main__":
    main()
