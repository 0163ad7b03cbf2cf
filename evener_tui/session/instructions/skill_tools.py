"""The model's own routes to skills and to compaction: `use_skill`, `skill` and `compact_context`."""

from __future__ import annotations

import asyncio
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from evener_tui.extensions.catalog import Catalog
from evener_tui.extensions.skills.advertisement import NO_TEMPLATES, advertised, template_index
from evener_tui.extensions.skills.skill_file import SkillError
from evener_tui.protocol import events as ev
from evener_tui.protocol.catalog import SkillSource
from evener_tui.protocol.messages import UserMessage
from evener_tui.protocol.results import Result
from evener_tui.rules.effects import Invokes
from evener_tui.session.compaction import reload_selection
from evener_tui.session.instructions import activation, ledger
from evener_tui.session.instructions.command_effects import expanded
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.context import Delivery
from evener_tui.session.store.state import State
from evener_tui.session.turn.session_tool import Consequences, SessionCall, SessionResult, session_tool
from evener_tui.text import counted, near_misses
from evener_tui.tools.tool import Arguments, Tool, ToolError


class UseSkill(Arguments):
    skill_name: str


class TemplateSkill(Arguments):
    name: str
    args: str = ""


class CompactContext(Arguments):
    note_to_self: Annotated[str, Meta(description="Handed to you verbatim afterwards. Empty clears your note.")]
    compaction_instructions: Annotated[str | None, Meta(description="What the summary should stress.")] = None
    reload_skills: Annotated[
        list[str] | None,
        Meta(description="Exact names of loaded skills to reload whole, most important first."),
    ] = None


def template_tool(catalog: Catalog) -> Tool[TemplateSkill, SessionCall]:
    index = template_index(catalog.templates.values()).text if catalog.templates else NO_TEMPLATES
    description = f"Load a template skill when one fits the task. `args` fills in its placeholders.\n\n{index}"
    return session_tool(
        "skill", description, TemplateSkill, _template_skill, lambda given, call: _uses(given.name, call)
    )


def _uses(name: str, call: SessionCall) -> tuple[Invokes, ...]:
    """Rules see the catalog's name, however the model shortened it."""
    name = name.strip().removeprefix("/")
    found = call.runtime.config.environment.catalog.skills_called(name)
    return (Invokes("skill", found[0].info.name if len(found) == 1 else name),)


def _did_you_mean(name: str, names: list[str]) -> str:
    misses = near_misses(name, names)
    return f" Did you mean: {', '.join(misses)}?" if misses else ""


def _source(state: State, catalog: Catalog, name: str) -> SkillSource:
    """A skill that was loaded before is reopened where it was, whoever owns the name now."""
    loaded = state.loaded
    found = [] if name in loaded else catalog.skills_called(name)
    if record := loaded.get(found[0].info.name if len(found) == 1 else name):
        return record.skill.source
    if len(found) == 1:
        return activation.source_of(found[0])
    if not found and advertised(Catalog(catalog.skills_on_disk()).skills_called(name)):
        raise SkillError("source_missing", "It is on disk, but newer than this session's catalog: /reload adds it.")
    visible = [skill.info.name for skill in advertised(found or catalog.skills.values())]
    problem = "That name is ambiguous." if found else "There is no skill of that name."
    raise SkillError("source_missing", problem + _did_you_mean(name, visible))


async def _use_skill(runtime: Runtime, name: str) -> Result:
    invocation, limit = runtime.fresh_id("call"), runtime.config.environment.settings.output_limit
    name = name.strip().removeprefix("/")
    try:
        source = await asyncio.to_thread(_source, runtime.state, runtime.config.environment.catalog, name)
        name = source.name
        loaded = activation.prepare(runtime.state, source, "model_tool")
        offer = activation.offer(runtime.state, invocation, "model_tool", loaded)
        if limit and offer.carrier and len(loaded.document) > limit:
            size = counted(len(loaded.document), "character")
            raise SkillError("output_limit", f"It has {size}, over the `[skills] output_limit` of {limit:,}.")
        if not await runtime.config.budget.could_ever_fit([UserMessage(offer.text)]):
            raise SkillError("context_budget", f"It is too large. {runtime.config.budget.explain(permanent_only=True)}")
    except SkillError as error:
        offer = activation.refusal(invocation, name, "model_tool", error)
    failed = offer.outcome.status == "failed"
    return SessionResult(offer.text, failed, consequences=Consequences((offer.outcome,), offer.carrier))


async def _template_skill(arguments: TemplateSkill, call: SessionCall) -> Result:
    runtime = call.runtime
    environment, name = runtime.config.environment, arguments.name.strip().removeprefix("/")
    templates = environment.catalog.templates
    if name not in templates:
        if "use_skill" in runtime.config.tools.offered and (
            name in runtime.state.loaded or environment.catalog.skills_called(name)
        ):
            return await _use_skill(runtime, name)
        raise ToolError(f"Unknown skill `{name}`.{_did_you_mean(name, list(templates))}" if templates else NO_TEMPLATES)
    expansion = await expanded(templates[name], arguments.args, runtime.config)
    text, limit = expansion.text, environment.settings.template_limit
    instruction = replace(
        expansion.instructions[0], kind="template", lifetime="compaction", remark="chosen by the model"
    )
    events: list[ev.Event] = []
    if len(text) > limit:
        size = f"{limit:,} of {len(text):,} characters"
        advice = f"The model got {limit:,} of the {len(text):,} characters of /{name}. Raise `[skills] template_limit`."
        text, instruction = f"{text[:limit]}\n…(truncated; {size} shown)", replace(instruction, cut=f"only {size} went")
        events.append(ev.Notice("template_cut", advice))
    events.append(ledger.owed(Delivery(runtime.fresh_id("call"), instruction)))
    details = {"skill": name, "chars": len(text)}
    return SessionResult(
        text,
        brief=counted(len(text), "character"),
        details=details,
        verbatim=True,
        consequences=Consequences(tuple(events)),
    )


async def _compact_context(arguments: CompactContext, call: SessionCall) -> Result:
    runtime, state = call.runtime, call.runtime.state
    note = arguments.note_to_self if arguments.note_to_self.strip() else ""
    instructions = (arguments.compaction_instructions or "").strip()
    events = reload_selection.note_replaced(state, note)
    if not note and not instructions and arguments.reload_skills is None:
        return SessionResult("Your note is cleared.", brief="note cleared", consequences=Consequences(tuple(events)))
    if state.compaction_from("tool"):
        raise ToolError("A compaction is already pending. It is unchanged, and this request was rejected.")
    selection = reload_selection.selection_of(state, arguments.reload_skills)
    events += reload_selection.requested(
        ev.CompactionRequested(runtime.fresh_id("compaction"), "tool", selection, instructions)
    )
    text = "Accepted: the context is compacted before your next step."
    if selection.state == "invalid":
        text += f" {reload_selection.selection_problem(selection)} Your note is kept."
    return SessionResult(text, brief="requested", consequences=Consequences(tuple(events)))


USE_SKILL = session_tool(
    "use_skill",
    "Load a skill's complete instructions, by its name in the catalog.",
    UseSkill,
    lambda arguments, call: _use_skill(call.runtime, arguments.skill_name),
    lambda arguments, call: _uses(arguments.skill_name, call),
)
COMPACT_CONTEXT = session_tool(
    "compact_context",
    "Replace the conversation so far with a summary, to free context. Skills not reloaded are dropped.",
    CompactContext,
    _compact_context,
)
