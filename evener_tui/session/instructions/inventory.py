"""Where each loaded skill stands, judged from its source now and from what is retained."""

from __future__ import annotations

from evener_tui.extensions.skills.skill_file import SkillError
from evener_tui.extensions.skills.switches import load_switched
from evener_tui.protocol.events import Availability
from evener_tui.protocol.reports import SkillReport
from evener_tui.providers.tokens import estimate
from evener_tui.session.compaction.cut import Cut
from evener_tui.session.instructions.activation import model_may_load
from evener_tui.session.store.state import State


def loaded_skills(state: State, cut: Cut | None = None) -> list[SkillReport]:
    """Preloads, then ordinary activations. A name that is both is listed twice."""
    permanent = [
        SkillReport(name, skill.description, "permanent", "permanent") for name, skill in state.preloads.items()
    ]
    return permanent + [_report(state, name, cut) for name in state.loaded]


def _report(state: State, name: str, cut: Cut | None) -> SkillReport:
    recorded = state.loaded[name].skill
    availability: Availability
    try:
        loaded = load_switched(recorded.source)
    except SkillError as error:
        current, tokens, availability, detail = recorded, 0, "unavailable", f"{error.code}: {error}"
    else:
        current, tokens, detail = loaded.version, estimate(loaded.document), ""
        if state.holds(current):
            availability = "already_present"
        elif model_may_load(state, current):
            availability = "reloadable"
        elif current.user_invocable:
            availability = "requires_user_activation"
        else:
            availability, detail = "unavailable", "policy_denied: its controls now block every route."
    return SkillReport(
        name,
        current.description,
        "present" if state.holds(recorded) else "dropped",
        availability,
        tokens,
        changed=current.file_digest != recorded.file_digest,
        pinned=name in state.pinned,
        stays=bool(cut and cut.keeps(name)) and availability == "already_present",
        detail=detail,
    )
