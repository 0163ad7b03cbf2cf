"""Taking the malformed entries out of a server's lists, since the SDK refuses a whole list for one of them."""

from __future__ import annotations

from typing import Any

from mcp_types.methods import parse_server_result
from pydantic import ValidationError

from evener_tui.config.secrets import hide
from evener_tui.text import one_line

LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}


def screened(method: str, version: str, page: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """One page of a list, and for each entry that it no longer has, the name and the fault."""
    key = LISTS[method]
    if not _fault(method, version, page) or _fault(method, version, page | {key: []}):
        return page, []
    if not isinstance(page.get(key), list):
        return page, []
    kept, left_out = [], []
    for entry in page[key]:
        if fault := _fault(method, version, page | {key: [entry]}):
            name = entry.get("name") if isinstance(entry, dict) else None
            left_out.append(one_line(hide(f"{name or 'one with no name'} ({fault})"), 200))
        else:
            kept.append(entry)
    return page | {key: kept}, left_out


def _fault(method: str, version: str, page: dict[str, Any]) -> str:
    try:
        parse_server_result(method, version, page)
    except ValidationError as error:
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc'][2:]))}: {first['msg']}"
    return ""
