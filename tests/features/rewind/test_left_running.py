"""What goes on after its call is a writer that undo knows of."""

import pytest

from evener_tui.protocol import events as ev
from tests.support.agent import calls

pytestmark = pytest.mark.anyio

WRITER = "until [ -e ../go ]; do sleep 0.01; done; echo late > late.txt"


@pytest.mark.parametrize(
    "call", [calls("shell", command=WRITER, timeout_ms=50), calls("shell", command=f"setsid sh -c '{WRITER}' &")]
)
async def test_what_it_changes_later_is_never_sure(work, project, call):
    await work.turn(call)
    await work.turn(calls("shell", command="touch ../go; until [ -e late.txt ]; do sleep 0.01; done"))
    await work.agent.until(lambda: work.agent.of(ev.JobEnded))
    assert "late.txt" in await work.unsure(turns=2)
    await work.rewind(turns=2)
    assert (project / "late.txt").exists()
