"""What is known of a model: from the settings, else the server's list, else the shipped table."""

from __future__ import annotations

import base64
import re

from msgspec import Struct
from msgspec.structs import astuple, replace

from evener_tui.config.presets import PRESETS
from evener_tui.config.providers_file import ModelFacts
from evener_tui.protocol.images import dimensions_of
from evener_tui.protocol.messages import Image, ModelInfo
from evener_tui.providers.endpoint import Endpoint
from evener_tui.providers.model_table import ListedPrices, model_table
from evener_tui.providers.prices import Prices, Tariff

# Anthropic's limit is 10 MB of base64. The other vendors take any image that a session does.
_CLAUDE = ModelInfo("", image_bytes_limit=7_500_000, image_side_limit=8000)
# The vendors' published figures, by PROVIDER/NAME. The first match applies.
_FAMILIES = (
    (r"/claude-(3|[a-z]+-4([-.][0-6])?(?![-.]?\d\b))", replace(_CLAUDE, characters_per_token=3.4, image_tokens=1568)),
    (r"/claude-", replace(_CLAUDE, characters_per_token=2.5, image_tokens=4784)),  # since Opus 4.7
    (r"\bopenai/", ModelInfo("", characters_per_token=4, image_tokens=3000)),
    (r"/gemini-", ModelInfo("", characters_per_token=4, image_tokens=1120)),
)


class KnownModel(Struct, frozen=True):
    info: ModelInfo
    tariff: Tariff | None


def know(endpoint: Endpoint, model: str, served: ModelFacts | None = None) -> KnownModel:
    """A vendor's figures hold at the vendor's address only: any server can give a model any name."""
    vendor = "openai" if endpoint.is_plan else endpoint.preset
    name = f"{vendor}/{model}" if endpoint.at_vendor else ""
    row = model_table().models.get(name) if name else None
    listed = ModelFacts(row.window, row.max_output_tokens, *row.prices, row.takes_effort) if row else None
    facts = _first_known(endpoint.models.get(model), served, listed)
    prices = None if endpoint.is_plan else Prices.of(_listed_prices(facts))
    tariff, date = Tariff(prices) if prices else None, ""
    if prices and row and _listed_prices(facts) == row.prices:
        tariff = Tariff(prices, row.long_prompt_tokens, Prices.of(row.long_prices) if row.long_prices else None)
        date = model_table().date
    info = replace(
        next((figures for pattern, figures in _FAMILIES if re.search(pattern, name)), ModelInfo("")),
        id=f"{endpoint.name}/{model}",
        window=facts.context_window,
        max_output_tokens=facts.max_output_tokens,
        priced=tariff is not None,
        prices=(prices.input, prices.output) if prices else None,
        prices_date=date,
        takes_effort=bool(facts.takes_effort),
        can_search=endpoint.protocol in ("messages", "responses") and PRESETS[vendor].is_vendor,
    )
    return KnownModel(info, tariff)


def image_problem(info: ModelInfo, image: Image) -> str:
    """Why the model would refuse `image` as too large, or nothing."""
    if not (info.image_bytes_limit or info.image_side_limit):
        return ""
    data = base64.b64decode(image.data)
    subject = f"The image {image.name}" if image.name else "The image"
    if info.image_bytes_limit and len(data) > info.image_bytes_limit:
        return (
            f"{subject} is {len(data):,} bytes, and {info.id} takes at most {info.image_bytes_limit:,}. "
            "Scale it down, or save it as a JPEG."
        )
    size = dimensions_of(data)
    if size and info.image_side_limit and max(size) > info.image_side_limit:
        return (
            f"{subject} is {size[0]}x{size[1]} pixels, and {info.id} takes at most {info.image_side_limit} a side. "
            "Scale it down or crop it."
        )
    return ""


def _first_known(*sources: ModelFacts | None) -> ModelFacts:
    """Field by field."""
    columns = zip(*(astuple(source) for source in sources if source), strict=True)
    return ModelFacts(*(next((value for value in column if value is not None), None) for column in columns))


def _listed_prices(facts: ModelFacts) -> ListedPrices:
    return facts.input_price, facts.output_price, facts.cache_read_price, facts.cache_write_price
