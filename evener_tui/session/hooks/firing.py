"""Choosing the hooks of an event, and giving them what every hook gets."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

from evener_tui.config.claude_setup import CLAUDE_MODES
from evener_tui.config.secrets import hide
from evener_tui.extensions.hook_files import Hook
from evener_tui.protocol import events as ev
from evener_tui.protocol.hooks import HookRow
from evener_tui.session.runtime import Runtime


def hooks_for(runtime: Runtime, event: str, *names: str) -> list[Hook]:
    """Those that wait for a review too. `names` are what their matchers are held against."""
    return [hook for hook in runtime.root.equipment.environment.hooks if hook.event == event and hook.matches(*names)]


def hook_id(run: ev.HookFinished) -> str:
    return run.run_id.rpartition("/")[2]


async def confirmed(runtime: Runtime, hooks: Iterable[Hook]) -> list[Hook]:
    """Looks at each one's scripts again, since a command may have changed them."""
    root, environment = runtime.root, runtime.root.equipment.environment
    ready = []
    for hook in (each for each in hooks if environment.hooks.get(each)):
        now = await asyncio.to_thread(hook.scripts_now, environment.cwd) if hook.is_reviewed else hook.scripts
        if now == hook.scripts:
            ready.append(hook)
        elif (subject := f"{hook.id} {[each.digest for each in now]}") not in root.state.told:
            changed = ", ".join(sorted({each.name for each in set(now) ^ set(hook.scripts)}))
            how = "/trust" if hook.project else "/trust or /trust user"
            message = f"{changed} has changed, so the {hook.event} hook that names it waits for a review: {how}."
            root.commit(ev.Notice("unconfirmed_hooks", message, subject=subject))
    return ready


async def run(runtime: Runtime, hooks: list[Hook], occasion: str, **given: Any) -> list[ev.HookFinished]:
    """`hooks` must be `confirmed`, and `occasion` tell this one from the others in the turn."""
    if not hooks:
        return []
    from evener_tui.hooks.runner import Occasion

    root, equipment, role = runtime.root, runtime.root.equipment, runtime.state.role
    given |= {
        "session_id": root.store.header.session_id,
        "transcript_path": str(root.store.journal.path),
        "cwd": str(equipment.workspace.cwd),
        "permission_mode": CLAUDE_MODES[equipment.workspace.permissions],
    }
    if role:
        given |= {"agent_id": runtime.store.header.session_id, "agent_type": role.name}
    occasion = f"{runtime.store.header.session_id}/{runtime.state.tally.began}/{hooks[0].event}/{occasion}"
    return await root.hook_runner.run(
        hooks, Occasion(occasion, given, equipment.workspace, root.recording.hook_running)
    )


async def fire(runtime: Runtime, hooks: list[Hook], occasion: str, **given: Any) -> list[ev.HookFinished]:
    """For hooks that the turn waits for."""
    return await wait_for(runtime, await confirmed(runtime, hooks), occasion, **given)


async def wait_for(runtime: Runtime, hooks: list[Hook], occasion: str, **given: Any) -> list[ev.HookFinished]:
    """As `run`, and the status says what takes the time."""
    with runtime.meanwhile(f"running a {hooks[0].event} hook") if hooks else nullcontext():
        return await run(runtime, hooks, occasion, **given)


def listing(runtime: Runtime) -> tuple[HookRow, ...]:
    """It looks at the disk: call it in a thread."""
    environment, rows = runtime.equipment.environment, []
    for hook, is_confirmed in environment.hooks.items():
        is_confirmed &= not hook.is_reviewed or hook.scripts_now(environment.cwd) == hook.scripts
        last = runtime.state.hook_results.get(hook.id)
        source = f"the plugin {hook.plugin_name}" if hook.plugin_name else str(hook.source)
        source = source.removeprefix(f"{runtime.equipment.workspace.project}/")
        rows.append(HookRow(hook.occasion, hide(hook.line), source, is_confirmed, last.reply if last else None))
    return tuple(rows)
