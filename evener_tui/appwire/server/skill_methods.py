"""What an author does to the skills of a session's catalog. A change shows in the catalog after `thread/reload`."""

from __future__ import annotations

import asyncio

from evener_tui.appwire.server.handlers import Handlers
from evener_tui.appwire.server.hosted import Hosted
from evener_tui.extensions.catalog import Catalog
from evener_tui.extensions.environment.loading import Environment
from evener_tui.extensions.skills import editing
from evener_tui.extensions.skills.switches import lasting_name, set_switch
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.authoring import SkillSurvey, SkillText
from evener_tui.protocol.checks import ChecksDraft
from evener_tui.session.store.skill_uses import skill_uses

SKILL_METHODS = Handlers[Hosted]()


def _catalog(hosted: Hosted) -> Catalog:
    return hosted.runtime.config.environment.catalog


@SKILL_METHODS.answers(wire.SKILL_SURVEY)
async def _survey(hosted: Hosted, _: wire.OnThread) -> SkillSurvey:
    return await asyncio.to_thread(_surveyed, hosted.runtime.config.environment)


def _surveyed(environment: Environment) -> SkillSurvey:
    from evener_tui.extensions.lint.survey import Survey
    from evener_tui.features.checks.history import check_histories

    catalog, survey, uses = environment.catalog, Survey(cwd=environment.cwd), skill_uses()
    survey.add_catalog(Catalog(catalog.skills))
    names = {name: lasting_name(skill.source) for name, skill in catalog.skills.items()}
    used = {name: uses[key] for name, key in names.items() if key in uses}
    return SkillSurvey(tuple(survey.diagnostics()), used, check_histories(environment))


@SKILL_METHODS.answers(wire.CHECKS_DRAFT)
async def _draft_checks(hosted: Hosted, params: wire.Named) -> ChecksDraft:
    from evener_tui.features.checks.drafting import draft

    return await draft(hosted.runtime, params.name)


@SKILL_METHODS.does(wire.CHECKS_SAVE)
async def _save_checks(hosted: Hosted, params: wire.SaveChecks) -> None:
    from evener_tui.features.checks.drafting import save

    await asyncio.to_thread(save, hosted.runtime.config.environment, params.name, params.text)


@SKILL_METHODS.does(wire.SKILL_SWITCH)
async def _switch(hosted: Hosted, params: wire.SwitchSkill) -> None:
    if (skill := _catalog(hosted).skills.get(params.name)) is None:
        raise Problem(f"There is no skill called {params.name}.")
    await asyncio.to_thread(set_switch, skill.source, params.switch)
    if params.switch == "off" and params.name in hosted.runtime.state.pinned:
        hosted.session.pin(params.name, False)  # or every compaction would report that it cannot be reloaded


@SKILL_METHODS.answers(wire.SKILL_CREATE)
async def _create(hosted: Hosted, params: wire.CreateSkill) -> SkillText:
    where = (_catalog(hosted), hosted.runtime.config.environment.cwd, params.scope)
    return SkillText(str(await asyncio.to_thread(editing.create_skill, *where, params.name, params.description)))


@SKILL_METHODS.answers(wire.SKILL_OPEN)
async def _open(hosted: Hosted, params: wire.OpenSkill) -> SkillText:
    return await asyncio.to_thread(editing.open_skill, _catalog(hosted), params.name, with_text=params.with_text)


@SKILL_METHODS.does(wire.SKILL_SAVE)
async def _save(hosted: Hosted, params: wire.SaveSkill) -> None:
    await asyncio.to_thread(editing.save_skill, _catalog(hosted), params.name, params.text, params.digest)
