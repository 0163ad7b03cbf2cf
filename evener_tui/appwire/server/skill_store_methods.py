"""Adding, updating, syncing and removing skills. A change installs the very copies that its review was made from."""

from __future__ import annotations

import asyncio

from evener_tui.appwire.server.handlers import Handlers
from evener_tui.appwire.server.store_operations import Operations, perform
from evener_tui.extensions.environment.loading import project_folder
from evener_tui.extensions.plugins.git import StoreGit
from evener_tui.extensions.plugins.transaction import StoreTransaction
from evener_tui.extensions.skill_store.planning import SkillPlan, make_plan
from evener_tui.extensions.skill_store.review import added_skills, review
from evener_tui.extensions.skill_store.writing import finish_change, finish_interrupted, store_folder, write_change
from evener_tui.protocol import methods as wire
from evener_tui.protocol.skill_store import AddedSkills, SkillsReview
from evener_tui.providers.tokens import estimate
from evener_tui.session.session import Conflict
from evener_tui.text import listed
from evener_tui.tools.files.diffs import unified_diff

_DONE = {
    "add": "Added {} to {}.",
    "update": "Updated {} in {}.",
    "sync": "Restored {} in {}.",
    "remove": "Removed {} from {}.",
    "unlock": "Took {} out of the lock. The files stay in {}.",
}


class SkillReviews:
    """One connection's latest review, with what was fetched for it."""

    def __init__(self, running: Operations) -> None:
        self.running = running
        self.plans: dict[str, SkillPlan] = {}  # by its operation

    def forget(self) -> None:
        while self.plans:
            self.plans.popitem()[1].copies.cleanup()


SKILL_STORE_METHODS = Handlers[SkillReviews]()


@SKILL_STORE_METHODS.answers(wire.SKILLS_ADDED)
async def _list(_: SkillReviews, params: wire.Target) -> AddedSkills:
    await asyncio.to_thread(finish_interrupted)
    return await asyncio.to_thread(added_skills, project_folder(params.cwd))


@SKILL_STORE_METHODS.answers(wire.SKILLS_REVIEW)
async def _review(reviews: SkillReviews, params: wire.ReviewSkills) -> SkillsReview:
    def planned(held: StoreTransaction, git: StoreGit) -> SkillsReview:
        finish_change(held)
        reviews.forget()
        cwd = project_folder(params.cwd)
        plan = reviews.plans[params.operation_id] = make_plan(held, git, params, cwd)
        return review(plan, cwd, estimate, lambda name, before, after: unified_diff(name, before, after).text)

    return await perform(reviews.running, params.operation_id, "skill", store_folder(), planned)


@SKILL_STORE_METHODS.answers(wire.SKILLS_CHANGE)
async def _change(reviews: SkillReviews, params: wire.ChangeSkills) -> wire.Lines:
    def change(held: StoreTransaction, _: StoreGit) -> wire.Lines:
        plan = reviews.plans.get(params.review_id)
        steps = [step for step in plan.steps if step.name in params.names] if plan else []
        if plan is None or len(steps) != len(set(params.names)):
            raise Conflict("That is not what this connection was last shown, so nothing was done. Look again.")
        finish_change(held)
        write_change(held, plan.shelf, steps, keep_files=plan.action == "unlock")
        reviews.forget()
        return wire.Lines((_DONE[plan.action].format(listed([step.name for step in steps]), plan.shelf.folder),))

    return await perform(reviews.running, params.operation_id, "skill", store_folder(), change)
