"""What models write into their text when the server does not take it out for them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from evener_tui.protocol.messages import AssistantMessage, ReplyWarning, ToolSpec

_CODE = re.compile(r"(?s)```.*?```|`[^`\n]*`")
# How the chat templates of Hermes and Qwen, Llama, Mistral, DeepSeek and Kimi open a call.
_CALL_MARKUP = re.compile(
    r"<(\w+:)?tool_call>\s*(\{|\[|<|\w+\s*<)|<function=\w|<\|python_tag\|>|\[TOOL_CALLS\]|<[|｜]tool[_▁]call"
)
_BARE_CALL = re.compile(r'\s*(?:```\w*\s*)?\[?\s*\{\s*"name"\s*:\s*"([^"]+)"\s*,\s*"(?:arguments|parameters)"\s*:')

_UNPARSED_CALL = ReplyWarning(
    "unparsed_call",
    "The model wrote a tool call as text, so it was not run: the server does not parse this model's calls. "
    "Check the server's chat template and tool parser (llama-server: --jinja; vLLM: --tool-call-parser), "
    "or choose another model.",
)


def unparsed_calls(answer: AssistantMessage, tools: Sequence[ToolSpec]) -> tuple[ReplyWarning, ...]:
    """Such a call is never run: the model may only have been quoting it."""
    if answer.calls or not tools:
        return ()
    text = answer.text.strip() or answer.reasoning
    bare = _BARE_CALL.match(text)
    found = _CALL_MARKUP.search(_CODE.sub("", text)) or (bare and any(tool.name == bare[1] for tool in tools))
    return (_UNPARSED_CALL,) if found else ()
