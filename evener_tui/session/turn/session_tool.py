"""What is different about a tool that acts on the session itself, such as `use_skill` or `delegate`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial

from evener_tui.protocol import events as ev
from evener_tui.protocol.messages import Value
from evener_tui.protocol.results import Result
from evener_tui.rules.effects import Invokes
from evener_tui.session.runtime import Runtime
from evener_tui.tools.tool import A, Call, Plan, Tool


class SessionCall(Call, frozen=True):
    runtime: Runtime


class Consequences(Value, frozen=True):
    events: tuple[ev.Event, ...] = ()
    carrier: ev.Carrier | None = None
    trace: tuple[str, ...] = ()


class SessionResult(Result, frozen=True):
    """The result and its consequences are saved in one transaction."""

    consequences: Consequences = Consequences()


def session_tool(
    name: str,
    description: str,
    arguments: type[A],
    run: Callable[[A, SessionCall], Awaitable[Result]],
    uses: Callable[[A, SessionCall], tuple[Invokes, ...]] = lambda *_: (),
) -> Tool[A, SessionCall]:
    """Its calls have no effect outside the journal, so one that a crash cut short is simply run again."""
    return Tool(name, description, arguments, lambda given, call: Plan(uses(given, call), partial(run, given, call)))
