"""One session as an editor has it. It follows all that happens there, whichever client began the turn."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from evener_tui.acp import menus, params, sending
from evener_tui.acp.asker import Asker
from evener_tui.acp.prompts import PromptReader
from evener_tui.acp.rpc import EditorLink, Json, Rejected
from evener_tui.acp.thread import EditorThread
from evener_tui.client.conversation import Conversation
from evener_tui.client.links import Links
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol import reports
from evener_tui.protocol.items import Items
from evener_tui.text import listed

_MODELS_SECONDS = 1.0  # a list that takes longer follows as an update
_STOP_REASONS = {"output_limit": "max_tokens", "step_limit": "max_turn_requests", "cost_limit": "max_turn_requests"}


class EditorSession:
    def __init__(self, editor: EditorLink, links: Links, host: str, target: wire.Target, editors_folder: str) -> None:
        self.id = target.ref if isinstance(target, wire.Resume) else ""  # as the editor knows it
        self._editor, self._editors_folder = editor, editors_folder
        self._conversation = Conversation(links, host, target, self, may_start_in_auto=False)
        self._thread = self._new_thread()
        self._is_shown = False  # an editor drops what comes before the answer that gives it the session's id
        self._is_begun = False  # that answer has been sent
        self._held: list[ev.Event] | None = []  # warnings wait for the first prompt: some editors show none outside one
        self._told: dict[str, Json] = {}
        self._models: list[str] = []
        self._listing: asyncio.Task[None] | None = None
        self._servers: dict[str, Any] = {}  # the editor's
        self._has_servers = True  # the session's process has been given them
        self._asker = Asker(editor, self._conversation)
        self._sending = asyncio.Lock()  # so that a cancel never overtakes its prompt
        self._changed = asyncio.Event()
        self._cancels = 0
        self._failure: tuple[str, str] | None = None  # the code and message of the latest turn, if it failed
        self._was_interrupted = self._was_out = False

    @property
    def _status(self) -> reports.Status:
        assert self._conversation.status
        return self._conversation.status

    async def open(self) -> None:
        try:
            await self._conversation.open()
        except BaseException:
            await self._conversation.close()
            raise
        self.id = self.id or wire.id_of(self._conversation.ref)
        self._listing = asyncio.create_task(self._list_models())
        await asyncio.wait([self._listing], timeout=_MODELS_SECONDS)

    async def begin(self, servers: Sequence[params.EditorsServer], *, replays: bool = False) -> Json:
        """What the editor is told in the answer that opens the session. The rest follows that answer."""
        conversation = self._conversation
        self._is_shown = self._is_begun = False
        if servers and conversation.host:
            names = listed([each.name for each in servers])
            self._warn(f"The editor's MCP servers are on this machine, so {conversation.host} does without {names}.")
        elif servers:
            self._servers, self._has_servers = {each.name: each.entry() for each in servers}, False
            await self._give_servers()
        assert conversation.follower
        self._thread, self._is_shown = self._new_thread(), replays
        if self._held is not None and not self._status.saved:  # such as those of the hooks of its start
            self._held += conversation.follower.events
        else:
            for event in conversation.follower.events:
                self._thread.show(event)
        if self._status.busy:
            await conversation.catch_up()  # for the answer under way
        elif self._status.can_continue:
            self._thread.say("· The last turn is unfinished. /continue goes on with it.")
        self._is_shown = self._is_begun = True
        self._asker.withdraw()
        modes, options = menus.modes(self._status), self._options()
        self._told = {
            "current_mode_update": {"currentModeId": self._status.permissions},
            "config_option_update": {"configOptions": options},
            "plan": {"entries": []},
        }
        asyncio.get_running_loop().call_soon(self.redraw)
        return {"modes": modes, "configOptions": options}

    async def close(self) -> None:
        """Stops the turn and the jobs, unless another client is attached."""
        self._is_shown = self._is_begun = False
        self._cancels += 1
        self._changed.set()
        self._asker.withdraw()
        if self._listing:
            self._listing.cancel()
        await self._conversation.close(interrupt=True)

    async def prompt(self, blocks: Sequence[params.PromptBlock]) -> str:
        """Its stop reason, once the session is idle or waits for the user's words. A failure is said, and raised."""
        async with self._sending:
            conversation, cancels = self._conversation, self._cancels
            await self._give_servers()
            if self._held is not None:
                for event in self._held:
                    self._thread.show(event)
                self._held = None
                self._told.pop("available_commands_update", None)  # an editor may not have been ready for it
            self._failure, self._was_interrupted, was_out = None, False, bool(conversation.outage)
            try:
                await sending.send(conversation, self._thread, await self._read(blocks))
            except Problem as error:
                is_unsure = isinstance(error, wire.WireError) and error.code == wire.UNREACHABLE and not was_out
                self._thread.say(f"✗ {'It may not have arrived' if is_unsure else 'Not sent'}. {error}")
                if self._was_interrupted:
                    return "cancelled"
                raise
        while self._cancels == cancels and (self._status.busy or conversation.outage):
            if isinstance(self._status.question, reports.AskQuestion):
                return "end_turn"
            self._changed.clear()
            await self._changed.wait()
        if self._is_begun and not (self._status.busy or conversation.outage):
            await sending.take_back_queued(conversation, self._thread)
        return "cancelled" if self._cancels != cancels or self._was_interrupted else await self._stop_reason()

    async def cancel(self) -> None:
        conversation, self._was_interrupted = self._conversation, True
        if conversation.courier and conversation.courier.waiting_for:
            conversation.courier.stop()
        async with self._sending:
            try:
                if self._status.busy:
                    await conversation.call(wire.TURN_INTERRUPT, wire.Mutation(conversation.ref))
            except wire.WireError as error:
                self._thread.say(f"! The turn could not be stopped. {error}")
            self._cancels += 1
            self._changed.set()

    async def set_option(self, name: str, value: str) -> list[Json]:
        call, ref = self._conversation.call, self._conversation.ref
        offered = {each["id"]: [choice["value"] for choice in each["options"]] for each in self._options()}
        if name == "model":  # a server need not list all that it has
            await call(wire.MODEL_SET, wire.Named(ref, value))
        elif value not in offered.get(name, ()):
            choices = ", ".join(offered.get(name, offered))
            raise Rejected(
                wire.INVALID_PARAMS, f"{name[:100]} cannot be set to {value[:100]} here. There are: {choices}."
            )
        elif name == "mode":
            await call(wire.MODE_SET, msgspec.convert({"ref": ref, "mode": value}, wire.SetMode))
        else:
            effort = None if value == "default" else value
            await call(wire.EFFORT_SET, msgspec.convert({"ref": ref, "effort": effort}, wire.SetEffort))
        return self._options()

    async def _read(self, blocks: Sequence[params.PromptBlock]) -> Items:
        host, cwd = self._conversation.host, self._conversation.cwd
        is_same_folder = host or os.path.realpath(self._editors_folder) == os.path.realpath(cwd)
        reader = PromptReader(self._editors_folder if is_same_folder else cwd, host)
        items = await asyncio.to_thread(reader.items, blocks)
        for remark in reader.remarks:
            self._thread.say(f"! {remark}")
        return items

    async def _stop_reason(self) -> str:
        if self._failure is None:
            return "end_turn"
        code, message = self._failure
        if code == "refusal" and self._status.can_withdraw:  # in ACP this reason says that the prompt is gone
            await self._conversation.call(wire.TURN_WITHDRAW, wire.Mutation(self._conversation.ref))
            return "refusal"
        if self._status.can_continue:
            withdrawing = " If your message is at fault, /withdraw takes it back." if self._status.can_withdraw else ""
            self._thread.say(f"· /continue goes on.{withdrawing}")
        if code not in _STOP_REASONS:
            raise Problem(message)
        return _STOP_REASONS[code]

    async def _list_models(self) -> None:
        conversation = self._conversation
        options = msgspec.structs.replace(conversation.options, model=self._status.model)
        with suppress(wire.WireError):  # the current model is still offered
            found = await conversation.call(wire.MODEL_LIST, wire.Target(conversation.cwd, options))
            self._models = [each.id for each in found.models]
            self.redraw()

    async def _give_servers(self) -> None:
        if (servers := self._servers) and not self._has_servers:
            self._has_servers = True
            try:
                await self._conversation.call(wire.MCP_ADD, wire.AddServers(self._conversation.ref, servers))
            except wire.WireError as error:
                self._warn(f"The session does without the editor's MCP servers, {listed(list(servers))}. {error}")

    def _options(self) -> list[Json]:
        return menus.config_options(self._status, self._models)

    def _new_thread(self) -> EditorThread:
        return EditorThread(self._update, self._conversation.cwd, is_local=not self._conversation.host)

    def _warn(self, message: str) -> None:
        self.show_notices([ev.Notice("editor", message)])

    def _update(self, kind: str, fields: Json) -> None:
        if self._is_shown:
            self._editor.notify("session/update", {"sessionId": self.id, "update": {"sessionUpdate": kind, **fields}})

    # What follows is what a `Conversation` asks of its display.

    def show(self, event: ev.Event | ev.Live) -> None:
        match event:
            case ev.TurnStarted():
                self._failure, self._was_interrupted = None, False
            case ev.InputFailed() if event.error_code != "withdrawn":
                self._failure = (event.error_code, event.message)
            case ev.TurnFinished(status="failed") if event.message:
                self._failure = (event.error_code or "", event.message)
            case ev.TurnFinished(status="interrupted"):
                self._was_interrupted = True
            case ev.Notice(code="stalled"):
                self._failure = (event.code, event.message)
        if self._is_shown:
            self._thread.show(event)

    def show_notices(self, notices: Sequence[ev.Notice]) -> None:
        if self._held is not None:
            self._held += notices
            return
        for notice in notices:
            self._thread.show(notice)

    def forget_streamed(self) -> None:
        self._thread.forget_streamed()

    def redraw(self) -> None:
        self._changed.set()
        conversation, status = self._conversation, self._conversation.status
        if not (self._is_begun and status):
            return
        if self._was_out != bool(conversation.outage):
            self._was_out, self._has_servers = not self._was_out, False  # it may come back in a new process
            self._thread.say("! The link to the session dropped. Reconnecting." if self._was_out else "· Reconnected.")
        for kind, fields in menus.standing(status, conversation.setup.diagnostics, self._models).items():
            if self._told.get(kind) != fields:
                self._told[kind] = fields
                self._update(kind, fields)
        self._asker.follow(self.id, self._thread)

    def opened(self, host: str, thread: wire.Thread) -> None:
        if host:
            self._warn(f"The session works in {thread.cwd} on {host}. A file that is only linked is read there.")

    def previewed(self, host: str, preview: wire.Preview) -> None: ...

    def show_tail(self, events: Sequence[ev.Event]) -> None: ...

    def drop_tail(self) -> None: ...
