"""The methods that show what a session changed, and take it back. Each imports its parts when it is first called."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from evener_tui.appwire.server.handlers import Handlers
from evener_tui.appwire.server.hosted import Hosted
from evener_tui.protocol import methods as wire
from evener_tui.protocol.changes import Diffs, RewindOutcome, RewindPoints, RewindPreview

if TYPE_CHECKING:
    from evener_tui.features.rewind.rewinder import Rewinder

REWIND_METHODS = Handlers[Hosted]()


def _rewinder(hosted: Hosted) -> Rewinder:
    from evener_tui.features.rewind.rewinder import Rewinder

    return Rewinder(hosted.session)


@REWIND_METHODS.answers(wire.DIFF_READ)
async def _read_diff(hosted: Hosted, params: wire.ReadDiff) -> Diffs:
    return await _rewinder(hosted).diffs(whole_session=params.whole_session)


@REWIND_METHODS.answers(wire.REWIND_LIST)
async def _list_points(hosted: Hosted, _: wire.OnThread) -> RewindPoints:
    return await _rewinder(hosted).points()


@REWIND_METHODS.answers(wire.REWIND_PREVIEW)
async def _preview(hosted: Hosted, params: wire.PreviewRewind) -> RewindPreview:
    return await _rewinder(hosted).preview(params.choice)


@REWIND_METHODS.answers(wire.REWIND_START)
async def _rewind(hosted: Hosted, params: wire.StartRewind) -> RewindOutcome:
    # A client that goes away must not stop it halfway.
    return await asyncio.shield(_rewinder(hosted).rewind(params.client_mutation_id, params.choice, params.digest))
