"""The skills that the user has turned off, for the model or altogether. Their files stay as they are."""

from __future__ import annotations

from pathlib import Path

from msgspec.structs import replace

from evener_tui.config.folders import state_folder
from evener_tui.extensions.roots import BUNDLED
from evener_tui.extensions.skills.discovery import Skill
from evener_tui.extensions.skills.skill_file import LoadedSkill, SkillError, load_skill
from evener_tui.problem import Problem
from evener_tui.protocol.catalog import SkillSource, Switch
from evener_tui.system.files import StoredRecord, load_record
from evener_tui.system.record_lock import changing_record

TURNED_OFF = "It is turned off. /skills turns it on again."


class _SkillSwitches(StoredRecord):
    skills: dict[str, Switch] = {}  # by `lasting_name`


def _path() -> Path:
    return state_folder() / "skill-switches.json"


def lasting_name(source: SkillSource) -> str:
    """The same after an upgrade, and different for two projects' skills of one name."""
    return source.name if source.plugin_root or source.path.startswith(f"{BUNDLED}/") else source.path


def set_switch(source: SkillSource, switch: Switch) -> None:
    with changing_record(_path(), _SkillSwitches) as record:
        record.skills.pop(lasting_name(source), None)
        if switch != "on":
            record.skills[lasting_name(source)] = switch


def switched(skills: dict[str, Skill]) -> dict[str, Skill]:
    """One that is off keeps its name, so that it never exposes a lower skill."""
    switches = load_record(_path(), _SkillSwitches).skills
    return {name: _switched(skill, switches.get(lasting_name(skill.source), "on")) for name, skill in skills.items()}


def _switched(skill: Skill, switch: Switch) -> Skill:
    if switch == "off":
        return replace(skill, info=replace(skill.info, available=False), problem=TURNED_OFF, switch=switch)
    if switch == "user_only":
        return replace(skill, info=replace(skill.info, disable_model_invocation=True), switch=switch)
    return skill


def load_switched(source: SkillSource) -> LoadedSkill:
    """The switch is read now, like the file, so it holds at once in every session."""
    try:
        switch = load_record(_path(), _SkillSwitches).skills.get(lasting_name(source), "on")
    except Problem as error:
        raise SkillError("policy_denied", str(error)) from None
    if switch == "off":
        raise SkillError("policy_denied", TURNED_OFF)
    loaded = load_skill(source)
    if switch == "user_only":
        return replace(loaded, version=replace(loaded.version, disable_model_invocation=True))
    return loaded
