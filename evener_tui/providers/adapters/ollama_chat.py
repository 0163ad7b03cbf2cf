"""Ollama's own chat protocol. Unlike its Chat Completions, it can set the window and forbid cutting the prompt."""

from __future__ import annotations

import json
from collections.abc import Iterator

from evener_tui.protocol.messages import AssistantMessage, ToolCall
from evener_tui.providers.adapters.chat_completions import function_tools
from evener_tui.providers.adapters.history import Dialect, Json, Turn, UserTurn
from evener_tui.providers.adapters.wire import Delta, Reader, Wire, WirePrompt, usage_of

USUAL_WINDOW = 32_768


def _body(prompt: WirePrompt) -> Json:
    body: Json = {
        "model": prompt.dialect.model,
        "stream": True,
        "truncate": False,  # an error, in place of dropping old messages
        "shift": False,  # the answer stops at the end of the window, in place of pushing the prompt out
        "options": {"num_ctx": prompt.window or USUAL_WINDOW, "num_predict": prompt.max_output_tokens},
    }
    if prompt.effort:
        body["think"] = prompt.effort
    if prompt.tools:
        body["tools"] = function_tools(prompt.tools)
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []
    return body | {"messages": system + prompt.items}


def _turn(turn: Turn, _: Dialect) -> list[Json]:
    return _user_messages(turn) if isinstance(turn, UserTurn) else [_assistant(turn)]


def _user_messages(turn: UserTurn) -> list[Json]:
    """A message has one text, so a turn's texts are joined. Some models' templates insist that roles alternate."""
    messages: list[Json] = [
        {"role": "tool", "tool_call_id": result.call_id, "tool_name": name, "content": result.text}
        for result, name in zip(turn.results, turn.tool_names, strict=True)
    ]
    if turn.parts:
        messages.append({"role": "user", "content": "\n\n".join(part for part in turn.parts if isinstance(part, str))})
    if images := [part.data for part in turn.parts if not isinstance(part, str)]:
        messages[-1]["images"] = images
    return messages


def _assistant(answer: AssistantMessage) -> Json:
    message: Json = {"role": "assistant", "content": answer.text, **(answer.replay.state if answer.replay else {})}
    if answer.calls:
        message["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": json.loads(call.arguments)}}
            for call in answer.calls
        ]
    return message


class _OllamaReader(Reader):
    def __init__(self, sent: Json) -> None:
        super().__init__(sent)
        self._calls: list[ToolCall] = []
        self._thinking: list[str] = []

    def read(self, event: Json) -> Iterator[Delta]:
        message = event.get("message") or {}
        self._thinking.append(message.get("thinking") or "")
        yield from self.think(message.get("thinking"))
        yield from self.say(message.get("content"))
        for call in message.get("tool_calls") or ():
            self.written = True
            arguments = json.dumps(call["function"].get("arguments") or {}, ensure_ascii=False)
            self._calls.append(ToolCall(call.get("id") or "", call["function"]["name"], arguments))
        if event.get("done"):
            counts = (event.get(name) for name in ("prompt_eval_count", "eval_count", "prompt_eval_cached_count"))
            self.usage = usage_of(*counts)
            self.stop = "length" if event.get("done_reason") == "length" else "end"
            self.closed = True

    def calls(self) -> list[ToolCall]:
        return self._calls

    def replay_state(self) -> Json:
        return {"thinking": "".join(self._thinking)} if any(self._thinking) else {}


OLLAMA_CHAT = Wire("/api/chat", _turn, _body, _OllamaReader)
