"""What a prompt is for the session: an input, an answer to its question, or one of our own commands."""

from __future__ import annotations

from evener_tui.acp import menus
from evener_tui.acp.thread import EditorThread
from evener_tui.client.conversation import Conversation
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.controls import CONTROLS
from evener_tui.protocol.items import Items, TextItem, text_of
from evener_tui.protocol.reports import AskAnswer, AskQuestion


async def send(conversation: Conversation, thread: EditorThread, items: Items) -> None:
    """Raises `Problem` if nothing was sent."""
    text, question = text_of(items), _open_question(conversation)
    word, *rest = text.split(maxsplit=1) or [""]
    name = word[1:] if word.startswith("/") else ""
    names = menus.selectable(conversation.setup.diagnostics)
    is_selection = name in names or any(each.endswith(f":{name}") for each in names)
    has_attachments = not all(isinstance(each, TextItem) for each in items)
    if name in menus.OWN_COMMANDS and not is_selection:
        if has_attachments or (rest and name != "compact"):
            raise Problem(f"/{name} takes nothing more. Send the rest as a message of its own.")
        await _run_own_command(conversation, thread, name, "".join(rest))
    elif not is_selection and any(each.name == name for each in CONTROLS):
        where = conversation.resume_command if conversation.saved_id else "evener-tui"
        raise Problem(f"/{name} is a control of the TUI. To use it, run `{where}` in a terminal.")
    elif question and text.strip() and not (has_attachments or is_selection):
        await _answer(conversation, question, AskAnswer(message=text))
    else:
        if conversation.courier and not conversation.outage:
            await conversation.courier.bring(items)
        sent = wire.Input(conversation.ref, input=items)
        thread.own_inputs.add(sent.client_mutation_id)
        if question:  # an answer can hold only words
            await conversation.call(wire.TURN_STEER, sent)
            await _answer(conversation, question, AskAnswer(message="See my next message.", declined=True))
        else:
            await conversation.call(wire.TURN_QUEUE if conversation.busy else wire.TURN_START, sent)


async def take_back_queued(conversation: Conversation, thread: EditorThread) -> None:
    """For an idle session. An input that a failure or an interrupt has held back would run when nobody expects it."""
    for each in conversation.queue:
        if each.id in thread.own_inputs and each.lane == "queue":
            thread.own_inputs.remove(each.id)
            await conversation.call(wire.TURN_CANCEL, wire.OnQueued(conversation.ref, input_id=each.id))
            thread.say("✗ Not sent. Your message waited for a turn that did not finish. Send it again.")


async def _run_own_command(conversation: Conversation, thread: EditorThread, name: str, arguments: str) -> None:
    ref = conversation.ref
    if name == "compact":
        await conversation.call(wire.COMPACT_START, wire.Compact(ref, instructions=arguments))
    elif name == "reload":
        if conversation.courier:
            await conversation.courier.bring(to_session=False)
        changes = await conversation.call(wire.THREAD_RELOAD, wire.OnThread(ref))
        thread.say("\n".join(("· Reloaded.", *changes.lines)))
    elif name == "withdraw":
        await conversation.call(wire.TURN_WITHDRAW, wire.Mutation(ref))
    elif question := _open_question(conversation):
        await _answer(conversation, question, AskAnswer(declined=True))
    else:
        await conversation.call(wire.TURN_CONTINUE, wire.Mutation(ref))


def _open_question(conversation: Conversation) -> AskQuestion | None:
    question = conversation.status.question if conversation.status else None
    return question if isinstance(question, AskQuestion) else None


async def _answer(conversation: Conversation, question: AskQuestion, answer: AskAnswer) -> None:
    await conversation.call(wire.THREAD_ANSWER, wire.Reply(conversation.ref, question.id, answer))
