"""Each server's way of saying that a request is too long."""

import json

import pytest

from evener_tui.providers.provider import ContextOverflow
from tests.providers.exchange import ask, play
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("status", "error", "window"),
    [
        (400, "prompt is too long: 213462 tokens > 200000 maximum", 200_000),
        (400, "input length and `max_tokens` exceed context limit: 199990 + 20000 > 200000", 200_000),
        (400, {"message": "Too much.", "code": "context_length_exceeded"}, None),
        (400, "Your input exceeds the context window of this model.", None),
        (400, "Input tokens exceed the configured limit of 272,000 tokens. Your messages resulted in 300,000", 272_000),
        (400, "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).", 1_048_575),
        (400, "request (5018 tokens) exceeds the available context size (2048 tokens)", 2048),
        (400, {"message": "Too much.", "type": "exceed_context_size_error", "n_ctx": 8192}, 8192),
        (500, "Context size has been exceeded.", None),
        (400, "This model's maximum context length is 4096 tokens. However, you requested 5000 tokens.", 4096),
        (400, "The prompt (length 9000) is longer than the maximum model length of 8192.", 8192),
        (400, "The input (9000 tokens) is longer than the model's context length (8192 tokens).", 8192),
        (400, "Prompt contains 40000 tokens, too large for model with 32768 maximum context length", 32768),
        (
            400,
            "Trying to keep the first 20000 tokens. The model is loaded with context length of only 16384 tokens",
            16384,
        ),
        (400, "Cannot truncate prompt with n_keep: 9000 >= n_ctx: 4096", 4096),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000 `inputs` tokens and 100", 4096),
        (422, "Input validation error: `inputs` must have less than 1024 tokens. Given: 2000", 1024),
        (400, "prompt token count of 130000 exceeds the limit of 128000", 128_000),
        (400, "prompt too long; exceeded max context length by 100918 tokens", None),
        (400, "the input length exceeds the context length", None),
        (400, {"message": "Provider returned error", "metadata": {"raw": "prompt is too long"}}, None),
        (413, "Entity too large", None),
    ],
)
async def test_overflow_is_recognised_and_tells_the_window(stub, status, error, window):
    play(stub, Reply(status=status, raw=json.dumps({"error": error})))
    signals = []
    with pytest.raises(ContextOverflow) as caught:
        await ask(stub, signals=signals)
    assert (caught.value.window, signals) == (window, [])
