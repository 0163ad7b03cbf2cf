"""The shipped table of the vendors' models. `scripts/make_model_table.py` makes it from LiteLLM's public data."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import msgspec

# Dollars a million tokens: input, output, cache read, cache write.
ListedPrices = tuple[float | None, float | None, float | None, float | None]


class Row(msgspec.Struct, frozen=True, array_like=True):
    window: int
    max_output_tokens: int | None
    takes_effort: bool
    prices: ListedPrices
    long_prompt_tokens: int | None = None  # a request with a longer prompt is billed at `long_prices` throughout
    long_prices: ListedPrices | None = None


class ModelTable(msgspec.Struct, frozen=True):
    date: str
    models: dict[str, Row]  # by PROVIDER/NAME


@cache
def model_table() -> ModelTable:
    return msgspec.json.decode(Path(__file__).with_name("models.json").read_bytes(), type=ModelTable)
