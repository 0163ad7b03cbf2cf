"""Putting a session's open question to the editor, and withdrawing it when another client is first."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from evener_tui.acp.questions import asked_in_thread, permission_request
from evener_tui.acp.rpc import EditorLink
from evener_tui.acp.thread import EditorThread
from evener_tui.client.conversation import Conversation
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import Answer, ApprovalQuestion, AskQuestion, Question


class Asker:
    def __init__(self, editor: EditorLink, conversation: Conversation) -> None:
        self._editor, self._conversation = editor, conversation
        self._asked: Question | None = None
        self._asking: asyncio.Task[None] | None = None

    @property
    def _question(self) -> Question | None:
        """None while the link is down, so that it is asked again afterwards."""
        status = self._conversation.status
        return status.question if status and not self._conversation.outage else None

    def follow(self, session_id: str, thread: EditorThread) -> None:
        """Call it whenever the status may have changed."""
        if (question := self._question) != self._asked:
            self.withdraw()
            self._asked = question
            if isinstance(question, AskQuestion):
                thread.write_paragraph(asked_in_thread(question))
            elif question:
                self._asking = asyncio.create_task(self._ask(question, session_id, thread))

    def withdraw(self) -> None:
        self._asked = None
        if self._asking:
            self._asking.cancel()

    async def _ask(self, question: Question, session_id: str, thread: EditorThread) -> None:
        request, answer = permission_request(question, self._conversation.cwd), None
        call_id = thread.call_asking(question.approval) if isinstance(question, ApprovalQuestion) else None
        call = {"toolCallId": call_id or f"question-{wire.new_mutation_id()}", "status": "pending", **request.call}
        thread.send("tool_call_update" if call_id else "tool_call", call)
        try:
            asked = {"sessionId": session_id, "toolCall": call, "options": request.options()}
            answer = request.answer(await self._editor.request("session/request_permission", asked))
        finally:
            if not call_id:
                status = "failed" if answer in (None, request.refusal) else "completed"
                thread.send("tool_call_update", {"toolCallId": call["toolCallId"], "status": status})
        await asyncio.shield(self._deliver(question, answer, thread))  # the end of the question cancels this task

    async def _deliver(self, question: Question, answer: Answer | None, thread: EditorThread) -> None:
        """With no answer that the session takes, the turn is stopped: it would wait for ever."""
        conversation = self._conversation
        if answer:
            try:
                await conversation.call(wire.THREAD_ANSWER, wire.Reply(conversation.ref, question.id, answer))
                return
            except wire.WireError as error:
                thread.say(f"! The answer was not taken. {error}")
        if self._question == question:
            with suppress(wire.WireError):
                await conversation.call(wire.TURN_INTERRUPT, wire.Mutation(conversation.ref))
