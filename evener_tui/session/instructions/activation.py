"""One skill's way to the model: who may ask for it, how it is offered, and when that counts."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.extensions.skills.discovery import Skill
from evener_tui.extensions.skills.skill_file import LoadedSkill, SkillError
from evener_tui.extensions.skills.switches import load_switched
from evener_tui.protocol import events as ev
from evener_tui.protocol.catalog import SkillSource, SkillVersion
from evener_tui.providers.tokens import estimate
from evener_tui.session.store.state import USER_ROUTES, State

_USER_LEAD = "[The user invoked this skill for the request that it accompanies.]\n"
_USER_ONLY = "It has `disable-model-invocation: true`, or is turned off for the model, so the user must select it."
_LEADS: dict[ev.Route, str] = {
    "user_slash": _USER_LEAD,
    "user_selection": _USER_LEAD,
    "compaction_reload": "[Reloaded. It applies as it did before; this is not a new request.]\n",
}


class OfferedSkill(Struct, frozen=True):
    """A skill put in the model's way. Only a request that a server answers makes it an activation."""

    outcome: ev.SkillOutcome
    text: str
    carrier: ev.Carrier | None  # none if the body is already there, or could not be had

    def events(self, input_id: str | None = None) -> list[ev.Event]:
        return [
            ev.ContextAdded("skill" if self.carrier else "notice", self.text, self.carrier, input_id),
            self.outcome,
        ]


def invocation_of(cause: str, name: str) -> str:
    """`cause` is the id of the input or the compaction that asks for the skill."""
    return f"{cause}/{name}"


def source_of(skill: Skill) -> SkillSource:
    if skill.switch == "off":
        raise SkillError("policy_denied", skill.problem)
    if not skill.info.available:
        raise SkillError("invalid_metadata", f"{skill.problem} Then /reload.")
    return skill.source


def model_may_load(state: State, skill: SkillVersion) -> bool:
    record = state.loaded.get(skill.source.name)
    return not skill.disable_model_invocation or bool(record and record.authorizes(skill))


def prepare(state: State, source: SkillSource, route: ev.Route) -> LoadedSkill:
    """Reads the source now, and holds it to the controls that it has now."""
    loaded = load_switched(source)
    if route in USER_ROUTES:
        if not loaded.version.user_invocable:
            raise SkillError("policy_denied", "It has `user-invocable: false`, so only the model can load it.")
    elif not model_may_load(state, loaded.version):
        raise SkillError("policy_denied", _USER_ONLY)
    return loaded


def offer(state: State, invocation: str, route: ev.Route, loaded: LoadedSkill) -> OfferedSkill:
    skill, name = loaded.version, loaded.version.source.name
    owed = next((each for each in state.owed_skills if each.invocation == invocation), None)
    record = state.loaded.get(name)
    earlier = owed.skill if owed and owed.skill != skill else record.skill if record else None
    previous = earlier if earlier != skill else None
    change = _change_notice(previous, skill) if previous else ""
    outcome = ev.SkillOutcome(
        invocation,
        name,
        route,
        "pending",
        None,
        skill=skill,
        previous=previous,
        tokens=estimate(loaded.document),
    )
    if state.holds(skill):
        text = f"[The skill `{name}` is already present above, complete and current. Follow it.]"
        return OfferedSkill(replace(outcome, status="already_present", provisional=True), change + text, None)
    lead = (
        f"[Delivered again for {invocation}: compaction removed the earlier copy.]\n" if owed else _LEADS.get(route, "")
    )
    return OfferedSkill(outcome, lead + change + loaded.document, ev.Carrier(invocation, skill))


def refusal(invocation: str, name: str, route: ev.Route, error: SkillError) -> OfferedSkill:
    outcome = ev.SkillOutcome(invocation, name, route, "failed", error.code, str(error))
    return OfferedSkill(outcome, f"[The skill `{name}` was not delivered ({error.code}). {error}]", None)


def repair(state: State, owed: ev.SkillOutcome) -> OfferedSkill | None:
    """What an obligation needs so that the next request meets it; nothing if it will as things are."""
    assert owed.skill
    source = owed.skill.source
    newer = _undelivered(state, owed.name)
    if state.holds(owed.skill) or (newer and newer.source == source):
        return None
    try:
        return reopen(state, owed.invocation, owed.route, source)
    except SkillError as error:
        return refusal(owed.invocation, owed.name, owed.route, error)


def _undelivered(state: State, name: str) -> SkillVersion | None:
    """The body of this name that is on its way to the model now."""
    carrier = state.context.present.get(name)
    return carrier.skill if carrier and carrier.invocation in state.obligations else None


def reopen(state: State, invocation: str, route: ev.Route, source: SkillSource) -> OfferedSkill:
    """Offers a recorded source again, but never in place of another that has just been asked for."""
    newer = _undelivered(state, source.name)
    if newer and newer.source != source:
        raise SkillError("source_changed", f"A later invocation replaced it with {newer.source.path}.")
    return offer(state, invocation, route, prepare(state, source, route))


def receipt(state: State, owed: ev.SkillOutcome) -> Iterator[ev.Event]:
    """Closes an obligation, given that a server has just answered the repaired context."""
    assert owed.skill
    carrier = state.context.present.get(owed.name)
    if owed.route == "role_preload" or (carrier and carrier.invocation == owed.invocation):
        yield ev.SkillActivated(owed.invocation, owed.name, owed.route, owed.skill)
        yield replace(owed, status="delivered", provisional=False)
    else:
        skill = carrier.skill if carrier and not state.holds(owed.skill) else owed.skill
        yield replace(owed, status="already_present", provisional=False, skill=skill)


def _change_notice(before: SkillVersion, now: SkillVersion) -> str:
    def described(skill: SkillVersion) -> str:
        flags = f"disable-model-invocation {skill.disable_model_invocation}, user-invocable {skill.user_invocable}"
        return f"sha256 {skill.file_digest[:12]}, {flags.lower()}"

    what = "changed on disk" if before.source.path == now.source.path else "comes from another source"
    return (
        f"[The skill `{now.source.name}` {what} since it was loaded: was {described(before)}; now {described(now)}.]\n"
    )
