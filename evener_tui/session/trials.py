"""How a session differs when it is one run of an evaluation. See `Trial`."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from evener_tui.config.options import Trial
from evener_tui.problem import Problem
from evener_tui.protocol.results import Result
from evener_tui.session.configuration import Toolbox
from evener_tui.tools.tool import Plan, Tool

_SKILL_TOOLS = ("use_skill", "skill")
_NOT_RUN = Result("This call was not run, so it has no result. Go on with the request.", brief="not run")


def fit_toolbox(tools: Toolbox, trial: Trial) -> Toolbox:
    if trial.kind == "plain":
        return Toolbox({}, {})
    if trial.kind != "trigger":
        return tools
    if "use_skill" not in tools.offered:
        raise Problem("No skill can trigger: `model_invoked`, `disabled_tools` or a deny rule takes `use_skill` away.")
    return Toolbox({name: _without_effect(tool) for name, tool in tools.offered.items()}, tools.unlisted)


def _without_effect(tool: Tool[Any, Any]) -> Tool[Any, Any]:
    """The model is offered it unchanged."""
    return tool if tool.name in _SKILL_TOOLS else replace(tool, prepare=lambda *_: Plan.answering(_NOT_RUN))
