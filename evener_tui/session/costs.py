"""What a session has spent, added up from its journal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from evener_tui.protocol import events as ev
from evener_tui.protocol.items import title_of
from evener_tui.protocol.messages import ModelInfo
from evener_tui.protocol.reports import CostReport, Spending

_Request = ev.UsageRecorded | ev.ModelReplied
_Requests = defaultdict[str, list[_Request]]


def cost_report(events: Iterable[ev.Event], model: ModelInfo) -> CostReport:
    by_model: _Requests = defaultdict(list)
    by_purpose: _Requests = defaultdict(list)
    turns: list[tuple[str, list[_Request]]] = []
    for event in events:
        if isinstance(event, ev.InputAdmitted) and not event.steering:
            turns.append((title_of(event.items), []))
        elif isinstance(event, _Request):
            by_model[event.model or "not recorded"].append(event)
            by_purpose[_purpose(event)].append(event)
            if turns:
                turns[-1][1].append(event)
    return CostReport(
        _added_up("total", [each for requests in by_model.values() for each in requests]),
        tuple(_added_up(*each) for each in by_model.items()),
        tuple(_added_up(*each) for each in by_purpose.items()),
        tuple(_added_up(*each) for each in turns if each[1]),
        model.prices_date,
        model.prices,
    )


def _purpose(event: _Request) -> str:
    if isinstance(event, ev.UsageRecorded) and event.call_id:
        return "delegates"
    return "compaction" if isinstance(event, ev.UsageRecorded) and event.purpose != "turn" else "conversation"


def _added_up(label: str, requests: Sequence[_Request]) -> Spending:
    known = [each.usage for each in requests if each.usage]
    unpriced = [each for each in requests if not each.usage or each.usage.cost_usd is None]
    priced = [usage for usage in known if usage.cost_usd is not None]
    return Spending(
        label,
        requests=len(requests),
        input_tokens=sum(each.input_tokens for each in known),
        cached_tokens=sum(each.cached_tokens for each in known),
        cache_write_tokens=sum(each.cache_write_tokens for each in known),
        output_tokens=sum(each.output_tokens for each in known),
        cost_usd=sum(each.cost_usd or 0.0 for each in priced),
        unpriced=len(unpriced),
        on_plan=sum(each.model.startswith("chatgpt/") for each in unpriced),
        estimated=sum(not each.cost_reported for each in priced),
    )
