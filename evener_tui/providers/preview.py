"""The built-in stand-in for a model: it reports what it was sent."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from evener_tui.protocol.document import documents_in
from evener_tui.protocol.messages import (
    Accepted,
    AssistantMessage,
    ModelInfo,
    ModelReply,
    Request,
    Signal,
    TextDelta,
    UserMessage,
)
from evener_tui.providers.excerpts import excerpts
from evener_tui.text import counted, one_line

_SUMMARY_CHARACTERS = 1500
_EXPANSION_CHARACTERS = 400


class PreviewModel:
    remote = False

    async def describe(self) -> ModelInfo:
        return ModelInfo("preview", window=128_000)

    def payload(self, request: Request) -> dict[str, Any]:
        payload: dict[str, Any] = msgspec.to_builtins(request)
        return payload

    async def complete(self, request: Request, signal: Callable[[Signal], None]) -> ModelReply:
        signal(Accepted())
        if request.purpose == "summary":
            said = (each.text for each in request.messages[:-1] if not any(documents_in(each.text)))
            text = excerpts("\n\n".join(said).split("\n\n"), _SUMMARY_CHARACTERS)
        elif request.purpose == "note":
            # The question's example keeps every skill, which is all that a non-model can choose.
            text = "".join(re.findall(r"^<skill-reload-selection>\{.*", request.messages[-1].text, re.M))
        else:
            text = _report(request)
        signal(TextDelta(text))
        return ModelReply(AssistantMessage(text))

    async def close(self) -> None:
        pass


def _report(request: Request) -> str:
    found = list(_contents(request)) or ["- no skill, command or attachment"]
    sent = f"{counted(len(request.messages), 'message')} and {counted(len(request.tools), 'tool')}"
    return "\n".join(
        [
            f"**preview** is not a language model. It was sent {sent}, holding:",
            "",
            *found,
            "",
            "`/context` shows the exact request. `/model` chooses a real model.",
        ]
    )


def _contents(request: Request) -> Iterator[str]:
    for message in (UserMessage(request.system), *request.messages):
        if isinstance(message, AssistantMessage):
            continue
        for kind, name, body, digest in documents_in(message.text):
            size = f"{counted(len(body.splitlines()), 'line')}, {counted(len(body.encode()), 'byte')}"
            yield f"- {kind} `{name}`: {size}, sha256 `{digest[:12]}`"
            if kind == "command":
                yield f"  > {one_line(body, _EXPANSION_CHARACTERS)}"
        for image in message.images:
            data = base64.b64decode(image.data)
            digest = hashlib.sha256(data).hexdigest()
            yield f"- image `{image.name or image.media_type}`: {counted(len(data), 'byte')}, sha256 `{digest[:12]}`"
