"""What a session has spent, as words and as a table."""

from __future__ import annotations

from evener_tui.protocol.logins import MANAGE_USAGE
from evener_tui.protocol.reports import CostReport, Spending
from evener_tui.text import counted, short_number
from evener_tui.view.parts import GAP, Clipped, Part, Text
from evener_tui.view.styled import padded
from evener_tui.view.transcript.phrases import dollars

_FIGURES = "{:>9} {:>6} {:>7} {:>7} {:>9}"
_FEWER_FIGURES = "{1:>6} {3:>6} {4:>8}"
_ROOM_FOR_ALL = 56  # columns


def cost_parts(report: CostReport, width: int) -> list[Part]:
    total = report.total
    if not total.requests:
        return [Text.of("Nothing has been sent to a model yet.")]
    pattern = _FIGURES if width >= _ROOM_FOR_ALL else _FEWER_FIGURES
    heads = pattern.format("requests", "input", "cached", "output", "cost")
    column = max(8, min(60, width - len(heads)))
    hits = f"{_hit_rate(total)} of the {short_number(total.input_tokens)} input tokens came from the cache."
    parts: list[Part] = [Text.of(hits), *(Text.of(each, "muted") for each in _caveats(report))]
    for title, rows in (("By model", report.by_model), ("By purpose", report.by_purpose), ("By turn", report.by_turn)):
        parts += [GAP, Clipped((*padded([(title, "heading")], column), (heads, "muted")))]
        for each in rows:
            tokens = (short_number(each.input_tokens), _hit_rate(each), short_number(each.output_tokens))
            figures = pattern.format(each.requests, *tokens, cost_of(each))
            parts.append(Clipped((*padded([(each.label, "")], column), (figures, ""))))
    return parts


def cost_of(spending: Spending) -> str:
    if spending.requests and spending.unpriced == spending.requests:
        return "plan" if spending.on_plan == spending.requests else "unknown"
    return dollars(spending.cost_usd) + ("+" if spending.unpriced > spending.on_plan else "")


def _hit_rate(spending: Spending) -> str:
    return f"{spending.cached_tokens / max(1, spending.input_tokens):.0%}"


def _caveats(report: CostReport) -> list[str]:
    total, said = report.total, []
    if total.estimated:
        prices = f"list prices of {report.prices_date}" if report.prices_date else "the prices that were set up"
        said.append(f"Costs are estimates, from {prices}.")
    elif total.unpriced < total.requests:
        said.append("Costs are as the provider reported them.")
    if total.on_plan:
        said.append(f"Your ChatGPT plan covered {counted(total.on_plan, 'request')}. {MANAGE_USAGE}")
    if unknown := total.unpriced - total.on_plan:
        advice = "set input_price and output_price in providers.toml"
        said.append(f"{counted(unknown, 'request')} had no known price: {advice}.")
    return said
