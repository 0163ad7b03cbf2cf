"""Which tools a session has."""

from __future__ import annotations

from typing import Any

from evener_tui.config.options import Trial
from evener_tui.extensions.environment.loading import Environment
from evener_tui.extensions.environment.settings import Settings
from evener_tui.session.ask_user import ASK_USER
from evener_tui.session.configuration import Toolbox
from evener_tui.session.delegates.tool import delegate_tool
from evener_tui.session.instructions.skill_tools import COMPACT_CONTEXT, USE_SKILL, template_tool
from evener_tui.session.modes import PRESENT_PLAN
from evener_tui.session.todo import TODO_TOOL
from evener_tui.session.trials import fit_toolbox
from evener_tui.tools.builtin import BUILTIN
from evener_tui.tools.tool import Tool


def toolbox_of(environment: Environment, trial: Trial | None = None) -> Toolbox:
    return fit_toolbox(_usual(environment), trial) if trial else _usual(environment)


def _usual(environment: Environment) -> Toolbox:
    settings, catalog = environment.settings, environment.catalog
    tools: list[Tool[Any, Any]] = list(BUILTIN)
    if settings.model_invoked:
        tools.append(USE_SKILL)
    if settings.model_invoked and settings.template_tool:
        tools.append(template_tool(catalog))
    tools += [COMPACT_CONTEXT, PRESENT_PLAN, ASK_USER, TODO_TOOL, delegate_tool(catalog)]
    offered = {tool.name: tool for tool in tools if tool.name not in settings.disabled_tools}
    if "shell" not in offered:
        offered.pop("job", None)
    # Its empty-state line beside a full catalog would mislead the model.
    unlisted = {"skill": offered.pop("skill")} if "skill" in offered and not catalog.templates else {}
    return Toolbox(offered, unlisted, web_search=_may_search(settings))


def _may_search(settings: Settings) -> bool:
    """The provider searches without a pause, so a rule that asks can only be kept by not searching."""
    guarded = any(rule.action != "allow" and rule.is_about("web_search") for rule in settings.rules)
    return settings.web_search and not guarded and "web_search" not in settings.disabled_tools
