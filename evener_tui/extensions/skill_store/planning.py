"""What `add`, `update`, `sync` and `remove` would do. Nothing here writes to a shelf."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from evener_tui.extensions.plugins.git import StoreGit
from evener_tui.extensions.plugins.transaction import StoreTransaction
from evener_tui.extensions.skill_store.fetching import (
    FetchedSkill,
    SkillFetcher,
    folder_name,
    typed_sources,
)
from evener_tui.extensions.skill_store.writing import (
    SkillStep,
    fingerprint,
    fingerprint_of,
    last_installed,
    require_inside,
)
from evener_tui.extensions.skills.lock import LockEntry, changed_files, files_in, read_lock
from evener_tui.extensions.skills.shelves import SkillShelf, shelves
from evener_tui.problem import Problem
from evener_tui.protocol.methods import ReviewSkills
from evener_tui.protocol.skill_store import SkillAction, SkillState
from evener_tui.text import did_you_mean, listed


@dataclass
class SkillPlan:
    action: SkillAction
    shelf: SkillShelf
    steps: list[SkillStep] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)  # a sentence for each
    refused: list[str] = field(default_factory=list)  # likewise
    # Holds what was fetched, for as long as the plan is kept.
    copies: tempfile.TemporaryDirectory[str] = field(
        default_factory=lambda: tempfile.TemporaryDirectory(prefix="evener-tui-")
    )


def state_of(folder: Path, entry: LockEntry | None) -> tuple[SkillState, str]:
    """And the folder's fingerprint."""
    if not (now := fingerprint(folder)):
        return "missing", now
    if entry and now == fingerprint_of(entry.files):
        return "unchanged", now
    return "outdated" if now == last_installed(folder) else "changed", now


def make_plan(held: StoreTransaction, git: StoreGit, wanted: ReviewSkills, cwd: Path) -> SkillPlan:
    shelf = _shelf(wanted, cwd)
    require_inside(shelf)
    entries, plan = read_lock(shelf.lock), SkillPlan(wanted.action, shelf)
    fetcher = SkillFetcher(held, git, shelf, Path(plan.copies.name))
    fetched: dict[str, FetchedSkill] = {}
    try:
        if wanted.action == "add":
            sources, named = typed_sources(wanted.source, cwd)
            fetched = {each.name: each for each in fetcher.fetch(sources, [*wanted.names, *named])}
        for name in fetched or _locked_names(wanted.names, entries, shelf):
            try:
                _plan_one(plan, fetcher, name, entries.get(name), fetched.get(name))
            except Problem as error:
                plan.refused.append(f"{name}: {error}")
        if wanted.names and plan.refused:
            raise Problem("\n".join(plan.refused))
    except BaseException:
        plan.copies.cleanup()
        raise
    return plan


def _shelf(wanted: ReviewSkills, cwd: Path) -> SkillShelf:
    """With no scope it is the project's, unless only the user's has something to act on."""
    project, user = shelves(cwd)
    if wanted.scope or wanted.action == "add":
        return user if wanted.scope == "user" else project
    names = set(map(folder_name, wanted.names))
    locks = ((shelf, read_lock(shelf.lock)) for shelf in (project, user))
    return next((shelf for shelf, entries in locks if entries and names <= entries.keys()), project)


def _locked_names(given: Sequence[str], entries: dict[str, LockEntry], shelf: SkillShelf) -> list[str]:
    names = sorted({name if name in entries else folder_name(name) for name in given} or entries)
    for name in names:
        if name not in entries:
            near = did_you_mean(name, entries, mark="")
            raise Problem(f"{name} is not in {shelf.lock}, so it is left alone.{near}")
    return names


def _plan_one(
    plan: SkillPlan, fetcher: SkillFetcher, name: str, old: LockEntry | None, new: FetchedSkill | None
) -> None:
    action, folder = plan.action, plan.shelf.folder / name
    state, was = state_of(folder, old)
    if action == "sync" and state == "unchanged":
        plan.unchanged.append(f"{name} is as the lock says.")
        return
    if old and action in ("sync", "update"):
        new = fetcher.fetch_again(name, old, pinned=action == "sync")
    if new and not new.entry:
        raise Problem(new.problem)
    if old and new and (found := new.entry):
        if action == "sync":
            new = _as_locked(new, found, old)
        elif _is_same(old, found) and (state == "unchanged" or (state == "changed" and action == "update")):
            pinned = old.ref and old.commit.startswith(old.ref.lower())
            plan.unchanged.append(f"{name} is pinned to a commit." if pinned else f"{name} is up to date.")
            return
    if state == "changed" and action != "unlock":
        raise Problem(_why_it_stays(plan.shelf, name, old))
    plan.steps.append(SkillStep(name, old, was, new))


def _as_locked(new: FetchedSkill, found: LockEntry, locked: LockEntry) -> FetchedSkill:
    if (found.digest, found.files) != (locked.digest, locked.files):
        changes = listed(changed_files(locked.files, found.files)) or "line ends or modes changed"
        raise Problem(f"Its source does not have the bytes that the lock records: {changes}.")
    return replace(new, entry=locked, warnings=())


def _is_same(old: LockEntry, new: LockEntry) -> bool:
    """A later commit that left the skill alone is no update, but a first commit is."""
    same_place = (old.source, old.path, old.ref) == (new.source, new.path, new.ref)
    return same_place and old.digest == new.digest and bool(old.commit) == bool(new.commit)


def _why_it_stays(shelf: SkillShelf, name: str, old: LockEntry | None) -> str:
    if old is None:
        return f"{shelf.folder / name} exists, and is not in the lock, so it is left alone. Move it away first."
    changes = listed(changed_files(old.files, files_in(shelf.folder / name))) or "it is a link, or holds a .git"
    own = shelf.command(f"remove {name} --keep-files")
    return f"It was changed here ({changes}), so it is left alone. Undo that, delete its folder, or keep it: {own}."
