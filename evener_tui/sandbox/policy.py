"""What the sandbox allows, as one table that both bubblewrap and the file tools obey."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Hashable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from evener_tui.config import folders
from evener_tui.config.trust import worktree_entry
from evener_tui.problem import Problem
from evener_tui.rules.path_rules import PathRules
from evener_tui.rules.rule_lists import PROTECTED_NAMES
from evener_tui.sandbox.git_settings import git_settings
from evener_tui.sandbox.provisions import Provisions
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.credentials import credential_places
from evener_tui.system.git import git_folders
from evener_tui.system.paths import real, real_names

Access = Literal["none", "read", "write"]
Denied = tuple[tuple[Access, frozenset[Path]], ...]  # what is left of access to these paths, the widest first

ROOT = Path("/")
TMP = Path("/tmp")
MASK_LIMIT = 1000  # paths; each is a mount

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt"),
    *("/nix/store", "/run/current-system", "/etc/resolv.conf"),  # the last is often a link into /run
)
# /run holds the users' runtime folders and the sockets of Docker, D-Bus and screen.
_MASKED = ("/proc", "/dev", "/run", "/etc/shadow", "/etc/gshadow", "/etc/ssl/private")

# `commondir` and the last two say where other hooks and configuration are, or hold them.
_GIT_SETTINGS = ("config", "config.worktree", "commondir", "modules", "worktrees")
# What a linked worktree shares with its repository and must write to commit.
_GIT_HISTORY = ("objects", "refs", "logs", "reftable", "rr-cache", "lfs")


class Policy(Struct):
    """The deepest rule above a resolved path decides."""

    rules: dict[Path, Access]
    roots: list[Path] = []  # what is readable, spelled as it was given
    protected: list[Path] = []  # what no command may change, spelled likewise
    followed: list[Path] = []  # other paths, spelled likewise, that have a rule where they lead
    reserved: list[Path] = []  # protected folders, ours or git's, that no command may create
    needed: dict[Path, Literal["file", "folder"]] = {}  # made empty, so as to be mounted

    def rule_for(self, path: Path) -> Path:
        return next(level for level in (path, *path.parents) if level in self.rules)

    def access(self, path: Path) -> Access:
        return self.rules[self.rule_for(path)]


def standing_roots(workspace: Workspace) -> list[Path]:
    """What can be read without asking, beside the project."""
    project = real(workspace.project)
    # One in the project is readable as it is, and a clone could make it a link to anywhere.
    skills = [root for root in workspace.skill_roots if str(project) not in real_names(root.parents)]
    always = [folders.user_skills_folder(), folders.plugin_store(), *workspace.readable_roots, *workspace.open_folders]
    return always if workspace.sandbox == "restricted" else [*always, *skills]


def policy_of(workspace: Workspace) -> Policy:
    """For the file tools. `auto` adds only its /tmp for them, since what they do can be asked about."""
    if workspace.sandbox != "off":
        return command_policy(workspace.outside_auto(), Provisions())
    policy = Policy({ROOT: "write"})
    if workspace.is_auto:
        shown = (real(workspace.project), real(Path.home()), *workspace.open_folders)
        places = (TMP, workspace.temp, *map(_top_in_tmp, shown))
        policy.rules.update(dict.fromkeys(filter(None, places), "write"))
    return policy


def policy_inputs(workspace: Workspace, provisions: Provisions) -> Hashable:
    """All that `command_policy` depends on, beside the paths that the policy itself names."""
    git = git_settings(workspace)
    lists = (
        provisions.readable,
        provisions.writable,
        provisions.stand_ins.items(),
        git.files,
        git.hook_folders,
        git.users,
        workspace.open_folders,
    )
    return (
        *(workspace.cwd, workspace.project, workspace.temp, workspace.sandbox, workspace.is_auto, workspace.writes_git),
        *(workspace.readable_roots, workspace.skill_roots, workspace.guard_files, workspace.uncovered),
        *map(tuple, (*lists, os.environb.items())),
        worktree_entry(real(workspace.project)),
        _listening_sockets(workspace) if workspace.is_auto else None,
    )


def command_policy(workspace: Workspace, provisions: Provisions) -> Policy:
    """For a workspace that is confined. `auto` narrows a sandbox that the user chose, or else `workspace-write`."""
    restricted = workspace.sandbox == "restricted"
    project = real(workspace.project)
    ours = [folders.config_folder(), folders.state_folder(), folders.cache_folder()]

    policy = Policy({ROOT: "none" if restricted else "read"})
    policy.rules[project] = "read" if workspace.sandbox == "read-only" else "write"
    policy.followed += (*ours, *map(Path, _masked()))
    policy.rules.update((real(path), "none") for path in policy.followed)
    policy.followed += (workspace.cwd, Path.home())

    roots = [*map(Path, _SYSTEM), *standing_roots(workspace), *provisions.readable]
    if not restricted:
        roots += _hide_home(policy, workspace) if workspace.is_auto else [Path.home()]
    # A command could turn a root inside the project into a link to anywhere.
    policy.roots = [root for root in roots if not any(real(up) == project for up in root.parents)]
    policy.roots += [workspace.project, *(root for root in standing_roots(workspace) if root.parent in ours)]
    for root in map(real, policy.roots):
        if policy.access(root) == "none":
            policy.rules.setdefault(root, "read")
    policy.rules.update(dict.fromkeys(provisions.stand_ins, "read"))
    policy.rules.update(dict.fromkeys(provisions.writable, "write"))

    if policy.access(project) == "write" and not workspace.is_auto:  # no scan covers them, so neither does undo
        _open_added_folders(policy, workspace)
    entry = worktree_entry(project)
    if entry and not entry.is_relative_to(workspace.temp):  # a command could have made one there
        _open_repository(policy, workspace, entry)
    if policy.access(project) == "write":
        _protect(policy, workspace, ours)
    if workspace.is_auto:
        _keep_within_undo(policy, workspace)
        policy.followed += (sockets := [*map(Path, _listening_sockets(workspace))])
        shown = [path for path in map(real, sockets) if policy.access(path) != "none" and path.is_socket()]
        policy.rules.update(dict.fromkeys(shown, "none"))
    # The way to a project under /tmp is closed, or a command could swap it for a link.
    for top in [top for path in policy.rules if (top := _top_in_tmp(path)) and os.path.exists(path)]:
        policy.rules.setdefault(top, "none")
    policy.rules[workspace.temp] = "write"
    return policy


def _open_added_folders(policy: Policy, workspace: Workspace) -> None:
    for folder in workspace.open_folders:
        if policy.rules.get(folder) == "none":  # such as /run
            continue
        policy.rules[folder] = "write"
        policy.followed += (protected := [folder / name for name in PROTECTED_NAMES])
        policy.rules.update({path: "read" for path in map(real, protected) if policy.access(path) == "write"})


def _top_in_tmp(path: Path) -> Path | None:
    return Path(*path.parts[:3]) if path.parts[:2] == TMP.parts and path != TMP else None


def _hide_home(policy: Policy, workspace: Workspace) -> list[Path]:
    """Returns what it must still show."""
    home = real(Path.home())
    if home == ROOT or any(home.is_relative_to(real(root)) for root in workspace.readable_roots):
        return [Path.home()]
    policy.rules[home] = "none"
    return git_settings(workspace).users


def _keep_within_undo(policy: Policy, workspace: Workspace) -> None:
    """Closes all that undo could not restore. That includes the repository, unless the command is for changing it."""
    project = real(workspace.project)
    closed = {project} if workspace.uncovered is None else set(workspace.uncovered)
    if not workspace.writes_git:
        closed.add(project / ".git")
        if entry := worktree_entry(project):
            closed.add(entry.parents[1])
    policy.followed += closed
    for path in closed:
        if policy.access(path) == "write" and not os.path.islink(path):
            policy.rules[path] = "read"
    for path, access in policy.rules.items():
        is_history = workspace.writes_git and path.is_relative_to(project / ".git")
        if access == "write" and not is_history and not closed.isdisjoint(path.parents):
            policy.rules[path] = "read"
    if not workspace.writes_git:
        policy.needed = {}


def _listening_sockets(workspace: Workspace) -> frozenset[str]:
    """A read-only mount does not keep a command from connecting to one. Most are where nothing is shown anyway."""
    lines: list[str] = []
    with suppress(OSError):
        lines = os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines()
    names = {fields[7] for line in lines if len(fields := line.split(maxsplit=7)) == 8 and fields[7][0] == "/"}
    roots = (*workspace.readable_roots, *workspace.added_folders)
    shown = tuple(map(str, (workspace.project, real(workspace.project), Path.home(), *roots)))
    return frozenset(name for name in names if name.startswith(shown) or not name.startswith(("/run/", "/tmp/")))


def denied_paths(workspace: Workspace) -> Denied:
    """What deny rules close to reading is hidden, and what they close to writing is read-only.

    This searches the disk, so it is done only for a command. The file tools are held to the rules themselves.
    """
    found = []
    for kind, access in tuple[tuple[str, Access], ...]((("write", "read"), ("read", "none"))):
        denying = (rule for rule in workspace.rules if rule.action == "deny" and rule.kind == kind)
        paths = frozenset(map(real, PathRules(denying, workspace.cwd, workspace.project).existing()))
        if len(paths) > MASK_LIMIT:
            raise Problem(
                f"Deny rules match {len(paths):,} paths, and the sandbox can close {MASK_LIMIT:,}. "
                "Deny their folders instead."
            )
        found.append((access, paths))
    return tuple(found)


def close_denied_paths(policy: Policy, denied: Denied) -> None:
    for access, paths in denied:
        inside = [path for path in policy.rules if not paths.isdisjoint(path.parents)]
        for path in (*paths, *inside):
            if policy.access(path) != "none":
                policy.rules[path] = access


def _masked() -> Iterator[Path | str]:
    yield from (TMP, tempfile.gettempdir(), *_MASKED)
    yield from credential_places()
    for name in ("XDG_RUNTIME_DIR", "SSH_AUTH_SOCK", "GNUPGHOME", "TMUX"):
        if os.path.isabs(path := os.environ.get(name, "").split(",")[0]):
            yield path
    if os.path.isabs(path := os.environ.get("TMUX_TMPDIR", "")):
        yield f"{path}/tmux-{os.getuid()}"


def _open_repository(policy: Policy, workspace: Workspace, entry: Path) -> None:
    """Lets a linked worktree use its repository: read it, and write the shared history and its own `entry`."""
    project, shared = real(workspace.project), entry.parents[1]
    if policy.access(shared) == "none":
        policy.rules.setdefault(shared, "read")
    if policy.access(project) == "write" and policy.access(shared) == "read":
        history = (shared / name for name in _GIT_HISTORY)
        policy.rules.update((path, "write") for path in (entry, *history) if real(path) == path)
        policy.needed = {entry / "config.worktree": "file", shared / "logs": "folder"}
        policy.protected += [entry / name for name in ("gitdir", *_GIT_SETTINGS)]
        # git deletes no ref, not even CHERRY_PICK_HEAD, without making packed-refs.lock. A link cannot be protected.
        checkouts_own = [shared / name for name in ("HEAD", "index", "info", "hooks", *_GIT_SETTINGS)]
        if workspace.writes_git and not any(map(os.path.islink, checkouts_own)):
            policy.rules[shared] = "write"
            policy.protected += checkouts_own
            policy.needed[shared / "hooks"] = "folder"


def _protect(policy: Policy, workspace: Workspace, ours: list[Path]) -> None:
    """Keeps commands from changing what would later run, or loosen the rules, outside the sandbox."""
    project = real(workspace.project)
    git = project / ".git"
    settings = git_settings(workspace)
    policy.reserved = [*ours, git / "hooks"] if os.path.isdir(git) else ours
    policy.protected += [
        *([git] if os.path.isfile(git) else []),
        *(git / name for name in ("hooks", *_GIT_SETTINGS)),
        *settings.files,
        *settings.hook_folders,
        *_in_each_level(workspace, [".evener"]),
        *ours,
    ]
    # The others may be links, which a command can replace. But nothing new in them runs before a review.
    names = [name for name in PROTECTED_NAMES if name != ".git"]
    policy.followed += (others := [*_in_each_level(workspace, names), *workspace.guard_files])
    for path in map(real, (*policy.protected, *others)):
        if policy.access(path) == "write":
            policy.rules[path] = "read"


def _in_each_level(workspace: Workspace, names: list[str]) -> list[Path]:
    """From the project's root down to the working directory."""
    project, cwd = real(workspace.project), real(workspace.cwd)
    levels = {project, *(level for level in (cwd, *cwd.parents) if level.is_relative_to(project))}
    return [level / name for level in sorted(levels) for name in names]


def missing_protected_paths(workspace: Workspace) -> list[Path]:
    """Only what exists can be mounted over, so a command can create these."""
    project, settings = real(workspace.project), git_settings(workspace)
    places = [
        *_in_each_level(workspace, [name for name in PROTECTED_NAMES if name != ".git"]),
        *(git_folders(project)[1] / name for name in ("commondir", "config.worktree")),
        *(
            path
            for path in (*settings.files, *settings.hook_folders, *workspace.guard_files)
            if project in path.parents
        ),
    ]
    return [path for path in dict.fromkeys(places) if not os.path.lexists(path)]
