"""What a session tells of its MCP servers."""

from __future__ import annotations

from evener_tui.protocol.reports import Report


class Offering(Report, frozen=True):
    """A tool, a prompt or a resource."""

    name: str
    description: str = ""  # its start
    tokens: int = 0  # of a tool's definition; an estimate


class ServerReport(Report, frozen=True):
    name: str
    source: str  # the file that has its entry
    target: str  # its command or address as written, without keys
    state: str  # starting, connected, failed, needs login, off, not set up or not confirmed
    detail: str = ""
    tools: tuple[Offering, ...] = ()
    prompts: tuple[Offering, ...] = ()
    resources: int = 0
    errors: tuple[str, ...] = ()  # the latest few, oldest first
    can_log_in: bool = False


class ServerList(Report, frozen=True):
    servers: tuple[ServerReport, ...] = ()
    tokens: int = 0  # what they add to each request; an estimate
    indexed: bool = False  # the model has an index and a search in place of the definitions


class ResourceList(Report, frozen=True):
    resources: tuple[Offering, ...] = ()  # each is named `SERVER:URI`; a template has `{holes}`


class LoginAddress(Report, frozen=True):
    url: str  # for the user's browser
