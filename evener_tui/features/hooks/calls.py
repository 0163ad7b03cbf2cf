"""The hooks of a tool call: PreToolUse, PermissionRequest, PostToolUse and PostToolUseFailure."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from evener_tui.config.secrets import hide
from evener_tui.extensions.hooks.files import Hook
from evener_tui.features.hooks.changed_files import changes_since, stamps_of
from evener_tui.features.hooks.firing import Firing
from evener_tui.features.hooks.replies import WITHHELD
from evener_tui.features.hooks.state import hook_id
from evener_tui.features.hooks.tool_forms import ToolForm, forms_of
from evener_tui.protocol.events import HookFinished, Notice
from evener_tui.protocol.hooks import BLOCKED, IGNORING_FAILURES, THEN_CHANGED
from evener_tui.protocol.results import Approval, Result
from evener_tui.rules.decide import Opinion
from evener_tui.rules.effects import Effect, Runs, Writes, change_nothing
from evener_tui.rules.language.rule import Rule
from evener_tui.rules.rule_lists import RuleList
from evener_tui.sandbox.workspace import Workspace
from evener_tui.session.feature import CallWatcher
from evener_tui.session.instructions.folders import path_of
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.state import OpenCall
from evener_tui.session.turn.session_tool import SessionResult
from evener_tui.text import one_line
from evener_tui.tools.commands.effect import running

T = TypeVar("T")

_UNCHECKED = Opinion("ask", "A hook could not check it.")
_Seeing = list[tuple[ToolForm, list[Hook]]]
_Replies = list[tuple[ToolForm, list[HookFinished]]]


class CallHooks(CallWatcher):
    def __init__(self, firing: Firing, runtime: Runtime, open_call: OpenCall) -> None:
        self._firing, self._runtime = firing, runtime
        self._was_allowed = bool(open_call.delegate)  # one that is resumed was, when it started
        self._call = open_call.call
        self._opinion: Opinion | None = None
        self._failures: list[HookFinished] = []  # of PreToolUse hooks
        self._notes: list[str] = []  # for the model, under the result

    @property
    def opinion(self) -> Opinion | None:
        """An answer to another call's question can change it."""
        return _UNCHECKED if self._open_failures() else self._opinion

    async def before(self, effects: Sequence[Effect]) -> Result | None:
        if self._firing.runs.stopped_by:
            return Result("This call did not run: a hook has ended the turn.", True, "not run")
        await self._firing.until_started()  # a call that a restart left open comes before any request
        seeing = await self._seeing("PreToolUse", effects)
        if self._was_allowed or not seeing:
            return None
        ready = await self._confirmed(seeing)
        replies = await self._run(ready)
        self._failures = list({hook_id(each): each for each in _all(replies) if each.reply.has_failed}.values())
        if waiting := next((each for each in _all(seeing) if each not in _all(ready)), None):
            self._opinion = Opinion("ask", f"The hook {waiting.name} would check it, but waits for your review.")
        return self._heed(replies)

    async def asking(self, effects: Sequence[Effect]) -> Result | None:
        """An allow counts as a PreToolUse hook's does, so it yields to rules, and to any hook that wants the user."""
        seeing = await self._seeing("PermissionRequest", effects)
        if self._was_allowed or not seeing:
            return None
        return self._heed(await self._run(await self._confirmed(seeing), permission_suggestions=[]))

    def question(self, approval: Approval) -> Approval:
        """With the cause of each failure, and the choice to ignore those hooks' failures."""
        if not (failures := self._open_failures()):
            return approval
        reasons = [_failure_in_words(each) for each in failures]
        if approval.reason != _UNCHECKED.words:  # an ask rule's
            reasons.append(approval.reason)
        elif self._opinion and self._opinion.action == "ask":
            reasons.append(self._opinion.words)
        grant = IGNORING_FAILURES + ", ".join(f"the hook {each.name} ({hook_id(each)})" for each in failures)
        whose = "this hook's" if len(failures) == 1 else "these hooks'"
        return replace(approval, reason=" ".join(reasons), grant=grant, grant_label=f"it, and ignore {whose} failures")

    def refused(self, refusal: Result) -> Result:
        return _with_notes(refusal, [*self._notes, *(f"[{_failure_in_words(each)}]" for each in self._open_failures())])

    def if_cut_short(self, result: Result, effects: Sequence[Effect]) -> Result:
        """What the model gets if the turn is interrupted during `after`."""
        forms = [] if result.is_error else forms_of(self._call, effects, self._runtime.config.workspace.cwd)
        hooks = [hook for form in forms for hook in self._firing.hooks_for("PostToolUse", *form.names)]
        if any(each.blocks_on_failure for each in hooks) and not _carries_instructions(result):
            result = _with_output(result, WITHHELD, effects)
        return _with_notes(result, self._notes)

    async def after(self, result: Result, effects: Sequence[Effect]) -> Result:
        """What the hooks change is told to the model and, after a success, recorded for /undo."""
        runtime = self._runtime
        seeing = await self._seeing("PostToolUseFailure" if result.is_error else "PostToolUse", effects)
        # A formatter would fail on a file that is gone.
        ready = await self._confirmed(
            [(form, hooks) for form, hooks in seeing if not (form.part and form.part.deletes)]
        )
        if not (hooks := _all(ready)):
            return _with_notes(result, self._notes)
        known = list(map(path_of, {**runtime.state.seen_files, **result.seen}))
        stamps = await asyncio.to_thread(stamps_of, known)
        if result.is_error:
            replies = _all(await self._run(ready, error=result.text, is_interrupt=False))
        else:
            run = partial(self._run, ready, result)
            replies = _all(await (run() if change_nothing(effects) else self._firing.recorded(hooks[0], effects, run)))
        result = self._replaced(result, replies, effects)
        written = {each.path: each for each in effects if isinstance(each, Writes) and not result.is_error}
        changes, seen = await asyncio.to_thread(changes_since, stamps, written)
        if any(path in written for path in changes):
            result = replace(result, brief=result.brief + THEN_CHANGED)
        objections = [f"[The hook {each.name} objects: {each.reply.words}]" for each in replies if each.reply.refuses]
        notes = [*self._notes, *objections, *_contexts(replies), *changes.values()]
        return _with_notes(replace(result, seen=result.seen | seen), notes)

    def _heed(self, by_form: _Replies) -> Result | None:
        """An allow counts only if each part of the call has one."""
        replies = _all(by_form)
        allowing = [[each for each in its if each.reply.permission == "allow"] for _, its in by_form]
        self._notes += _contexts(replies)
        for each in replies:
            if each.reply.refuses or each.reply.outcome == "interrupted":  # a guard that was cut short allowed nothing
                why = f"blocked it. {each.reply.words}" if each.reply.refuses else "was cut short."
                return Result(f"This call did not run. The hook {each.name} {why}".strip(), True, BLOCKED)
        if asking := next((each for each in replies if each.reply.permission == "ask"), None):
            self._opinion = Opinion("ask", f"The hook {asking.name} asks. {asking.reply.words}".strip())
        elif all(allowing):
            self._opinion = self._opinion or Opinion("allow", allowing[0][0].name)
        for form, its in by_form:
            changer = next((each for each in reversed(its) if each.reply.new_input), None)
            if changer and not form.part:
                arguments = form.our_arguments(changer.reply.new_input)
                self._call = self.new_call = replace(self._call, arguments=arguments)
                self._notes.append(f"[The hook {changer.name} changed this call's arguments to: {arguments[:2000]}]")
            elif changer and form.merged(changer.reply.new_input) != form.input:
                wanted = f"wants this instead, so write it into the patch: {hide(changer.reply.new_input)[:2000]}"
                return Result(f"This call did not run. The hook {changer.name} {wanted}", True, BLOCKED)
        return None

    def _replaced(self, result: Result, replies: Sequence[HookFinished], effects: Sequence[Effect]) -> Result:
        outputs = [each.reply.new_output for each in replies if each.reply.new_output is not None]
        if not outputs:
            return result
        if _carries_instructions(result):
            self._runtime.root.commit(
                Notice("hook", "A skill is delivered whole, so a hook's replacement is not used.")
            )
            return result
        if len(set(outputs)) > 1:  # each saw the original, so either may show what the other took out
            outputs = ["[The call ran, but its output is withheld: several hooks gave different replacements for it.]"]
        return _with_output(result, outputs[0], effects)

    def _open_failures(self) -> list[HookFinished]:
        """Those that the user has not chosen to ignore."""
        if not self._failures:
            return []
        ignored = " ".join(
            grant for grant in tuple(self._runtime.root.state.grants) if grant.startswith(IGNORING_FAILURES)
        )
        return [each for each in self._failures if f"({hook_id(each)})" not in ignored]

    async def _seeing(self, event: str, effects: Sequence[Effect]) -> _Seeing:
        """Each form of the call with its hooks, or nothing if none has any."""
        workspace, seeing = self._runtime.root.config.workspace, []
        for form in forms_of(self._call, effects, self._runtime.config.workspace.cwd):
            own = [form.part] if form.part else effects
            hooks = [
                hook
                for hook in self._firing.hooks_for(event, *form.names)
                if hook.condition is None or await asyncio.to_thread(_is_about, hook.condition, form, own, workspace)
            ]
            seeing.append((form, hooks))
        return seeing if _all(seeing) else []

    async def _confirmed(self, seeing: _Seeing) -> _Seeing:
        return [(form, await self._firing.confirmed(hooks)) for form, hooks in seeing]

    async def _run(self, ready: _Seeing, success: Result | None = None, **more: object) -> _Replies:
        replies = []
        for index, (form, hooks) in enumerate(ready):
            given = {"tool_name": form.name, "tool_input": form.input, "tool_use_id": form.call.id, **more}
            if success:
                given["tool_response"] = form.response(success)
            occasion = f"{self._runtime.state.tally.replies}/{form.call.id}{f'#{index}' if index else ''}"
            replies.append((form, await self._firing.wait_for(self._runtime, hooks, occasion, **given)))
        return replies


def _all(by_form: Sequence[tuple[ToolForm, list[T]]]) -> list[T]:
    return [each for _, its in by_form for each in its]


def _is_about(rule: Rule, form: ToolForm, effects: Sequence[Effect], workspace: Workspace) -> bool:
    """As for an ask rule. A command is examined again, since that goes only as far as the rules need."""
    rules = RuleList((rule,), workspace.cwd, workspace.project)
    with_rule = replace(workspace, rules=(rule,))
    commands = [running(with_rule, each.command) for each in effects if isinstance(each, Runs)]
    unknown = any(each.cut_short for each in commands)
    return bool(unknown or rules.on_tool(form.call.name) or any(map(rules.restricting, commands or effects)))


def _failure_in_words(failed: HookFinished) -> str:
    """The last line of a crash is the one that says why."""
    cause = one_line(failed.reply.words.rpartition("\n")[2], 200).rstrip(".")
    return f"The hook {failed.name} could not check this call: {cause}."


def _contexts(replies: Sequence[HookFinished]) -> list[str]:
    return [f"[The hook {each.name} adds: {each.reply.context}]" for each in replies if each.reply.context]


def _carries_instructions(result: Result) -> bool:
    return isinstance(result, SessionResult) and result.consequences.carrier is not None


def _with_output(result: Result, text: str, effects: Sequence[Effect]) -> Result:
    """A file that was read is then not known to the model, which could write the replacement back over it."""
    if text == result.text:
        return result
    wrote = any(isinstance(each, Writes) for each in effects)
    return replace(result, text=text or "[No output.]", verbatim=False, images=(), seen=result.seen if wrote else {})


def _with_notes(result: Result, notes: Sequence[str]) -> Result:
    """They go after a skill's closing marker, so its text stays whole."""
    return replace(result, text="\n".join([result.text, *map(hide, notes)])) if notes else result
