"""Reading a server's complaint that a request asks too much. Servers share no codes, so the words have to tell."""

from __future__ import annotations

import re

_OVERFLOW = (
    r"(?i)context_length_exceeded|exceed_context_size|request_too_large"  # OpenAI, llama-server, Anthropic
    r"|(prompt|input) (is )?too long"  # Anthropic, Ollama, Bedrock
    r"|maximum (context|prompt|model) length"  # OpenAI, vLLM, OpenRouter, Mistral, xAI
    r"|(exceed\w*|larger than|greater than|longer than) [\w' ]{0,30}context (window|size|length|limit)"
    r"|context (window|size|length) (has been |was |is )?exceed"
    r"|context length (of|is) only|n_keep: \d+ ?>= ?n_ctx"  # LM Studio, vLLM
    r"|`inputs` (tokens \+ `max_new_tokens` must be|must have less than)"  # TGI
    r"|(input|prompt) token(s| count).{0,40}exceed"  # Gemini, OpenAI, Copilot
    r"|exceeded model token limit|range of input length"  # Moonshot, Alibaba
    r"|reduce the length of the messages"  # Groq, Cerebras
)
# Each of these comes directly before the size of the window, but for Mistral's, which follows it.
_WINDOW = (
    r"(?i)(?:(?:context|prompt|model) (?:length|size|window) (?:is |of )?(?:only )?\(?|n_ctx\W{1,3}"
    r"|tokens > |context limit: \d+ \+ \d+ > "  # Anthropic
    r"|`max_new_tokens` must be <= |must have less than "  # TGI
    r"|tokens allowed \(?|(?:configured|exceeds the) limit of |token limit: |while limit is "
    r"|input length should be \[1, |model with (?=\d+ maximum context)"
    r")(\d{1,3}(?:,\d{3}){1,2}|\d{3,9})\b"
)
_OUTPUT_LIMIT = (
    r"(?i)max_\w*tokens.{0,100}?"
    r"(?:is \[1, |should be \[1, |\d > |at most |less than or equal to `?|<= |(only afford ))(\d{1,9})"
)
_LEAST_USEFUL_OUTPUT = 1024


def is_overflow(words: str) -> bool:
    return bool(re.search(_OVERFLOW, words))


def stated_window(words: str) -> int | None:
    found = re.search(_WINDOW, words)
    return int(found[1].replace(",", "")) or None if found else None


def blames_output(words: str) -> bool:
    """Whether the server counts the output limit against the window, so that a lower one may fit."""
    return bool(re.search(r"max_\w*tokens|completion|output", words))


def stated_output_limit(words: str) -> int | None:
    """What an account can afford falls with each request, so half of that is taken."""
    if not (found := re.search(_OUTPUT_LIMIT, words)):
        return None
    limit = int(found[2]) // (2 if found[1] else 1)
    return limit if limit >= _LEAST_USEFUL_OUTPUT else None
