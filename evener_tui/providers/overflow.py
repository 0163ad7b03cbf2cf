"""Reading a server's complaint that a request is too long. No code is shared between servers, so the words tell."""

from __future__ import annotations

import re

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|request_too_large"  # OpenAI, llama-server, Anthropic
    r"|(prompt|input) (is )?too long"  # Anthropic, Ollama, Bedrock
    r"|maximum (context|prompt|model) length"  # OpenAI, vLLM, OpenRouter, Mistral, xAI
    r"|(exceed\w*|larger than|greater than|longer than) [\w' ]{0,30}context (window|size|length|limit)"
    r"|context (window|size|length) (has been |was |is )?exceed"
    r"|context length (of|is) only|n_keep: \d+ ?>= ?n_ctx"  # LM Studio, vLLM
    r"|`inputs` (tokens \+ `max_new_tokens` must be|must have less than)"  # TGI
    r"|(input|prompt) token(s| count).{0,40}exceed"  # Gemini, OpenAI, Copilot
    r"|exceeded model token limit|range of input length"  # Moonshot, Alibaba
    r"|reduce the length of the messages",  # Groq, Cerebras
    re.IGNORECASE,
)
# Each of these comes directly before the size of the window, but for Mistral's, which follows it.
_WINDOW = re.compile(
    r"(?:(?:context|prompt|model) (?:length|size|window) (?:is |of )?(?:only )?\(?|n_ctx\W{1,3}"
    r"|tokens > |context limit: \d+ \+ \d+ > "  # Anthropic
    r"|`max_new_tokens` must be <= |must have less than "  # TGI
    r"|tokens allowed \(?|(?:configured|exceeds the) limit of |token limit: |while limit is "
    r"|input length should be \[1, |model with (?=\d+ maximum context)"
    r")(\d{1,3}(?:,\d{3}){1,2}|\d{3,9})\b",
    re.IGNORECASE,
)


def is_overflow(words: str) -> bool:
    return bool(_OVERFLOW.search(words))


def stated_window(words: str) -> int | None:
    found = _WINDOW.search(words)
    return int(found[1].replace(",", "")) or None if found else None
