"""`evener-tui tasks`: the overview, printed once."""

from __future__ import annotations

import argparse
import asyncio
import sys
from contextlib import suppress

import msgspec

from evener_tui.cli.output import print_json, say, tell
from evener_tui.client.links import Links
from evener_tui.client.overview import HostTrouble, Overview, PlacedTask, configured_hosts
from evener_tui.text import one_line
from evener_tui.view.styled import plain
from evener_tui.view.task_rows import STATE_WIDTH, state_label, task_facts, task_place, task_step

_TOGETHER_SECONDS = 2  # hosts that answer by then are sorted into one list
_ID_WIDTH = 12


def tasks(arguments: argparse.Namespace) -> int:
    hosts, links = ["", *configured_hosts()], Links()
    try:
        asyncio.run(_list(links, hosts, as_json=arguments.json))
    finally:
        links.local.finish(wait=False)
    return 0


async def _list(links: Links, hosts: list[str], *, as_json: bool) -> None:
    changed = asyncio.Event()
    overview = Overview(links, changed.set)
    answers = {host: overview.ask(host, watch=False) for host in hosts}

    async def all_answered() -> None:
        for answer in answers.values():
            await answer.wait()

    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(all_answered(), None if as_json else _TOGETHER_SECONDS)
        if as_json:
            print_json([*map(_task_json, overview.tasks()), *map(_trouble_json, overview.troubles())])
            return
        while answers:
            changed.clear()
            ready = {host for host, answer in answers.items() if answer.is_set()}
            _print(overview, ready)
            answers = {host: answer for host, answer in answers.items() if host not in ready}
            if answers:
                await changed.wait()
        if not overview.tasks():
            tell('There are no recent tasks. `evener-tui run --detach "PROMPT"` starts one.')
    finally:
        await overview.close()
        await links.close()


def _task_json(placed: PlacedTask) -> dict[str, object]:
    return {"host": placed.host, **msgspec.to_builtins(placed.task)}


def _trouble_json(trouble: HostTrouble) -> dict[str, object]:
    return {"host": trouble.host, "state": trouble.state, "problem": trouble.reason}


def _print(overview: Overview, hosts: set[str]) -> None:
    def line(task_id: str, state: str, *parts: str) -> None:
        said = "  ".join(one_line(part, 1000) for part in parts if part)
        say(f"{one_line(task_id, 64):{_ID_WIDTH}}{state_label(one_line(state, STATE_WIDTH))[0]}{said}")

    for host, task in overview.tasks():
        if host in hosts:
            line(task.id, task.state, task_place(host, task), task.title, plain(task_facts(task)))
            if task.step:
                line("", "", task_step(task))
    for trouble in overview.troubles():
        if trouble.host in hosts:
            line("-", trouble.state, trouble.host, trouble.reason)
    sys.stdout.flush()
