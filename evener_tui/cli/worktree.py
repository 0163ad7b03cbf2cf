"""`evener-tui worktree`."""

from __future__ import annotations

import argparse
import asyncio
import shlex

from evener_tui.cli.confirm import confirm
from evener_tui.cli.link import link
from evener_tui.cli.output import print_json, say, tell
from evener_tui.protocol import methods as wire
from evener_tui.protocol.worktrees import CONFLICTS
from evener_tui.view.rewinds import file_heading
from evener_tui.view.styled import plain
from evener_tui.view.worktrees import holdings


def worktree(arguments: argparse.Namespace) -> int:
    async def act() -> int:
        async with link(arguments.host, "worktrees") as client:
            action = {"list": _list, "apply": _apply, "undo": _apply, "remove": _remove}[arguments.action]
            return await action(client, arguments)

    return asyncio.run(act())


async def _list(client: wire.Client, arguments: argparse.Namespace) -> int:
    rows = (await client.call(wire.WORKTREE_LIST, wire.InFolder(arguments.cwd))).worktrees
    if arguments.json:
        print_json(rows)
        return 0
    if not rows:
        tell("There are no worktrees here. `evener-tui --worktree NAME` starts a session in a new one.")
    width = max((len(row.name) for row in rows), default=0)
    for row in rows:
        say(f"{row.name:{width}}  {row.state:7}  {holdings(row)}\n{'':{width}}  {row.path}")
    return 0


async def _apply(client: wire.Client, arguments: argparse.Namespace) -> int:
    cwd, name, undo, digest = arguments.cwd, arguments.name, arguments.action == "undo", ""
    if not arguments.yes:
        preview = await client.call(wire.WORKTREE_PREVIEW, wire.ApplyWorktree(cwd, name=name, undo=undo))
        digest = preview.digest
        if preview.conflicts:
            tell("\n  ".join((f"evener-tui: {CONFLICTS}", *preview.conflicts)))
            return 1
        if preview.diffs.files:
            files = (plain(file_heading(file, "")) for file in preview.diffs.files)
            say("\n  ".join((f"{preview.summary}:", *files, *(f"! {each}" for each in preview.diffs.gaps))))
            if not confirm("Go ahead?"):
                tell("Nothing was changed. To go ahead without being asked, add --yes.")
                return 1
    outcome = await client.call(wire.WORKTREE_APPLY, wire.ApplyWorktree(cwd, name=name, undo=undo, digest=digest))
    say("\n".join(outcome.lines))
    if outcome.can_undo:
        where = [*(["--host", arguments.host] if arguments.host else []), *(["--dir", cwd] if arguments.moved else [])]
        say(f"To take it back: {shlex.join(['evener-tui', 'worktree', 'undo', name, *where])}")
    return 0


async def _remove(client: wire.Client, arguments: argparse.Namespace) -> int:
    request = wire.RemoveWorktree(arguments.cwd, name=arguments.name, discard=arguments.discard)
    say("\n".join((await client.call(wire.WORKTREE_REMOVE, request)).lines))
    return 0
