"""Which of a reply's calls run together. Their results are always recorded in the order asked."""

from __future__ import annotations

import asyncio
from itertools import takewhile

from evener_tui.protocol.call_subject import as_called
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.state import OpenCall
from evener_tui.session.turn.pipeline import Pipeline

AT_ONCE = 8  # for the session, and for each delegate


async def run_calls(runtime: Runtime) -> None:
    """Runs the first open call and, if it only reads or delegates, all such calls that directly follow it."""

    def is_side_by_side(each: OpenCall) -> bool:
        tool = runtime.config.tools.find(each.call.name)
        return bool(tool and tool.side_by_side)

    waiting = list(runtime.state.open_calls.values())
    batch = list(takewhile(is_side_by_side, waiting)) or waiting[:1]
    runtime.doing(f"running {as_called(batch[0].call).name}" if len(batch) == 1 else f"running {len(batch)} calls")
    pipelines, slots = [Pipeline(runtime, each) for each in batch], asyncio.Semaphore(AT_ONCE)

    async def run(pipeline: Pipeline) -> None:
        async with slots:
            await pipeline.run()

    tasks = [asyncio.create_task(run(each)) for each in pipelines]
    try:
        for pipeline, task in zip(pipelines, tasks, strict=True):
            await task
            pipeline.record()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        runtime.ended_early = {
            each.call.id: pipeline.ending()
            for each, pipeline in zip(batch, pipelines, strict=True)
            if pipeline.result and each.call.id in runtime.state.open_calls
        }
