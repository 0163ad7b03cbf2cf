"""What the user is told of the searches that a provider makes for the model."""

from __future__ import annotations

from collections.abc import Iterable

from evener_tui.protocol.messages import Searched
from evener_tui.providers.adapters.history import Json
from evener_tui.text import listed, one_line

MOST_SEARCHES = 8  # for one answer


def searched(queries: Iterable[str], found: Iterable[Json] = (), error: str = "") -> Searched:
    asked = ", ".join(f'"{one_line(query, 400)}"' for query in queries)
    head = f"Searched the web for {asked}" if asked else "Searched the web"
    if error:
        return Searched(f"{head}, which failed: {one_line(error, 100)}.")
    sources = _addresses(found)
    hosts = list(dict.fromkeys(each.rpartition("://")[2].partition("/")[0] for each in sources))
    return Searched(f"{head} · {listed(hosts, 3)}" if hosts else head, sources)


def opened(url: str) -> Searched:
    return Searched(f"Opened {one_line(url, 2000)}")


def cited(citations: Iterable[Json]) -> list[Searched]:
    return [Searched(f"Source: {address}") for address in _addresses(citations)]


def _addresses(sources: Iterable[Json]) -> tuple[str, ...]:
    return tuple(one_line(url, 2000) for url in dict.fromkeys(source.get("url") for source in sources) if url)
