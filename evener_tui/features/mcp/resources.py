"""A server's resources, for the model: two more tools under the server's name, so that its rules and hooks apply."""

from __future__ import annotations

from evener_tui.features.mcp.names import real_names
from evener_tui.features.mcp.values import ServedTool, ServerListing

_URI = {"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]}


def resource_tools(server: str, listing: ServerListing) -> list[ServedTool]:
    """A tool of the server's own keeps its name."""
    if not listing.resources:
        return []
    names = real_names(server, ("list_resources", "read_resource"))
    lists, reads = f"List the resources (documents and data) of {server}.", f"Read a resource of {server}."
    tools = [
        ServedTool(server, "list_resources", names["list_resources"], lists, {"type": "object"}, "list"),
        ServedTool(server, "read_resource", names["read_resource"], reads, _URI, "read"),
    ]
    taken = {each.name for each in listing.tools}
    return [each for each in tools if each.name not in taken]


def resource_list(listing: ServerListing) -> str:
    lines = [f"{each.uri} {each.title}" for each in listing.resources]
    if any("{" in each.uri for each in listing.resources):
        lines.append("[Fill in what is between braces before you read such a URI.]")
    return "\n".join(lines) or "It has no resources."
