"""What the user is told of servers."""

from __future__ import annotations

from collections.abc import Iterable

from evener_tui import fuzzy
from evener_tui.config.server_secrets import shown_target
from evener_tui.mcp.served import definition_of
from evener_tui.mcp.server import Server
from evener_tui.protocol.servers import Offering, ServerReport
from evener_tui.providers.tokens import estimate
from evener_tui.text import one_line

_RESOURCES_SHOWN = 50


def report_of(server: Server) -> ServerReport:
    listing, entry = server.listing, server.entry
    return ServerReport(
        server.name,
        str(entry.source),
        shown_target(entry),
        server.state,
        server.detail,
        tuple(
            Offering(each.name, one_line(each.description[:400], 200), estimate(definition_of(each)))
            for each in listing.tools
        ),
        tuple(Offering(each.name, each.description) for each in listing.prompts),
        len(listing.resources),
        tuple(server.errors),
        server.can_log_in,
    )


def matching_resources(servers: Iterable[Server], query: str) -> tuple[Offering, ...]:
    """For `SERVER:text`, those whose URI or title has the text. For the start of a server's name, all of its own."""
    name, colon, text = query.partition(":")
    chosen = [each for each in servers if (each.name == name if colon else each.name.startswith(name))]
    found = [
        Offering(f"{server.name}:{each.uri}", each.title) for server in chosen for each in server.listing.resources
    ]
    words = (f"{each.name.partition(':')[2]} {each.description}" for each in found)
    return tuple(found[at] for _, at in fuzzy.ranked(text, words)[:_RESOURCES_SHOWN])
