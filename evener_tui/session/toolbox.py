"""Which tools a session has."""

from __future__ import annotations

from typing import Any

from evener_tui.session.delegates.tool import DEPTH_LIMIT, delegate_tool
from evener_tui.session.instructions.skill_tools import compact_context_tool, template_tool, use_skill_tool
from evener_tui.session.runtime import Runtime, Tools
from evener_tui.tools.builtin import BUILTIN
from evener_tui.tools.tool import Tool

# A role's `tools` limits what a delegate can do to the project; these act only on its own context.
_ALWAYS_IN_A_ROLE = ("use_skill", "compact_context")


def toolbox(runtime: Runtime) -> tuple[Tools, Tools]:
    """The tools that the model is offered, and those that only answer if it calls them anyway."""
    settings, role, parent = runtime.environment.settings, runtime.state.role, runtime.parent
    tools: list[Tool[Any]] = list(BUILTIN)
    if settings.model_invoked:
        tools.append(use_skill_tool(runtime))
    if settings.model_invoked and settings.template_tool:
        tools.append(template_tool(runtime))
    tools.append(compact_context_tool(runtime))
    if runtime.depth < DEPTH_LIMIT:
        tools.append(delegate_tool(runtime))
    offered = {
        tool.name: tool
        for tool in tools
        if tool.name not in settings.disabled_tools
        and (parent is None or tool.name in parent.tools)
        and (role is None or role.tools is None or tool.name in (*role.tools, *_ALWAYS_IN_A_ROLE))
    }
    # Its empty-state line beside a full catalog would mislead the model.
    if "skill" in offered and not runtime.environment.catalog.templates:
        return offered, {"skill": offered.pop("skill")}
    return offered, {}
