"""How an MCP server is shown: in a list, and in full."""

from __future__ import annotations

from evener_tui.protocol.servers import Offering, ServerList, ServerReport
from evener_tui.text import counted, short_number
from evener_tui.view.parts import INDENT, Clipped, Part, Text, labelled, verbatim
from evener_tui.view.styled import Line

_ROLES = {"connected": "good", "failed": "removed", "needs login": "warning", "not confirmed": "warning"}
_LABELS = 9  # columns


def _contents(report: ServerReport) -> list[str]:
    sizes = {"tool": len(report.tools), "prompt": len(report.prompts), "resource": report.resources}
    found = [counted(size, noun) for noun, size in sizes.items() if size]
    tokens = [f"~{short_number(sum(each.tokens for each in report.tools))} tokens"] if report.tools else []
    return [*found[:1], *tokens, *found[1:]]


def summary(report: ServerReport) -> str:
    return " · ".join([report.state, *_contents(report)])


def server_row(report: ServerReport, column: int) -> Line:
    rest = "".join(f" · {each}" for each in _contents(report))
    return (f"{report.name:{column}}  ", "bold"), (report.state, _ROLES.get(report.state, "muted")), (rest, "muted")


def cost_remark(listed: ServerList) -> str:
    if not listed.tokens:
        return "No server's tools are in the prompt."
    how = "an index, which the model searches" if listed.indexed else "their tools' definitions"
    return f"Each request has ~{short_number(listed.tokens)} tokens of them: {how}."


def server_parts(report: ServerReport) -> list[Part]:
    parts = labelled([("State", summary(report)), ("Server", report.target), ("From", report.source)], _LABELS)
    if report.detail and not any(report.detail in each for each in report.errors):
        parts += verbatim(report.detail)
    errors = [part for each in reversed(report.errors) for part in verbatim(each, INDENT)]
    tools = [_offering(each, each.name.removeprefix(f"mcp__{report.name}__")) for each in report.tools]
    prompts = [_offering(each, f"/{each.name}") for each in report.prompts]
    resources = [Text(((f"Type @{report.name}: to attach one.", ""),), INDENT)] if report.resources else []
    for heading, section in (
        ("Last errors", errors),
        (f"Tools, named mcp__{report.name}__…, with their tokens", tools),
        ("Prompts", prompts),
        ("Resources", resources),
    ):
        parts += [Text(()), Text.of(heading, "bold"), *section] if section else []
    return parts


def _offering(offering: Offering, name: str) -> Part:
    tokens = f"{short_number(offering.tokens):>5}  " if offering.tokens else ""
    return Clipped((*INDENT, (tokens, "muted"), (name, ""), (f"  {offering.description}", "muted")))
