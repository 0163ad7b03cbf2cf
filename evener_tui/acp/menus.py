"""What an editor offers the user: slash commands, modes, models and efforts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import get_args

from evener_tui.acp.rpc import Json
from evener_tui.config.options import Effort
from evener_tui.protocol.catalog import Inventory
from evener_tui.protocol.reports import Status
from evener_tui.text import one_line

OWN_COMMANDS = {  # a skill or command of the same name takes its place
    "compact": ("Summarise the conversation, to make room.", "instructions"),
    "reload": ("Discover skills, commands and settings again.", ""),
    "continue": ("Go on with a turn that failed or was cut short.", ""),
    "withdraw": ("Take back a message that the model's server refuses.", ""),
}
_MODES = {
    "ask": "Asks before each edit and command.",
    "accept-edits": "Edits in the project unasked, and asks before commands.",
    "plan": "Only reads, until you accept a plan.",
    "auto": "Edits and sandboxed commands run unasked.",
    "allow-all": "Never asks.",
}


def selectable(inventory: Inventory) -> dict[str, tuple[str, str]]:
    """By name, the description and the hint of its arguments. A command hides a skill, as when it is typed."""
    skills = {each.name: (each.description, "") for each in inventory.skills if each.available and each.user_invocable}
    return skills | {each.name: (each.description, each.argument_hint) for each in inventory.commands}


def slash_commands(inventory: Inventory) -> list[Json]:
    return [
        {"name": name, "description": one_line(description, 300), "input": {"hint": hint} if hint else None}
        for name, (description, hint) in (OWN_COMMANDS | selectable(inventory)).items()
    ]


def modes(status: Status) -> Json:
    names = dict.fromkeys((*status.modes, status.permissions))
    available = [{"id": name, "name": name, "description": _MODES[name]} for name in names]
    return {"currentModeId": status.permissions, "availableModes": available}


def config_options(status: Status, models: Sequence[str]) -> list[Json]:
    options = [
        _select("mode", "mode", status.permissions, status.modes),
        _select("model", "model", status.model, models),
    ]
    if status.takes_effort:
        options.append(_select("effort", "thought_level", status.effort or "default", ("default", *get_args(Effort))))
    return options


def _select(name: str, category: str, current: str, values: Iterable[str]) -> Json:
    return {
        "id": name,
        "name": name.capitalize(),
        "category": category,
        "type": "select",
        "currentValue": current,
        "options": [
            {"value": each, "name": each, "description": _MODES.get(each)} for each in dict.fromkeys((*values, current))
        ],
    }


def standing(status: Status, inventory: Inventory, models: Sequence[str]) -> dict[str, Json]:
    """By kind, the updates that replace the last of their kind."""
    cost = None if status.cost_usd is None else {"amount": status.cost_usd, "currency": "USD"}
    todos = [{"content": each.text, "status": each.status, "priority": "medium"} for each in status.todos]
    return {
        "available_commands_update": {"availableCommands": slash_commands(inventory)},
        "current_mode_update": {"currentModeId": status.permissions},
        "config_option_update": {"configOptions": config_options(status, models)},
        "plan": {"entries": todos},
        "usage_update": {"used": status.tokens, "size": status.window, "cost": cost},
    }
