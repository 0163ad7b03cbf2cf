"""How long to wait before another attempt at a request, and when to give up."""

from __future__ import annotations

import random

from evener_tui.providers.provider import ProviderError
from evener_tui.providers.transport.failures import Failure
from evener_tui.providers.transport.streaming import PATIENCE


class Retries:
    """Those of one request. An outage may take all the delays. Other failures get a few, since each may be billed."""

    def __init__(self) -> None:
        self.left = 0  # after the one that `delay_after` granted, if it fails in the same way
        self._delays = list(PATIENCE.delays)
        self._few = PATIENCE.few_retries

    def delay_after(self, failure: Failure, attempt: int, *, is_outage: bool) -> float:
        """Raises the error that ends the request, if no attempt should follow."""
        if not (is_outage or failure.transient):
            raise ProviderError(str(failure)) from None
        allowed = len(self._delays) if is_outage else min(self._few, len(self._delays))
        if not allowed:
            raise ProviderError(f"{failure} Gave up after {attempt} attempts; try again later.") from None
        asked = failure.retry_after or 0
        if asked > PATIENCE.longest_retry_after:
            raise ProviderError(
                f"{failure} It asks for a wait of {asked / 60:,.0f} minutes; try again then, or choose another model."
            ) from None
        self.left = allowed - 1
        if not is_outage:
            self._few -= 1
        return max(asked, self._delays.pop(0) * random.uniform(0.75, 1))  # clients that failed together drift apart
