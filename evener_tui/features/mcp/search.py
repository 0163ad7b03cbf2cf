"""Finding tools among many, and the bounded index that tells the model what there is to find."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, takewhile

from evener_tui.features.mcp.names import PREFIX
from evener_tui.features.mcp.values import ServedTool
from evener_tui.text import counted, one_line

INDEX_LIMIT = 4000  # bytes
_NAME_WEIGHT = 3
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_A-Za-z]+")


def _words(text: str) -> list[str]:
    """Without their commonest endings, so that `issues` finds `list_issue` and `creating` finds `create`."""
    return [re.sub(r"(?<=...)(ing|ed|es|e|s)$", "", word.lower()) for word in _WORD.findall(text)]


class ToolSearch:
    """BM25 over each tool's name, description and parameters."""

    def __init__(self, tools: Sequence[ServedTool]) -> None:
        self._tools = tools
        self._counts = [Counter(_words(_text_of(tool))) for tool in tools]
        self._holders = Counter(word for counts in self._counts for word in counts)
        self._usual_size = sum(counts.total() for counts in self._counts) / max(1, len(tools))

    def best(self, query: str) -> list[ServedTool]:
        """Every tool that matches, best first. A query that is only names gives exactly those tools."""
        names = set(re.findall(r"[\w-]+", query.removeprefix("select:")))
        named = [tool for tool in self._tools if names & {tool.name, _short_name(tool)}]
        if named and names <= {name for tool in named for name in (tool.name, _short_name(tool))}:
            return named
        words = set(_words(query))
        scores = [(self._score(words, counts), tool) for counts, tool in zip(self._counts, self._tools, strict=True)]
        return [tool for score, tool in sorted(scores, key=lambda pair: -pair[0]) if score]

    def _score(self, words: set[str], counts: Counter[str]) -> float:
        damping = 0.3 + 0.9 * counts.total() / self._usual_size
        return sum(
            math.log(1 + len(self._tools) / self._holders[word]) * counts[word] / (counts[word] + damping)
            for word in words & counts.keys()
        )


def _short_name(tool: ServedTool) -> str:
    return tool.name.removeprefix(f"{PREFIX}{tool.server}__")


def _text_of(tool: ServedTool) -> str:
    parameters = tool.schema.get("properties")
    names = [tool.server, *[_short_name(tool)] * _NAME_WEIGHT, *(parameters if isinstance(parameters, dict) else ())]
    return " ".join([*names, tool.description[:2000]])


def index_of(tools: Sequence[ServedTool], instructions: Mapping[str, str]) -> str:
    """A line for each server, with as many of its tools' names as its share of `INDEX_LIMIT` has room for."""
    by_server: dict[str, list[str]] = {}
    for tool in tools:
        by_server.setdefault(tool.server, []).append(_short_name(tool))
    lines, room = {}, INDEX_LIMIT
    for at, (server, names) in enumerate(sorted(by_server.items(), key=lambda pair: len(pair[1]))):
        share = room // (len(by_server) - at)  # what a small server leaves goes to the larger ones
        about = one_line(instructions.get(server, ""), min(120, share // 12)) if share > 400 else ""
        head = f"- {server}, {counted(len(names), 'tool')}{about and f' ({about})'}: "
        sizes = accumulate((len(name) + 2 for name in names), initial=len(head.encode()) + 4)
        shown = names[: max(0, len(list(takewhile(share.__ge__, sizes))) - 1)]
        line = head + ", ".join([*shown, "…"] if len(shown) < len(names) else shown)
        if len(line.encode()) < room:
            lines[server], room = line, room - len(line.encode()) - 1
    more = [f"- and {counted(len(by_server) - len(lines), 'more server')}"] if len(lines) < len(by_server) else []
    return "\n".join([*(lines[server] for server in by_server if server in lines), *more])
