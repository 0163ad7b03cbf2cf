"""What a receipt says. The word "whole" is used only where nothing was cut and nothing is in doubt."""

from __future__ import annotations

from evener_tui.protocol import events as ev
from evener_tui.text import short_number
from evener_tui.view.styled import Line
from evener_tui.view.transcript.entries import Receipt

_ROUTES = {
    "user_slash": "typed",
    "user_selection": "selected",
    "model_tool": "chosen by the model",
    "compaction_reload": "reloaded",
    "role_preload": "preloaded",
}
_KINDS = {"file": "attached", "inlined_file": "inlined", "standing_file": "this folder's instructions"}


def receipt(entry: Receipt) -> Line:
    outcome = entry.outcome
    if isinstance(outcome, ev.SkillOutcome):
        label, tokens, cut, how = outcome.name, outcome.tokens, "", _ROUTES[outcome.route]
        remarks = ("changed since it was loaded" if outcome.previous else "", outcome.unlike_lock)
        changed = tuple((f" · {remark}", "warning") for remark in remarks if remark)
        if outcome.skill and outcome.skill.source.machine:
            how += f" · from {outcome.skill.source.machine}"
    else:
        instruction, changed = outcome.instruction, ()
        label, tokens, cut = instruction.label, instruction.tokens, instruction.cut
        how = instruction.remark or _KINDS.get(instruction.kind, "")
    name, how = (label, "bold"), f" · {how}" if how else ""
    if outcome.status == "failed":
        after_all = " after all" if entry.corrected else ""
        said = f" was not delivered{after_all} ({outcome.error_code}). {outcome.message}"
        return ("✗ ", "error"), name, (said, "")
    if entry.is_owed:
        return ("· ", "muted"), name, (f" {'is on its way' if entry.in_turn else 'is not delivered yet'}{how}", "muted")
    facts = ((f" · ~{short_number(tokens)} tokens" if tokens else "") + how, "muted")
    if outcome.message:
        lacking = f" Also, {cut}." if cut else ""
        return ("! ", "bold warning"), name, (f" was sent, but may be cut. {outcome.message}{lacking}", ""), *changed
    if cut:
        return ("! ", "bold warning"), name, (f" delivered, but {cut}", ""), facts
    what = " delivered whole" if outcome.status == "delivered" else " already present, whole"
    return ("✓ ", "good"), name, (what, ""), facts, *changed
