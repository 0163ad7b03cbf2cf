"""The keys that a server's entry holds or names."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from itertools import pairwise
from urllib.parse import parse_qsl

from evener_tui.config.keys import KEY_MASK, KeyMask, is_placeholder
from evener_tui.config.servers.entries import Definition, ServerEntry

_SECRET_NAME = re.compile(
    r"(key|token|secret|passw(or)?d|credentials?|cookie|authorization|(^|[_-])(pat|auth|pass))$", re.I
)
_INSIDE_A_VALUE = re.compile(r"://[^/@\s:]*:([^/@\s]+)@|Bearer +([\w.~+/=-]+)")


class SecretMask:
    """Hides what `KeyMask` does, and what looks like a key in a server's entry."""

    def __init__(self, entry: ServerEntry, filled: Definition) -> None:
        named = [os.environ.get(name, "") for name in entry.definition.variables if _SECRET_NAME.search(name)]
        found = {each.strip() for each in (*named, *_secrets_in(filled))}
        self._secrets = sorted((each for each in found if _can_be_a_key(each)), key=len, reverse=True)
        self._without_keys = KeyMask()

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, KEY_MASK)
        return self._without_keys(text)


def _can_be_a_key(value: str) -> bool:
    return not (is_placeholder(value) or value.startswith(("/", "~", "${", "http://", "https://")))


def _secrets_in(definition: Definition) -> Iterator[str]:
    args = definition.args
    flags = [*pairwise(args), *(each.partition("=")[::2] for each in args)]
    pairs = [*definition.env.items(), *definition.headers.items(), *parse_qsl(definition.url.partition("?")[2])]
    pairs += [(name, value) for name, value in flags if name.startswith("-") or name.isupper()]
    pairs += [each.partition(":")[::2] for each in args if re.match(r"[\w-]+: ?\S", each)]  # a header, for a proxy
    yield from (value.split()[-1] for name, value in pairs if value.strip() and _SECRET_NAME.search(name))
    everything = " ".join([definition.url, *args, *definition.env.values(), *definition.headers.values()])
    yield from (found[1] or found[2] for found in _INSIDE_A_VALUE.finditer(everything))
    yield definition.oauth.client_secret


def shown_target(entry: ServerEntry) -> str:
    """Its command or address as written, without keys."""
    written = entry.definition
    return SecretMask(entry, written)(shlex.join([written.command, *written.args]) if written.command else written.url)
