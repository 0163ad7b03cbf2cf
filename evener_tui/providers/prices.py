"""What a request cost."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.protocol.messages import Usage
from evener_tui.providers.model_table import ListedPrices

_SEARCH_PRICE = 0.01  # dollars, at Anthropic and at OpenAI


class Prices(Struct, frozen=True):
    """In dollars a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    @staticmethod
    def of(listed: ListedPrices) -> Prices | None:
        """Cached tokens with no price of their own cost what other input does."""
        fresh, output, read, write = listed
        if fresh is None or output is None:
            return None
        return Prices(fresh, output, fresh if read is None else read, fresh if write is None else write)


class Tariff(Struct, frozen=True):
    usual: Prices
    long_prompt_tokens: int | None = None
    long: Prices | None = None  # for the whole of a request whose prompt is longer than that

    def cost(self, usage: Usage) -> float:
        is_long = self.long_prompt_tokens is not None and usage.input_tokens > self.long_prompt_tokens
        prices = self.long if self.long and is_long else self.usual
        fresh = max(0, usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens)
        return (
            usage.searches * _SEARCH_PRICE
            + (
                fresh * prices.input
                + usage.cached_tokens * prices.cache_read
                + usage.cache_write_tokens * prices.cache_write
                + usage.output_tokens * prices.output
            )
            / 1e6
        )


def with_cost(usage: Usage | None, tariff: Tariff | None) -> Usage | None:
    """A cost that the provider reported stands. Without a count of the prompt, there is no estimate."""
    if usage and tariff and usage.input_tokens and not usage.cost_reported:
        return replace(usage, cost_usd=tariff.cost(usage))
    return usage
