"""Telling the model of the schema, and holding its answer against it. It needs nothing of the provider."""

from __future__ import annotations

import asyncio
import json
import re
from typing import Any

import msgspec
from msgspec.structs import replace

from evener_tui.problem import Unreadable
from evener_tui.protocol import events as ev
from evener_tui.protocol.instructions import Instruction, digest_of
from evener_tui.protocol.methods import Setup
from evener_tui.providers.tokens import estimate
from evener_tui.session.feature import Feature
from evener_tui.session.instructions import ledger
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.slices import Slice
from evener_tui.system.json_text import parse_json

RETRIES = 2
_KIND, _RETRY = "output_schema", "output_retry"
_FENCED = re.compile(r"^ {0,3}(`{3,}|~{3,})[^\n`]*\n(.*?)\s*\1\s*$", re.MULTILINE | re.DOTALL)
_REQUEST = (
    "[A program will read your final answer to this request. Use tools first, as the task needs. Then answer with one "
    "JSON value and nothing else: no prose and no Markdown. It must be valid by this JSON Schema:]\n{schema}"
)
_INVALID = "[Your answer is not valid by the JSON Schema. Answer again, with only the whole JSON value.]\n{errors}"


class WantedOutput(Slice):
    """A schema belongs to one input, and holds until that input's turn has completed."""

    is_conversation = True

    def __init__(self) -> None:
        self.by_input: dict[str, dict[str, Any]] = {}
        self.input_id = ""  # of the latest turn that had one
        self.told: ev.InstructionOutcome | None = None  # where the telling of its schema stands
        self.answer = ""
        self.retries = 0

    @property
    def schema(self) -> dict[str, Any] | None:
        return self.by_input.get(self.input_id)

    def fold(self, event: ev.Event) -> None:
        match event:
            case ev.OutputRequested():
                self.by_input[event.input_id] = event.schema
                if event.input_id == self.input_id:
                    self.told, self.retries = None, 0
            case ev.TurnStarted(input_id=str(input_id)):
                self.input_id, self.told, self.retries = input_id, None, 0
            case ev.InstructionOutcome() if event.instruction.kind == _KIND:
                self.told = event
            case ev.ModelReplied():
                self.answer = event.message.text
            case ev.Notice() if event.code == _RETRY:
                self.retries += 1
            case ev.OutputAccepted() | ev.TurnFinished(error_code="invalid_output"):
                self.retries = 0
            case ev.TurnFinished(status="completed"):
                self.by_input.pop(self.input_id, None)


class OutputFeature(Feature[Runtime]):
    async def opened(self, source: str) -> None:
        self.session.setup_changed()

    def setup(self, setup: Setup) -> Setup:
        state, wanted = self.session.state, self.session.store.slice(WantedOutput)
        unfinished = [*state.inputs, wanted.input_id] if state.turn or state.awaiting_reply else state.inputs
        return replace(setup, output_due=any(each in wanted.by_input for each in unfinished))

    async def before_request(self, runtime: Runtime) -> list[ev.Event]:
        """Tells it again if a compaction has dropped it, but not if it was found not to fit."""
        wanted = self.session.store.slice(WantedOutput)
        if runtime.depth or wanted.schema is None:
            return []
        if (told := wanted.told) and (told.status == "failed" or told.invocation in runtime.state.context.positions):
            return []
        text = _REQUEST.format(schema=json.dumps(wanted.schema, ensure_ascii=False))
        entry = Instruction(_KIND, "the output schema", "turn", digest=digest_of(text), tokens=estimate(text))
        return ledger.added(f"{wanted.input_id}/{runtime.fresh_id(_KIND)}", entry, text, wanted.input_id)

    async def turn_ending(self, runtime: Runtime) -> list[ev.Event]:
        wanted = self.session.store.slice(WantedOutput)
        if runtime.depth or wanted.schema is None:
            return []
        value, errors = await asyncio.to_thread(_judged, wanted.answer, wanted.schema)
        if not errors:
            return [ev.OutputAccepted(value)]
        again = ev.ContextAdded("notice", _INVALID.format(errors="\n".join(errors)), prolongs=True)
        said = f"The answer is not valid by the output schema. {errors[0]}"
        if wanted.retries < RETRIES:
            return [again, ev.Notice(_RETRY, said, "info", details=tuple(errors))]
        return [again, ev.TurnFinished("failed", said, "invalid_output")]  # `again` lets the turn be continued


def _judged(answer: str, schema: dict[str, Any]) -> tuple[Any, list[str]]:
    """The value, and what is wrong with it. A code fence is the answer only if nothing beside it could be."""
    from evener_tui.system.json_schema import errors_in

    fenced = _FENCED.findall(answer)
    text = fenced[0][1] if len(fenced) == 1 and not re.search(r"[{\[]", _FENCED.sub("", answer)) else answer
    try:
        parse_json(text)  # which names the cause, and refuses a key that appears twice
        value = msgspec.json.decode(text)  # which refuses NaN and Infinity
    except Unreadable as error:
        return None, [f"It {error}."]
    except msgspec.DecodeError as error:
        return None, [f"It is not valid JSON: {error}."]
    return value, errors_in(value, schema)
