"""The hosts that a `WebFetch(domain:...)` rule is about."""

from __future__ import annotations

import re

from msgspec import Struct

from evener_tui.rules.language.command_patterns import fits


class HostPattern(Struct, frozen=True):
    labels: tuple[str, ...]  # the name, split at its dots
    port: int | None  # None for any

    def covers(self, host: str, port: int) -> bool:
        """Only a leading `*` spans dots, so `docs.*` does not cover `docs.evil.example`."""
        labels = host.split(".")
        if self.labels[0] == "*":
            labels = labels[-len(self.labels) :]
        return (
            self.port in (None, port)
            and len(labels) == len(self.labels)
            and all(fits(wanted.split("*"), label) for wanted, label in zip(self.labels, labels, strict=True))
        )


def parse_host_pattern(text: str, *, restricts: bool) -> HostPattern:
    """An address in place of a host restricts all of its host, and allows nothing."""
    if restricts:
        text = re.sub(r"^\w+://", "", text).partition("/")[0]
    with_port = re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,5})", text)
    name, port = (with_port[1], int(with_port[2])) if with_port else (text, None)
    labels = name.lower().strip("[]").rstrip(".").split(".")
    return HostPattern(
        tuple(each if each.isascii() else f"xn--{each.encode('punycode').decode()}" for each in labels), port
    )
