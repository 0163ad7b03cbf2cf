"""What models write into their text when the server does not take it out for them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from evener_tui.protocol.messages import AssistantMessage, ReasoningDelta, ReplyWarning, TextDelta, ToolSpec

_THINKING_TAGS = {"<think>": "</think>", "<thought>": "</thought>", "[THINK]": "[/THINK]"}
_CODE = r"(?s)```.*?```|`[^`\n]*`"
# How the chat templates of Hermes and Qwen, Llama, Mistral, DeepSeek and Kimi open a call.
_CALL_MARKUP = r"<(\w+:)?tool_call>\s*(\{|\[|<|\w+\s*<)|<function=\w|<\|python_tag\|>|\[TOOL_CALLS\]|<[|｜]tool[_▁]call"
_BARE_CALL = r'\s*(?:```\w*\s*)?\[?\s*\{\s*"name"\s*:\s*"([^"]+)"\s*,\s*"(?:arguments|parameters)"\s*:'

_UNPARSED_CALL = ReplyWarning(
    "unparsed_call",
    "The model wrote a tool call as text, so it was not run: the server does not parse this model's calls. "
    "Check the server's chat template and tool parser (llama-server: --jinja; vLLM: --tool-call-parser), "
    "or choose another model.",
)


class ThinkingSplitter:
    """Parts the thinking that opens a streamed text from the answer, holding back only what may be part of a tag."""

    def __init__(self) -> None:
        self._held = ""
        self._is_start = True
        self._closing_tag = ""  # while inside the thinking
        self._after_tag = False  # the line breaks that follow a tag belong to it

    def feed(self, piece: str) -> Iterator[TextDelta | ReasoningDelta]:
        text, self._held = self._held + piece, ""
        if self._is_start:
            start = text.lstrip()
            if opening := next(filter(start.startswith, _THINKING_TAGS), None):
                text, self._closing_tag, self._after_tag = start.removeprefix(opening), _THINKING_TAGS[opening], True
            elif any(tag.startswith(start) for tag in _THINKING_TAGS):
                self._held = text
                return
            self._is_start = False
        if tag := self._closing_tag:
            thinking, closed, text = text.partition(tag)
            if not closed:
                self._held = next((tag[:n] for n in range(len(tag), 0, -1) if thinking.endswith(tag[:n])), "")
            if thinking := self._trimmed(thinking.removesuffix(self._held)):
                yield ReasoningDelta(thinking)
            if closed:
                self._closing_tag, self._after_tag = "", True
        if text := self._trimmed(text):
            yield TextDelta(text)

    def end(self) -> Iterator[TextDelta | ReasoningDelta]:
        if self._held:
            yield (ReasoningDelta if self._closing_tag else TextDelta)(self._held)

    def _trimmed(self, text: str) -> str:
        text = text.lstrip("\r\n") if self._after_tag else text
        self._after_tag &= not text
        return text


def part_unopened_thinking(text: str) -> tuple[str, str]:
    """The reasoning and the answer. Some chat templates put `<think>` into the prompt, so only its end is written."""
    thinking, closed, answer = text.partition("</think>")
    if closed and thinking.endswith(("\n", ".")) and "<think>" not in thinking and thinking.count("`") % 2 == 0:
        return thinking.strip(), answer.lstrip("\r\n")
    return "", text


def unparsed_calls(answer: AssistantMessage, tools: Sequence[ToolSpec]) -> tuple[ReplyWarning, ...]:
    """Such a call is never run: the model may only have been quoting it."""
    if answer.calls or not tools:
        return ()
    text = answer.text.strip() or answer.reasoning
    bare = re.match(_BARE_CALL, text)
    found = re.search(_CALL_MARKUP, re.sub(_CODE, "", text)) or (bare and any(tool.name == bare[1] for tool in tools))
    return (_UNPARSED_CALL,) if found else ()
