"""Sending one request, and recording what came of it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from evener_tui.protocol import events as ev
from evener_tui.protocol.messages import Accepted, ModelReply, Request, Retrying
from evener_tui.protocol.results import Result
from evener_tui.providers.provider import ProviderError
from evener_tui.session.compaction.budget import Budget
from evener_tui.session.instructions import ledger
from evener_tui.session.instructions.standing_receipts import standing_receipts
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.state import State
from evener_tui.session.turn.asking import Answering, ask
from evener_tui.session.turn.prompt_cut import PromptCut, judge
from evener_tui.text import one_line

_TRIES_FOR_AN_ANSWER = 3
_SHORT_CONVERSATION = 500  # tokens
_EMPTY = "The model answered with nothing."
_MISCOUNTED = (
    "The server counted {counted:,} tokens for a prompt of about {estimate:,}. It either cut the prompt or counts only "
    "a part of it. Check its context length."
)
_CALL_CUT = (
    "Not run: your reply reached the output limit of {limit:,} tokens before this call was complete. "
    "Write in smaller pieces: create the file with its first part, then add to it with edits."
)
_ANSWER_CUT = "[Your reply was cut off by the output limit. Unless the user says otherwise, go on from where it ended.]"


async def exchange(runtime: Runtime) -> None:
    """Raises `ContextOverflow` if the server refused the prompt as too long, or cut it."""
    state, config = runtime.state, runtime.config
    request, model = config.next_request(), config.model.info.id

    def receipts(doubt: str = "") -> list[ev.Event]:
        return [*standing_receipts(runtime.store, config.environment, doubt), *ledger.receipts(state, doubt)]

    def hear(signal: Answering) -> None:
        if isinstance(signal, Accepted):
            runtime.doing("answering")
            if config.budget.running_totals()[-1] <= _SHORT_CONVERSATION:
                runtime.commit(*receipts())  # those of a longer one wait for the count
        else:
            runtime.announce(signal)

    def discard(*events: ev.Event) -> None:
        runtime.announce(Retrying(0, 0, 0, ""))  # what was streamed is void
        runtime.commit(ev.UsageRecorded("turn", model, reply.usage), *events)

    runtime.unsaved.clear()
    runtime.doing("waiting for the model")
    reply = await ask(runtime, request, hear)

    budget, counted = config.budget, reply.usage.input_tokens if reply.usage else 0
    estimate = budget.estimated()
    verdict = await judge(request, counted, estimate, budget.anchor, partial(_recount, runtime))
    if verdict == "cut":
        discard(*_corrections(state, budget, counted))
        raise PromptCut(counted, max(counted, budget.anchor.tokens if budget.anchor else 0))
    if failure := _no_answer(reply):
        discard(*_remarks(request, reply), failure)
        return
    empty = not (reply.message.text.strip() or reply.message.calls)
    if empty and reply.stop == "end" and state.tally.discarded + 1 < _TRIES_FOR_AN_ANSWER:
        reminder = ev.ContextAdded("notice", "[Your last reply was empty. Answer the user, or call a tool.]")
        asking_again = ev.Notice("empty_answer", f"{_EMPTY} Asking again.", "info")
        discard(*([asking_again] if state.tally.discarded else [asking_again, reminder]))
        return
    if empty and not state.tally.achieved:
        limit = " Its reasoning used up the output limit." if reply.stop == "length" else ""
        discard(ev.TurnFinished("failed", f"{_EMPTY}{limit} Try again, or choose another model.", "empty_answer"))
        return

    doubt = _MISCOUNTED.format(counted=counted, estimate=estimate) if verdict == "miscounted" else ""
    runtime.miscounts |= bool(doubt)
    searched = reply.usage and reply.usage.searches  # then the count is of several readings of the prompt
    counted_prompt = config.prompt.digest if counted and not (doubt or searched) else ""
    replied = ev.ModelReplied(reply.message, reply.usage, reply.stop, counted_prompt, model)
    events = [*receipts(doubt), replied]
    if doubt:
        events.append(ev.Notice("prompt_cut", doubt))
    if empty:
        events.append(ev.Notice("empty_answer", _EMPTY))
    runtime.commit(*events, *_remarks(request, reply))


async def _recount(runtime: Runtime, request: Request) -> int:
    if runtime.miscounts:  # that is known, and asking again would cost a whole prompt at each step
        return 0
    runtime.doing("checking the server's count of tokens")
    try:
        usage = (await ask(runtime, replace(request, purpose="note"))).usage
    except ProviderError:
        return 0
    runtime.commit(ev.UsageRecorded("note", runtime.config.model.info.id, usage))
    return usage.input_tokens if usage else 0


def _no_answer(reply: ModelReply) -> ev.TurnFinished | None:
    """Such a reply does not enter the context, so its input can be tried again or taken back."""
    said = one_line(reply.message.text, 1000)
    if reply.stop == "refusal":
        return ev.TurnFinished("failed", f"The model or its provider refused to answer this. {said}".strip(), "refusal")
    text = reply.message.text.strip()  # a call in the middle of prose may only be quoted
    call_at_an_end = text.startswith(("<", "[", "{", "```")) or text.endswith((">", "]", "}"))
    if call_at_an_end and any(each.code == "unparsed_call" for each in reply.warnings):
        return ev.TurnFinished(
            "failed", f"The model wrote a tool call as text, so nothing was run: {said}", "unparsed_call"
        )
    return None


def _remarks(request: Request, reply: ModelReply) -> Iterator[ev.Event]:
    yield from (ev.Notice(each.code, each.message) for each in reply.warnings)
    if reply.stop == "length" and reply.message.calls:
        result = Result(_CALL_CUT.format(limit=request.max_output_tokens), True, "cut by the output limit")
        yield from (ev.ToolFinished(call.id, call.name, result) for call in reply.message.calls)
    elif reply.stop == "length":
        yield ev.ContextAdded("notice", _ANSWER_CUT, prolongs=True)  # so that the turn can be continued
        yield ev.TurnFinished("failed", "The answer was cut short by the model's output limit.", "output_limit")
    elif reply.stop == "refusal":
        yield ev.Notice("stop_refusal", "The reply ended as a refusal.", "advisory")


def _corrections(state: State, budget: Budget, window: int) -> Iterator[ev.Event]:
    """Takes back each receipt that no count has confirmed, if its request was larger than the real window."""
    permanent, running = budget.measure(budget.permanent), budget.running_totals()
    for invocation, outcome in state.uncounted.items():
        at = state.context.positions.get(invocation)
        if at is not None and permanent + running[at + 1] > window:
            yield ledger.failed(
                outcome, "prompt_cut", "The server turned out to cut prompts as long as the one that held it."
            )
