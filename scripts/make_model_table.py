"""Remakes evener_tui/providers/models.json from LiteLLM's public data on models (MIT licence, by Berri AI).

pip download --no-deps --dest /tmp/litellm litellm
python scripts/make_model_table.py /tmp/litellm/litellm-*.whl
"""

import argparse
import datetime
import json
import re
import zipfile
from pathlib import Path
from typing import Any

TABLE = Path(__file__).parent.parent / "evener_tui/providers/models.json"
DATA_IN_WHEEL = "litellm/model_prices_and_context_window_backup.json"
VENDORS = ("anthropic", "openai", "gemini", "openrouter")
PRICE_FIELDS = (
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
)

Json = dict[str, Any]


def prices(entry: Json, suffix: str = "") -> list[float | None]:
    """In dollars a million tokens."""
    per_token = (entry.get(name + suffix) for name in PRICE_FIELDS)
    return [None if price is None else round(price * 1e6, 6) for price in per_token]


def row(entry: Json) -> list[Any]:
    """The fields of `evener_tui.providers.model_table.Row`, in order."""
    effort = "supports_output_config" if entry["litellm_provider"] == "anthropic" else "supports_reasoning"
    fields = [entry["max_input_tokens"], entry.get("max_output_tokens"), bool(entry.get(effort)), prices(entry)]
    for name in entry:
        if tier := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", name):
            return [*fields, int(tier[2]) * 1000, prices(entry, tier[1])]
    return fields


def rows(data: Json) -> dict[str, list[Any]]:
    """The models that can work as an agent, by PROVIDER/NAME."""
    found = {}
    for name, entry in data.items():
        vendor = entry.get("litellm_provider")
        chats = entry.get("mode") in ("chat", "responses") and entry.get("supports_function_calling")
        if vendor in VENDORS and chats and entry.get("max_input_tokens") and not re.search("^ft:|audio", name):
            found[f"{vendor}/{name.removeprefix(vendor + '/')}"] = row(entry)
    return dict(sorted(found.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wheel", type=Path, help="a wheel of litellm")
    parser.add_argument("--output", type=Path, default=TABLE)
    arguments = parser.parse_args()
    try:
        with zipfile.ZipFile(arguments.wheel) as wheel:
            models = rows(json.loads(wheel.read(DATA_IN_WHEEL)))
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        parser.error(f"{arguments.wheel} is not a wheel of litellm: {error}")
    version = arguments.wheel.name.split("-")[1]
    source = f"LiteLLM {version}, https://github.com/BerriAI/litellm, MIT License, Copyright (c) 2023 Berri AI"
    # One model a line, so that a refresh reads well as a diff.
    lines = ",\n".join(f"{json.dumps(name)}:{json.dumps(each, separators=(',', ':'))}" for name, each in models.items())
    arguments.output.write_text(
        f'{{"source":"{source}",\n"date":"{datetime.date.today()}",\n"models":{{\n{lines}\n}}}}\n'
    )
    print(f"{len(models)} models in {arguments.output}")


if __name__ == "__main__":
    main()
