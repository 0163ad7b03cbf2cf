"""Sending one request to a scripted server, and the values that many tests send."""

import contextlib
import os

import msgspec
import pytest

from evener_tui.config.providers_file import providers_path
from evener_tui.protocol.messages import AssistantMessage, Image, Request, ToolSpec, UserMessage
from evener_tui.providers.registry import open_provider
from tests.support.files import write
from tests.support.model_server import Reply

CHAT, RESPONSES, MESSAGES = PROTOCOLS = ("openai-compatible", "openai-responses", "anthropic-compatible")
READ = ToolSpec("read_file", "Reads a file.", {"type": "object", "properties": {"path": {"type": "string"}}})
PICTURE = Image("image/png", "cGljdHVyZQ==", "shot.png")


def request(*messages, tools=(READ,), effort=None):
    return Request("Be brief.", messages or (UserMessage("hi"),), tools, 1000, effort=effort)


def play(stub, *replies):
    """One reply to each request, the last again and again. A string is a raw stream."""
    queue = [Reply(raw=reply) if isinstance(reply, str) else reply for reply in replies]
    stub.script = lambda _: queue.pop(0) if len(queue) > 1 else queue[0]


def live_address(variable):
    """Skips the test if only the other kind of server was given, and fails it if neither was."""
    if not any(map(os.environ.get, ("EVENER_LIVE_URL", "EVENER_LIVE_OLLAMA_URL"))):
        pytest.fail("Set EVENER_LIVE_URL to a llama-server, or EVENER_LIVE_OLLAMA_URL to an Ollama")
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


def configure(text):
    return write(providers_path(), text)


@contextlib.asynccontextmanager
async def opened(model, url=None, window=None):
    provider = open_provider(model, url, window)
    try:
        yield provider
    finally:
        await provider.close()


async def ask(stub, provider=CHAT, asked=None, signals=None):
    async with opened(f"{provider}/m", stub.url) as model:
        return await model.complete(asked or request(), ([] if signals is None else signals).append)


def body(provider, *messages, model="m", **options):
    return open_provider(f"{provider}/{model}", "http://127.0.0.1/v1").payload(request(*messages, **options))


def resumed(message):
    """`message` after a trip through the journal's encoding."""
    return msgspec.json.decode(msgspec.json.encode(message), type=AssistantMessage)


def of_kind(kind, signals):
    return [signal for signal in signals if isinstance(signal, kind)]
