"""How full the window is: the server's own count, plus cautious estimates of what is new since."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from evener_tui.protocol.messages import AssistantMessage, Message, ModelInfo, UserMessage
from evener_tui.protocol.reports import ContextPart
from evener_tui.providers.tokens import count_exactly, estimate
from evener_tui.session.prompt import Prompt
from evener_tui.session.store.context import Anchor, Delivery
from evener_tui.session.store.state import State
from evener_tui.text import short_number

ASSUMED_WINDOW = 128_000
NUDGE_AT = 0.75
COMPACT_AT = 0.85
OUTPUT_LIMIT = 30_000  # bytes of one result

_LARGEST_RESERVE = 32_000
_MESSAGE_TOKENS = 4
_TEMPLATE_TOKENS = 200  # what a server may add around the messages
_ESTIMATE_ERROR = 0.35  # how far an estimate can be from the truth, either way
_VOCABULARY_MARGIN = 1.1  # the model's tokenizer is seldom the one that we count with


def _texts(message: Message) -> Iterator[str]:
    yield message.text
    if isinstance(message, AssistantMessage):
        yield from (call.arguments for call in message.calls)
        if message.replay:
            yield message.reasoning


def _label(held: Delivery) -> str:
    kind, name = held.instruction.kind.replace("_", " "), held.instruction.name
    return name if name == f"the {kind}" else f"{kind} {name}"


class Budget:
    def __init__(self, state: State, prompt: Prompt, model: ModelInfo, window: int, *, remote: bool) -> None:
        self._state = state
        self._prompt = prompt
        self._model = model
        self._remote = remote
        self._counted: dict[str, int] = {}
        self._running = [0]  # the tokens of the context's first 0, 1, 2... messages
        self._rewrites = -1  # of the context, when `_running` was begun
        self.window = window
        self.reserve = max(1, min(self.window // 8, model.max_output_tokens or _LARGEST_RESERVE, _LARGEST_RESERVE))
        self.usable = self.window - self.reserve

    @property
    def anchor(self) -> Anchor | None:
        anchor = self._state.context.anchor
        return anchor if anchor and anchor.prompt_digest == self._prompt.digest else None

    @property
    def permanent(self) -> list[Message]:
        return [UserMessage(self._prompt.system), UserMessage(self._prompt.tools_json)]

    def tokens(self, text: str) -> int:
        return self._counted.get(text) or estimate(text, self._model.characters_per_token)

    def measure(self, messages: Iterable[Message]) -> int:
        total = 0
        for message in messages:
            images = 0 if isinstance(message, AssistantMessage) else len(message.images)
            total += _MESSAGE_TOKENS + images * self._model.image_tokens + sum(map(self.tokens, _texts(message)))
        return total

    @property
    def output_limit(self) -> int:
        return max(1000, min(OUTPUT_LIMIT, self.usable // 2))

    def used(self) -> int:
        running = self.running_totals()
        if anchor := self.anchor:
            return anchor.tokens + running[-1] - running[anchor.length]
        return self.estimated()

    def estimated(self) -> int:
        """The size of the next request by our own measure alone."""
        return self.measure(self.permanent) + self.running_totals()[-1]

    def room_for_answer(self) -> int:
        """As much as the model allows and the window surely has left.

        With no known limit, only a local server with a known window is asked for more than the reserve: the others
        refuse a figure over a limit that we cannot see.
        """
        allowed = self._model.max_output_tokens or (_LARGEST_RESERVE if self._model.window and not self._remote else 0)
        used = self.used()
        doubt = _ESTIMATE_ERROR * (used - (self.anchor.tokens if self.anchor else 0)) + _TEMPLATE_TOKENS
        return max(self.reserve, min(allowed, int(self.window - used - doubt)))

    def running_totals(self) -> list[int]:
        """The tokens of the context's first 0, 1, 2... messages. Only those that are new are measured."""
        context = self._state.context
        if self._rewrites != context.rewrites:
            self._running, self._rewrites = [0], context.rewrites
        for message in context.messages[len(self._running) - 1 :]:
            self._running.append(self._running[-1] + self.measure([message]))
        return self._running

    async def fits(self, more: Sequence[Message] = (), freed: int = 0) -> bool:
        """Whether the next request has room for `more`, which takes the place of `freed` tokens."""
        anchor, messages, total = self.anchor, self._state.context.messages, self.used() + self.measure(more)
        total -= freed
        counted = (anchor.tokens if anchor else 0) - freed
        if abs(total - self.usable) >= _ESTIMATE_ERROR * (total - counted):
            return total <= self.usable
        uncounted = messages[anchor.length :] if anchor else [*self.permanent, *messages]
        return await self._decide(counted, [*uncounted, *more])

    async def could_ever_fit(self, messages: Sequence[Message]) -> bool:
        """Whether `messages` would fit even after the most thorough compaction."""
        return await self._decide(0, [*self.permanent, *messages])

    def parts(self) -> list[ContextPart]:
        prompt = self._prompt
        parts = Counter({"prompt": self.tokens(prompt.system)})
        inside = {"catalog": prompt.catalog.text, "AGENTS.md/CLAUDE.md": prompt.instructions}
        for preload in self._state.role.preloads if self._state.role else ():
            inside[f"skill {preload.skill.source.name} (permanent)"] = preload.document
        for label, text in inside.items():
            parts[label] = min(parts["prompt"], self.tokens(text) if text else 0)
            parts["prompt"] -= parts[label]
        parts["tools"] = self.tokens(prompt.tools_json)
        for entry in self._state.context.sent:
            label = "summary" if entry.kind == "summary" else "conversation"
            if entry.holds and entry.kind not in ("summary", "request"):
                label = _label(entry.holds[0])
            parts[label] += self.measure([entry.message])
        scale = self.used() / parts.total() if self.anchor else 1
        return [ContextPart(label, round(tokens * scale)) for label, tokens in parts.items() if tokens]

    def explain(self, *, permanent_only: bool = False) -> str:
        """What fills the window, largest first."""
        parts = sorted(self.parts(), key=lambda part: -part.tokens)
        if permanent_only:
            movable = {"summary", "conversation", *map(_label, self._state.context.held())}
            parts = [part for part in parts if part.label not in movable]
        listed = ", ".join(f"{part.label} {short_number(part.tokens)}" for part in parts[:6])
        return (
            f"The window of {short_number(self.window)} tokens holds about: {listed}, "
            f"and {short_number(self.reserve)} reserved for the answer."
        )

    async def _decide(self, counted: int, messages: Sequence[Message]) -> bool:
        """A tokenizer costs half a second and 80 MB, so it is asked only when it could change the answer."""
        texts = {text: self._counted.get(text) for message in messages for text in _texts(message)}
        guessed = [text for text, tokens in texts.items() if tokens is None]
        if abs(counted + self.measure(messages) - self.usable) < _ESTIMATE_ERROR * sum(map(self.tokens, guessed)):
            counts = await count_exactly(guessed, may_download=self._remote)
            for text, count in zip(guessed, counts or (), strict=False):
                self._counted[text] = round(count * _VOCABULARY_MARGIN)
                self._running = [0]
        return counted + self.measure(messages) <= self.usable
