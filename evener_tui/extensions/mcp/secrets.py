"""The keys that a server's entry holds or names."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from itertools import pairwise

from evener_tui.config.keys import configured_keys
from evener_tui.config.secrets import add_secrets
from evener_tui.extensions.mcp.entries import Definition, ServerEntry
from evener_tui.lazy_regex import lazy_regex
from evener_tui.system.secret_patterns import Secret, secrets_in_variable
from evener_tui.system.secrets import Secrets

_BEARER = lazy_regex(r"Bearer +([\w.~+/=-]+)")


def add_secrets_of(definition: Definition) -> None:
    """From now on they are hidden wherever they appear."""
    add_secrets(_secrets_of(definition))


def hide_secrets_of(definition: Definition, text: str) -> str:
    """Hides those and the keys, but no others: see `hide_keys`."""
    return Secrets([*configured_keys(), *_secrets_of(definition)]).hide(text)


def _secrets_of(definition: Definition) -> list[Secret]:
    return [secret for name, value in _named_values(definition) for secret in secrets_in_variable(name, value)]


def _named_values(definition: Definition) -> Iterator[tuple[str, str]]:
    args = definition.args
    yield from definition.env.items()
    yield from definition.headers.items()
    for name, value in (*pairwise(args), *(each.partition("=")[::2] for each in args)):
        if name.startswith("-") or name.isupper():
            yield name.lstrip("-"), value
    yield from (each.partition(":")[::2] for each in args if re.match(r"[\w-]+: ?\S", each))  # a header, for a proxy
    for text in (definition.url, *args, *definition.env.values(), *definition.headers.values()):
        yield "address", text
        yield from (("token", token) for token in _BEARER.findall(text))
    yield "client_secret", definition.oauth.client_secret


def shown_target(entry: ServerEntry) -> str:
    """Its command or address as written, without secrets."""
    written = entry.definition
    return hide_secrets_of(written, shlex.join([written.command, *written.args]) if written.command else written.url)
