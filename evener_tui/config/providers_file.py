"""Reading `providers.toml`."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from evener_tui.config.folders import config_folder
from evener_tui.config.presets import PRESETS, PREVIEW
from evener_tui.lazy_regex import lazy_regex
from evener_tui.problem import Problem
from evener_tui.system.files import read_toml
from evener_tui.text import one_line

NAME_RULE = f"letters, digits, `.`, `_` and `-`, and not `{PREVIEW}`"

# A bare `$NAME` only starts a word, so that a dollar sign inside a literal key stays.
_VARIABLE = lazy_regex(r"\$\{([A-Za-z_]\w*)\}|(?<!\S)\$([A-Za-z_]\w*)")
_SECRET_NAME = lazy_regex(r"auth|key|token|secret|cookie|password", re.IGNORECASE)
_Tokens = Annotated[int, msgspec.Meta(gt=0)]
_Price = Annotated[float, msgspec.Meta(ge=0, le=1e6)]  # dollars a million tokens


class ModelFacts(msgspec.Struct, frozen=True):
    """What the settings, or a server's list, say of a model."""

    context_window: _Tokens | None = None
    max_output_tokens: _Tokens | None = None
    input_price: _Price | None = None
    output_price: _Price | None = None
    cache_read_price: _Price | None = None
    cache_write_price: _Price | None = None
    takes_effort: bool | None = None


class ProviderTable(msgspec.Struct):
    base: str | None = None
    base_url: str | None = None
    api_key: str | None = None
    headers: dict[str, str] = {}
    models: dict[str, Any] = {}  # of ModelFacts, converted one by one so that an error can name the model
    api_key_command: Annotated[str, msgspec.Meta(pattern=r"\A[^\0]+\Z")] | None = None

    def credentials(self) -> list[str]:
        """The key and the headers that look like one, as written."""
        secret = [
            value for name, value in self.headers.items() if _SECRET_NAME.search(" ".join([name, *variables_in(value)]))
        ]
        return [self.api_key, *secret] if self.api_key else secret


class _File(msgspec.Struct):
    providers: dict[str, Any] = {}


_T = TypeVar("_T", bound=msgspec.Struct)


def providers_path() -> Path:
    return config_folder() / "providers.toml"


def read_providers() -> dict[str, ProviderTable]:
    tables = {}
    for name, raw in _convert(read_toml(providers_path()), _File, "").providers.items():
        key = f"providers.{name}"
        table = tables[name] = _convert(raw, ProviderTable, key)
        if not is_provider_name(name):
            raise mistake(key, f"needs another name: {NAME_RULE}")
        if (table.base or name) not in PRESETS:
            raise mistake(f"{key}.base", f"must be one of {', '.join(PRESETS)}")
        if table.api_key is not None and table.api_key_command:
            raise mistake(key, "has both api_key and api_key_command. Remove one")
        table.models = {
            model: _convert(limits, ModelFacts, f'{key}.models."{model}"') for model, limits in table.models.items()
        }
    return tables


def is_provider_name(name: str) -> bool:
    return name != PREVIEW and bool(re.fullmatch(r"[\w.-]+", name))


def mistake(key: str, what: str) -> Problem:
    return Problem(f"{providers_path()}: `{one_line(key, 200)}` {what}.")


def without_credentials(url: str) -> str:
    """`url` less the parts of its query that are named like a key."""
    address, _, query = url.partition("?")
    kept = "&".join(part for part in query.split("&") if not _SECRET_NAME.search(part.partition("=")[0]))
    return f"{address}?{kept}" if kept else address


def variables_in(value: str) -> list[str]:
    return [braced or bare for braced, bare in _VARIABLE.findall(value)]


def expand(value: str, key: str) -> str:
    """`value` with each `$NAME` and `${NAME}` taken from the environment."""
    for name in variables_in(value):
        if not os.environ.get(name, "").strip():
            raise mistake(key, f"refers to ${name}, which is not set. Export it and start again")
    return _VARIABLE.sub(lambda found: os.environ[found[1] or found[2]].strip(), value).strip()


def _convert(raw: object, kind: type[_T], key: str) -> _T:
    known = kind.__struct_fields__
    for name in raw if isinstance(raw, dict) else ():
        if name not in known:
            raise mistake(f"{key}.{name}".lstrip("."), f"is not a setting. Use one of {', '.join(known)}")
    try:
        return msgspec.convert(raw, kind)
    except msgspec.ValidationError as error:
        what, _, field = str(error).partition(" - at `$")
        what = what.replace(" | null", "").replace("`object`", "a table").replace("Expected", "expected")
        raise mistake((key + field.rstrip("`")).lstrip("."), f"has the wrong value: {what}") from None
