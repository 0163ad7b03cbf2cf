"""The methods that only scripts call. This file is imported when the first of them is."""

from __future__ import annotations

import asyncio

from evener_tui.appwire.server.handlers import Handlers
from evener_tui.appwire.server.hosted import Hosted
from evener_tui.problem import Unreadable
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.session.model import require_choice

SCRIPT_METHODS = Handlers[Hosted]()


@SCRIPT_METHODS.does(wire.MODEL_REQUIRE)
async def _require_model(hosted: Hosted, _: wire.OnThread) -> None:
    config = hosted.runtime.config
    await asyncio.to_thread(require_choice, config.environment.cwd, config.options, trusted=config.environment.trusted)


@SCRIPT_METHODS.does(wire.OUTPUT_SET)
async def _set_output(hosted: Hosted, params: wire.SetOutput) -> None:
    from evener_tui.features.output_schema.feature import OutputFeature, WantedOutput
    from evener_tui.system.json_schema import check_schema

    try:
        check_schema(params.schema)
    except Unreadable as error:
        raise wire.WireError(wire.INVALID_PARAMS, f"The output schema {error}.") from None
    if hosted.session.applied(params.input_id):  # a client that lost its link sends all of it again
        return
    runtime = hosted.runtime
    latest = next(reversed(runtime.state.inputs), runtime.store.slice(WantedOutput).input_id)
    runtime.commit(ev.OutputRequested(params.input_id or latest, params.schema))
    if OutputFeature not in map(type, runtime.features):
        await runtime.features.reload(runtime)
