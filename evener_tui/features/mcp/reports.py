"""What the user is told of servers."""

from __future__ import annotations

from evener_tui import fuzzy
from evener_tui.extensions.mcp.secrets import shown_target
from evener_tui.features.mcp.served import definition_of
from evener_tui.features.mcp.server import Server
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


def matching_resources(server: Server, text: str) -> tuple[Offering, ...]:
    """By URI or title, best first."""
    found = server.listing.resources
    best = fuzzy.ranked(text, (f"{each.uri} {each.title}" for each in found))[:_RESOURCES_SHOWN]
    return tuple(Offering(f"{server.name}:{found[at].uri}", found[at].title) for _, at in best)
