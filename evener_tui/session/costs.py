"""What a session has spent, added up from its journal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from evener_tui.protocol import events as ev
from evener_tui.protocol.messages import ModelInfo, Usage
from evener_tui.protocol.reports import CostReport, Spending
from evener_tui.session.store.store import title_of

_Usages = defaultdict[str, list[Usage | None]]


def cost_report(events: Iterable[ev.Event], model: ModelInfo) -> CostReport:
    by_model: _Usages = defaultdict(list)
    by_purpose: _Usages = defaultdict(list)
    turns: list[tuple[str, list[Usage | None]]] = []
    for event in events:
        if isinstance(event, ev.InputAdmitted) and not event.steering:
            turns.append((title_of(event.items), []))
        elif isinstance(event, ev.UsageRecorded | ev.ModelReplied):
            by_model[event.model or "not recorded"].append(event.usage)
            by_purpose[_purpose(event)].append(event.usage)
            for _, usages in turns[-1:]:
                usages.append(event.usage)
    return CostReport(
        _added_up("total", [usage for usages in by_model.values() for usage in usages]),
        tuple(_added_up(*each) for each in by_model.items()),
        tuple(_added_up(*each) for each in by_purpose.items()),
        tuple(_added_up(*each) for each in turns if each[1]),
        model.prices_date,
        model.prices,
    )


def _purpose(event: ev.UsageRecorded | ev.ModelReplied) -> str:
    if isinstance(event, ev.UsageRecorded) and event.call_id:
        return "delegates"
    return "compaction" if isinstance(event, ev.UsageRecorded) and event.purpose != "turn" else "conversation"


def _added_up(label: str, usages: Sequence[Usage | None]) -> Spending:
    known = [usage for usage in usages if usage]
    priced = [usage for usage in known if usage.cost_usd is not None]
    return Spending(
        label,
        requests=len(usages),
        input_tokens=sum(each.input_tokens for each in known),
        cached_tokens=sum(each.cached_tokens for each in known),
        cache_write_tokens=sum(each.cache_write_tokens for each in known),
        output_tokens=sum(each.output_tokens for each in known),
        cost_usd=sum(each.cost_usd or 0.0 for each in priced),
        unpriced=len(usages) - len(priced),
        estimated=sum(not each.cost_reported for each in priced),
    )
