"""Which projects the user trusts, and what the user has confirmed may run."""

from __future__ import annotations

import os
from collections.abc import Sequence, Set
from pathlib import Path
from typing import NamedTuple

import msgspec

from evener_tui.config.folders import project_levels, state_folder
from evener_tui.config.worktrees import checkout_of
from evener_tui.system.files import StoredRecord, Unreadable, load_record, read_bytes
from evener_tui.system.record_lock import changing_record


class Adopted(NamedTuple):
    """Whose Claude Code set-up is loaded."""

    user: bool = False
    project: bool = False


class Trust(msgspec.Struct, frozen=True, omit_defaults=True):
    """The first release reads `plugins_digest` alone, and ignores the rest."""

    plugins_digest: str = ""  # of the project's `plugin_dirs` and all their shell spans together
    confirmed: tuple[str, ...] = ()  # the digest of each thing that was confirmed in a review
    adopted: bool = False  # its Claude Code set-up is loaded
    unreviewed: tuple[str, ...] = ()  # folders of settings that a sandboxed command created, until the next review


class _TrustFile(StoredRecord):
    projects: dict[str, Trust] = {}
    user: Trust = Trust()  # for what goes with the user to every project: their plugins and `~/.claude`


def _path() -> Path:
    return state_folder() / "trust.json"


def _root(cwd: Path) -> Path:
    return project_levels(checkout_of(cwd))[0].resolve()


def repository_of(cwd: Path) -> Path:
    """The project's root or, for a linked worktree, the root of the repository that lists it."""
    root = _root(cwd)
    entry = worktree_entry(root)
    return entry.parents[2] if entry and entry.parents[1].name == ".git" else root


def worktree_entry(root: Path) -> Path | None:
    """If the resolved `root` is a linked worktree, its own git folder: `worktrees/NAME` in the repository's.

    Any folder can claim a repository in its `.git` file, so the repository's own list must point back.
    """
    try:
        entry = _path_in(root / ".git", "gitdir: ")
        if entry.parent.name == "worktrees" and _path_in(entry / "gitdir") == root / ".git":
            return entry
    except (OSError, Unreadable, ValueError):
        pass
    return None


def _path_in(file: Path, prefix: str = "") -> Path:
    return Path(os.path.realpath(file.parent / os.fsdecode(read_bytes(file)).removeprefix(prefix).rstrip("\r\n")))


def trust_of(cwd: Path) -> Trust | None:
    """A worktree shares its repository's, until something is confirmed in the worktree itself."""
    projects = load_record(_path(), _TrustFile).projects
    return projects.get(str(_root(cwd))) or projects.get(str(repository_of(cwd)))


def set_trust(cwd: Path, trust: Trust | None) -> None:
    """`None` withdraws it from the repository and all its worktrees."""
    with changing_record(_path(), _TrustFile) as record:
        if trust is not None:
            record.projects[str(_root(cwd))] = trust
            return
        repository = repository_of(cwd)
        for key in list(record.projects):
            is_worktree = os.path.isfile(f"{key}/.git")
            if (repository_of(Path(key)) if is_worktree else Path(key)) == repository:
                del record.projects[key]


def replace_trust(cwd: Path, old: Trust, new: Trust) -> None:
    """Does nothing unless the project's own entry is still `old`, so it never undoes a revocation."""
    with changing_record(_path(), _TrustFile) as record:
        if record.projects.get(key := str(_root(cwd))) == old:
            record.projects[key] = new


def hold_for_review(cwd: Path, paths: Sequence[Path]) -> None:
    """The settings in these count as those of a project that is not trusted."""
    with changing_record(_path(), _TrustFile) as record:
        for key in {str(_root(cwd)), str(repository_of(cwd))}.intersection(record.projects):
            trust = record.projects[key]
            unreviewed = tuple(sorted({*trust.unreviewed, *map(str, paths)}))
            record.projects[key] = msgspec.structs.replace(trust, unreviewed=unreviewed)


def users_trust() -> Trust:
    return load_record(_path(), _TrustFile).user


def confirm_users(digests: Set[str]) -> None:
    """Adds to what is confirmed, since no one session sees all of the user's plugins."""
    if digests:
        with changing_record(_path(), _TrustFile) as record:
            record.user = msgspec.structs.replace(
                record.user, confirmed=tuple(sorted({*record.user.confirmed, *digests}))
            )


def change_users_trust(**changes: object) -> None:
    with changing_record(_path(), _TrustFile) as record:
        record.user = msgspec.structs.replace(record.user, **changes)


def adoption_in(cwd: Path) -> Adopted:
    trust = trust_of(cwd)
    return Adopted(users_trust().adopted, bool(trust and trust.adopted))
