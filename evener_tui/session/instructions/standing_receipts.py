"""A receipt for each version of a carried AGENTS.md. It is in the system prompt, so it is never owed."""

from __future__ import annotations

from collections.abc import Iterator

from evener_tui.extensions.environment.loading import Environment
from evener_tui.protocol import events as ev
from evener_tui.session.store.slices import Slice
from evener_tui.session.store.store import Store


class StandingReceipts(Slice):
    is_conversation = True

    def __init__(self) -> None:
        self.digests: dict[str, str] = {}  # by source: of the version that last had one

    def fold(self, event: ev.Event) -> None:
        if isinstance(event, ev.InstructionOutcome) and event.instruction.lifetime == "permanent":
            self.digests[event.instruction.source] = event.instruction.digest


def standing_receipts(store: Store, environment: Environment, doubt: str) -> Iterator[ev.Event]:
    """Given that a server has just answered a request with the prompt of `environment`."""
    carried = {str(each.folder / "AGENTS.md") for each in environment.catalog.carried}
    for file, _ in () if store.header.parent else environment.instructions:
        if file.source in carried and store.slice(StandingReceipts).digests.get(file.source) != file.digest:
            yield ev.InstructionOutcome(f"standing-{len(store.events)}/{file.source}", file, "delivered", None, doubt)
