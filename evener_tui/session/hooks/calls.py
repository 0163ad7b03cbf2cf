"""PreToolUse and PostToolUse."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.config.rules.rule import Rule
from evener_tui.extensions.hook_files import Hook
from evener_tui.hooks.tool_forms import ToolForm, form_of
from evener_tui.permissions.decide import HookSays
from evener_tui.permissions.effects import Effect, Runs, Writes, change_nothing
from evener_tui.permissions.rules import RuleList
from evener_tui.protocol.events import HookFinished
from evener_tui.protocol.hooks import BLOCKED, THEN_CHANGED
from evener_tui.protocol.messages import ToolCall
from evener_tui.protocol.results import Result
from evener_tui.sandbox.workspace import Workspace
from evener_tui.session.hooks import firing
from evener_tui.session.instructions.folders import path_of
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.state import OpenCall
from evener_tui.tools.command_effect import running
from evener_tui.tools.files.diffs import unified_diff
from evener_tui.tools.files.disk import EDIT_LIMIT, digest

_DIFF_LIMIT = 6000  # characters


class Before(Struct, frozen=True):
    """What the hooks made of a call."""

    refusal: Result | None = None
    says: HookSays | None = None
    call: ToolCall | None = None  # if one of them changed its input
    notes: tuple[str, ...] = ()  # for the model, under the result


async def _seeing(runtime: Runtime, event: str, form: ToolForm, effects: Sequence[Effect]) -> list[Hook]:
    workspace = runtime.root.equipment.workspace
    return [
        hook
        for hook in firing.hooks_for(runtime, event, *form.names)
        if hook.condition is None or await asyncio.to_thread(_is_about, hook.condition, form, effects, workspace)
    ]


def _is_about(rule: Rule, form: ToolForm, effects: Sequence[Effect], workspace: Workspace) -> bool:
    """As for an ask rule. A command is examined again, since that goes only as far as the rules need."""
    rules, with_rule = (
        RuleList((rule,), workspace.cwd, workspace.project),
        replace(workspace, rules=(rule,)),
    )
    commands = [running(with_rule, each.command) for each in effects if isinstance(each, Runs)]
    unknown = any(each.cut_short for each in commands)
    return bool(unknown or rules.on_tool(form.call.name) or any(map(rules.restricting, commands or effects)))


async def _run(runtime: Runtime, hooks: list[Hook], form: ToolForm, **more: object) -> list[HookFinished]:
    given = {"tool_name": form.name, "tool_input": form.input, "tool_use_id": form.call.id, **more}
    return await firing.wait_for(runtime, hooks, f"{runtime.state.tally.replies}/{form.call.id}", **given)


def _notes(replies: Sequence[HookFinished]) -> list[str]:
    return [f"[The hook {each.name} adds: {each.reply.context}]" for each in replies if each.reply.context]


async def before_call(runtime: Runtime, open_call: OpenCall, effects: Sequence[Effect]) -> Before:
    call = open_call.call
    if runtime.root.state.tally.stopped_by:
        return Before(Result("This call did not run: a hook has ended the turn.", True, "not run"))
    form = form_of(call, effects, runtime.equipment.workspace.cwd)
    if open_call.delegate or not (form and (hooks := await _seeing(runtime, "PreToolUse", form, effects))):
        return Before()
    ready = await firing.confirmed(runtime, hooks)
    replies = await _run(runtime, ready, form)
    notes = _notes(replies)
    for each in replies:
        if each.reply.refuses or each.reply.outcome == "interrupted":  # a guard that was cut short allowed nothing
            why = f"blocked it. {each.reply.words}" if each.reply.refuses else "was cut short."
            refusal = Result(f"This call did not run. The hook {each.name} {why}".strip(), True, BLOCKED)
            return Before(refusal, notes=tuple(notes))
    asking = [f"The hook {each.name} asks. {each.reply.words}" for each in replies if each.reply.permission == "ask"]
    asking += [
        f"The hook {each.name} would check it, but waits for your review." for each in hooks if each not in ready
    ]
    allowing = [each.name for each in replies if each.reply.permission == "allow"]
    says = HookSays("ask", asking[0].strip()) if asking else HookSays("allow", allowing[0]) if allowing else None
    if changer := next((each for each in reversed(replies) if each.reply.new_input), None):
        call = replace(call, arguments=form.our_arguments(changer.reply.new_input, runtime.equipment.without_keys))
        notes.append(f"[The hook {changer.name} changed this call's arguments to: {call.arguments[:2000]}]")
    return Before(None, says, call if changer else None, tuple(notes))


async def after_call(runtime: Runtime, call: ToolCall, effects: Sequence[Effect], result: Result) -> Result:
    """Only for a call that succeeded. What the hooks change is recorded for /undo, and told to the model."""
    form, root = form_of(call, effects, runtime.equipment.workspace.cwd), runtime.root
    if not (form and (hooks := await firing.confirmed(runtime, await _seeing(runtime, "PostToolUse", form, effects)))):
        return result
    run = partial(_run, runtime, hooks, form, tool_response=form.response(result))
    known = list(map(path_of, {**runtime.state.seen_files, **result.seen}))
    stamps = await asyncio.to_thread(_stamps, known)
    if change_nothing(effects):
        replies = await run()
    else:
        replies = await root.recording.hooks(hooks[0].name, effects, run)
    notes = [f"[The hook {each.name} objects: {each.reply.words}]" for each in replies if each.reply.refuses]
    written = {each.path: each for each in effects if isinstance(each, Writes)}
    changes, seen = await asyncio.to_thread(_changes, stamps, written)
    brief = result.brief + THEN_CHANGED * any(path in written for path in changes)
    result = replace(result, brief=brief, seen=result.seen | seen)
    return with_notes(result, [*notes, *_notes(replies), *changes.values()])


def with_notes(result: Result, notes: Sequence[str]) -> Result:
    """They go after a skill's closing marker, so its text stays whole."""
    return replace(result, text="\n".join([result.text, *notes])) if notes else result


def _stamps(paths: Sequence[Path]) -> dict[Path, tuple[int, ...]]:
    stamps: dict[Path, tuple[int, ...]] = {}
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)
            stamps[path] = (status.st_ino, status.st_size, status.st_mtime_ns)
    return stamps


def _changes(
    before: Mapping[Path, tuple[int, ...]], written: Mapping[Path, Writes]
) -> tuple[dict[Path, str], dict[str, str]]:
    """What to tell the model of each file that changed, and the files whose new content it then knows."""
    notes, seen, now = {}, {}, _stamps(list(before))
    for path in (each for each in before if before[each] != now.get(each)):
        note = f"[A hook then changed {path}. Read it again before you edit it.]"
        if (write := written.get(path)) and path in now and now[path][1] <= EDIT_LIMIT:
            with suppress(OSError):
                if (content := path.read_bytes()) == write.content:
                    continue
                if len(diff := unified_diff(write.name, write.content, content).text) <= _DIFF_LIMIT:
                    note, seen[path.as_uri()] = f"[A hook then changed the file:]\n{diff}", digest(content)
        notes[path] = note
    return notes, seen
