"""Which model a delegate gets. A key that merely lies in the environment never sends a task to another vendor."""

from __future__ import annotations

from evener_tui.config.providers_file import read_providers
from evener_tui.extensions.roles import Role
from evener_tui.providers.registry import sibling_model
from evener_tui.session.configuration import Configuration
from evener_tui.tools.tool import ToolError

_FAMILIES = ("haiku", "sonnet", "opus")


def model_of_role(role: Role, config: Configuration) -> str | None:
    """None stands for the parent's: the role says `inherit`, or names a family that the provider lacks."""
    return role.model if "/" in role.model else _sibling(role.model.lower(), config)


def chosen_model(name: str, config: Configuration) -> str:
    """For the tool's `model`: one that the user's own files name, or one of the provider's families."""
    own = config.model.info.id
    named = [own, *filter(None, [config.environment.settings.model])]
    named += (f"{provider}/{model}" for provider, table in read_providers().items() for model in table.models)
    choices = {"inherit": own} | {each.partition("/")[2]: each for each in reversed(named)}
    choices |= {family: found for family in _FAMILIES if (found := _sibling(family, config))}
    if name in named:
        return name
    if name in choices:
        return choices[name]
    offered = ", ".join(dict.fromkeys([*named, *(family for family in _FAMILIES if family in choices)]))
    raise ToolError(f"The user has not set up `{name}` in providers.toml. Leave `model` out, or use one of: {offered}.")


def _sibling(family: str, config: Configuration) -> str | None:
    return sibling_model(config.model.info.id, config.model.base_url, family, config.environment.settings.gateway)
