"""Added skills and changes to them, as rows of a list and as pages to read."""

from __future__ import annotations

from collections.abc import Iterator

from evener_tui.protocol.skill_store import AddedSkill, SkillOffer, SkillState
from evener_tui.text import counted, listed
from evener_tui.view.diffs import whole_diff, without_file_names
from evener_tui.view.parts import GAP, Part, Text
from evener_tui.view.styled import Line

STATE_ROLES: dict[SkillState, str] = {
    "unchanged": "good",
    "changed": "warning",
    "outdated": "warning",
    "missing": "error",
}


def origin_of(skill: AddedSkill) -> str:
    pin = f" at {skill.commit[:12]}" if skill.commit else ""
    return skill.source + (f"#{skill.ref}" if skill.ref else "") + pin + (f" in {skill.path}" if skill.path else "")


def state_of(skill: AddedSkill) -> str:
    """A sentence, or nothing if all is well."""
    return {
        "unchanged": "",
        "changed": f"Changed here: {listed(skill.changes) or 'it is a link, or holds a .git'}.",
        "outdated": "The lock has moved on; a sync brings it up to date.",
        "missing": "It is not here; a sync restores it.",
    }[skill.state]


def offer_heading(offer: SkillOffer) -> Line:
    scripts = counted(len(offer.scripts), "script") if offer.scripts else ""
    facts = "".join(f" · {each}" for each in (offer.size, scripts) if each)
    warnings = f" · {counted(len(offer.warnings), 'warning')}" if offer.warnings else ""
    return (offer.name, "bold"), (facts, "muted"), (warnings, "warning")


def offer_facts(offer: SkillOffer) -> Iterator[tuple[str, str]]:
    """Sentences, each with its role."""
    yield f"From {offer.origin}", "muted"
    if offer.description:
        yield offer.description, ""
    if offer.scripts:
        yield f"Scripts: {listed(offer.scripts, 100)}", ""
    yield from ((f"! {each}", "warning") for each in offer.warnings)


def offer_parts(offer: SkillOffer) -> list[Part]:
    parts: list[Part] = [Text(offer_heading(offer)), *(Text((fact,), (("  ", ""),)) for fact in offer_facts(offer))]
    for file in offer.diffs:
        parts += [GAP, Text(((f"{offer.name}/{file.path}", "bold"), (file.remark and f" · {file.remark}", "muted")))]
        parts += whole_diff(without_file_names(file.diff), ())
    return parts
