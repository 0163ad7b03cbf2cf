"""A session's events as the updates that make up an editor's thread."""

from __future__ import annotations

from collections.abc import Callable

from evener_tui.acp.content import as_text, text_block, tool_call
from evener_tui.acp.rpc import Json
from evener_tui.client.draft_items import from_items
from evener_tui.protocol import events as ev
from evener_tui.protocol.items import ImageItem, Items
from evener_tui.protocol.messages import ReasoningDelta, Retrying, TextDelta
from evener_tui.protocol.results import Approval
from evener_tui.view.transcript import entries as en
from evener_tui.view.transcript.fold import Transcript
from evener_tui.view.transcript.phrases import headline

Send = Callable[[str, Json], None]  # the kind of update, and its fields

_ANSWER, _THOUGHT = "agent_message_chunk", "agent_thought_chunk"


class EditorThread:
    """An editor can only add to its thread. So what the TUI would redraw is said again, and only if it differs."""

    def __init__(self, send: Send, cwd: str, *, is_local: bool) -> None:
        self.own_inputs: set[str] = set()  # the editor already shows these
        self.send, self._cwd, self._is_local = send, cwd, is_local
        self._transcript = Transcript()
        self._said: dict[int, str] = {}  # by entry
        self._calls: dict[str, Json] = {}  # as last sent, by the model's id, until they have ended
        self._asked: dict[str, Approval] = {}
        self._sent = {_THOUGHT: "", _ANSWER: ""}  # of the reply under way
        self._heard = dict(self._sent)  # of that reply, since the link was last down
        self._held: list[str] = []  # remarks that would land in the middle of that reply
        self._gap = ""  # parts the next paragraph from the last

    def show(self, event: ev.Event | ev.Live) -> None:
        match event:
            case TextDelta() | ReasoningDelta():
                kind = _ANSWER if isinstance(event, TextDelta) else _THOUGHT
                self._stream(kind, self._heard[kind] + event.text)
                return
            case ev.ModelReplied():
                for kind, whole in ((_THOUGHT, event.message.reasoning), (_ANSWER, event.message.text)):
                    if whole.strip() != self._sent[kind].strip():
                        self._stream(kind, whole)
                self._end_reply()
            case Retrying() | ev.TurnFinished():
                self._drop_reply()
            case ev.ApprovalRequested():
                self._asked[event.call_id] = event.approval
            case ev.CallStarted() if call := self._calls.get(event.call_id):
                self._show_call(event.call_id, call | {"status": "in_progress"})
        for entry in self._transcript.apply(event):
            self._show_entry(entry)

    def say(self, remark: str) -> None:
        """In our own voice: as a quotation, so that it is not taken for the model's."""
        if self._sent[_ANSWER]:
            self._held.append(remark)
        else:
            self.write_paragraph("> " + as_text(remark).replace("\n", "\n> "))

    def write_paragraph(self, markdown: str) -> None:
        for text in (self._gap or "\n", f"{markdown}\n\n"):  # Toad loses a first chunk that is a whole paragraph
            self.send(_ANSWER, {"content": text_block(text)})
        self._gap = ""

    def forget_streamed(self) -> None:
        """The reply under way is about to be told again from its beginning."""
        self._heard = dict.fromkeys(self._sent, "")

    def call_asking(self, approval: Approval) -> str | None:
        """The id of the call that waits for this, unless it is a delegate's or a host's."""
        waiting = (call for key, call in self._calls.items() if self._asked.get(key) == approval)
        return next((str(call["toolCallId"]) for call in waiting), None)

    def _stream(self, kind: str, so_far: str) -> None:
        """Sends what the editor lacks of it. After a crash the reply may be another than the one that it has."""
        if not (so_far.startswith(self._sent[kind]) or self._sent[kind].startswith(so_far)):
            if kind == _ANSWER:
                self._drop_reply()
            self._sent[kind] = ""
        self._heard[kind] = so_far
        if new := so_far[len(self._sent[kind]) :]:
            gap = self._gap if kind == _ANSWER and not self._sent[kind] else ""
            self._sent[kind] = so_far
            self.send(kind, {"content": text_block(gap + new)})

    def _drop_reply(self) -> None:
        if self._sent[_ANSWER]:
            self._held.append("! The answer above is not kept.")
        self._end_reply()

    def _end_reply(self) -> None:
        if answer := self._sent[_ANSWER]:
            is_in_code = sum(line.startswith("```") for line in answer.split("\n")) % 2  # as after a cut
            self._gap = "\n```\n\n" if is_in_code else "\n\n"
        self._sent = dict.fromkeys(self._sent, "")
        self.forget_streamed()
        held, self._held = self._held, []
        for remark in held:
            self.say(remark)

    def _show_entry(self, entry: en.Entry) -> None:
        if isinstance(entry, en.RequestEntry) or (isinstance(entry, en.FailureEntry) and not entry.follows_request):
            if entry.event.input_id not in self.own_inputs:
                self._show_input(entry.event.items)
            self._gap = ""
        if isinstance(entry, en.CallEntry):
            self._show_call(entry.call.id, tool_call(entry, self._cwd, is_local=self._is_local))
            if entry.finished:
                del self._calls[entry.call.id]
                self._asked.pop(entry.call.id, None)
        elif not isinstance(entry, en.Decision) and (line := headline(entry)) != self._said.get(entry.index, ""):
            self._said[entry.index] = line
            if line:
                self.say(line)

    def _show_input(self, items: Items) -> None:
        self.send("user_message_chunk", {"content": text_block(from_items(items).expanded())})
        for each in items:
            if isinstance(each, ImageItem):
                image = {"type": "image", "mimeType": each.media_type, "data": each.data}
                self.send("user_message_chunk", {"content": image})

    def _show_call(self, call_id: str, call: Json) -> None:
        before = self._calls.get(call_id)
        self._calls[call_id] = call
        if before is None or before["toolCallId"] != call["toolCallId"]:
            self.send("tool_call", call)
            self._gap = self._gap and "\n\n"
        elif changed := {key: value for key, value in call.items() if value != before[key]}:
            if call["status"] in ("completed", "failed"):  # a permission request may have replaced any of it
                changed = call
            self.send("tool_call_update", {"toolCallId": call["toolCallId"], **changed})
