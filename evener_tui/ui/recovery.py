"""Bringing an input from the transcript back into the composer."""

from __future__ import annotations

from evener_tui.client.conversation import Conversation
from evener_tui.client.draft_items import from_items
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.view.composer.editor import Editor
from evener_tui.view.transcript import entries as en
from evener_tui.view.transcript.fold import Transcript


def recover(editor: Editor, entry: en.Entry) -> None:
    """Merges the entry's input into the draft, chips and images included."""
    if not isinstance(entry, en.FailureEntry | en.RequestEntry):
        raise Problem("This row is not an input.")
    editor.set(editor.draft.merged(from_items(entry.event.items)))
    if isinstance(entry, en.FailureEntry):
        entry.recovered = True
        entry.revision += 1


def return_rejected(editor: Editor, transcript: Transcript, sent: set[str]) -> None:
    """An input that was typed here and that a hook rejected comes back by itself."""
    for each in transcript.failures:
        if each.event.error_code == "hook_blocked" and each.event.input_id in sent and not each.recovered:
            sent.remove(each.event.input_id)
            recover(editor, each)


def would_withdraw(conversation: Conversation, transcript: Transcript) -> bool:
    """Whether the key takes something out of the session. An input that has failed since comes back first."""
    failure, request = _last_failure(transcript), transcript.request
    failed_since = failure and request and failure.index > request.index
    return bool(conversation.status and conversation.status.can_withdraw and not failed_since)


async def withdraw(editor: Editor, conversation: Conversation, transcript: Transcript) -> None:
    """Takes back what no model has answered. The session fails those inputs, and they return to the composer."""
    known = len(transcript.failures)
    await conversation.call(wire.TURN_WITHDRAW, wire.Mutation(conversation.ref))
    await conversation.catch_up()
    for failure in transcript.failures[known:]:
        recover(editor, failure)


def recover_last_failure(editor: Editor, transcript: Transcript) -> None:
    failure = _last_failure(transcript)
    if failure is None:
        raise Problem("No input has failed.")
    recover(editor, failure)


def _last_failure(transcript: Transcript) -> en.FailureEntry | None:
    return next((each for each in reversed(transcript.failures) if not each.recovered), None)
