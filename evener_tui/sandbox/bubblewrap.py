"""The policy as a bubblewrap command line."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from evener_tui.problem import Problem
from evener_tui.sandbox.kept_mounts import kept_mounts
from evener_tui.sandbox.policy import (
    ROOT,
    TMP,
    Denied,
    Policy,
    close_denied_paths,
    command_policy,
    denied_paths,
    policy_inputs,
)
from evener_tui.sandbox.programs import environment, find_program
from evener_tui.sandbox.provisions import Provisions, provisions_for
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.files import bytes_or_empty
from evener_tui.system.paths import real
from evener_tui.system.safe_write import make_private

APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")  # Ubuntu has it on, from 24.04
_WAY_OUT = "To work without it, pass --sandbox off --sandbox-net on."
# They name sockets and folders that are masked.
_UNSET = ("TMUX", "TMUX_PANE", "SSH_AUTH_SOCK", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY")


class SandboxUnavailable(Problem):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} {_WAY_OUT}")
        self.cause = cause  # with what would fix it


def confinement(workspace: Workspace, into_network: Sequence[str] = ()) -> list[str]:
    """The words to put before a command so that it runs in the sandbox: none if there is no sandbox.

    `into_network` enters the session's private network. Without it, a command that needs one gets its own.
    """
    if not workspace.is_confined and workspace.network:
        return []
    bwrap = find_program("bwrap", workspace)
    if bwrap is None:
        fix = "Install bubblewrap." if sys.platform == "linux" else "Work on a Linux machine, with --host."
        raise SandboxUnavailable(f"The sandbox needs Linux and bubblewrap, and bwrap is not installed. {fix}")
    if not workspace.is_confined:
        return [*into_network] or [bwrap, "--unshare-user-try", "--unshare-net", "--dev-bind", "/", "/", "--"]

    try:
        provisions, denied = provisions_for(workspace), denied_paths(workspace)
        mounts = kept_mounts(
            (policy_inputs(workspace, provisions), denied), partial(_prepare, workspace, provisions, denied)
        )
    except OSError as error:
        raise SandboxUnavailable(f"The sandbox cannot be set up: {error}.") from None
    return [
        *into_network,
        *(bwrap, "--unshare-all", *(["--share-net"] if into_network or not workspace.has_private_network else [])),
        *("--cap-drop", "ALL", "--die-with-parent", "--new-session"),
        *mounts,
        *(word for name in _UNSET for word in ("--unsetenv", name)),
        *(word for name, value in provisions.variables.items() for word in ("--setenv", name, value)),
        *("--setenv", "TMPDIR", str(TMP), "--chdir", str(real(workspace.cwd)), "--"),
    ]


def _prepare(workspace: Workspace, provisions: Provisions, denied: Denied) -> tuple[list[str], list[Path]]:
    """The words for the mounts, and all the paths on which they depend."""
    policy = command_policy(workspace, provisions)
    close_denied_paths(policy, denied)
    _require_enforceable(policy, workspace)
    for folder in map(real, policy.reserved):
        # Only what exists can be mounted over.
        if policy.access(folder.parent) == "write" and not folder.exists():
            make_private(folder)
    for path, kind in policy.needed.items():
        if not os.path.lexists(path):
            (path.touch if kind == "file" else path.mkdir)(exist_ok=True)
    words = [str(word) for mount in _mounts(policy, workspace.temp, provisions.stand_ins) for word in mount]
    return words, [*policy.rules, *policy.roots, *policy.protected, *policy.needed, *policy.followed]


def try_out(workspace: Workspace) -> None:
    """Raises `Problem` if the sandbox or the network cut cannot be enforced. Only running a command shows that."""
    if not (prefix := confinement(workspace)):
        return
    try:
        trial = subprocess.run(
            [*prefix, "/bin/sh", "-c", ":"],
            env=environment(workspace),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=10,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        reason = error.strerror if isinstance(error, OSError) else "bwrap did not answer"
        raise SandboxUnavailable(f"The sandbox cannot start: {reason}.") from None
    if trial.returncode:
        reason = trial.stderr.decode(errors="replace").strip().rstrip(".")
        raise SandboxUnavailable(f"The sandbox cannot start: {reason}. {_fix_for_namespaces(prefix[0])}")


def _fix_for_namespaces(bwrap: str) -> str:
    if bytes_or_empty(APPARMOR_SWITCH).strip() != b"1":
        return "It needs permission to make user namespaces."
    profile = f"abi <abi/4.0>, profile bwrap {real(bwrap)} flags=(unconfined) {{ userns, }}"
    return (
        "AppArmor keeps it from making user namespaces. "
        f"As root, put `{profile}` in /etc/apparmor.d/bwrap, and run `systemctl reload apparmor`."
    )


def _require_enforceable(policy: Policy, workspace: Workspace) -> None:
    if policy.access(real(workspace.cwd)) == "none":
        raise SandboxUnavailable(f"The sandbox hides {workspace.cwd}. Start in another folder.")
    for path in policy.protected:
        for level in (path, *path.parents):
            if policy.access(real(level.parent)) == "write" and level.is_symlink():
                raise SandboxUnavailable(
                    f"The sandbox cannot protect {level}: it is a link, which a command could replace. "
                    f"Put what it points to in its place, or use --sandbox read-only."
                )


def _mounts(policy: Policy, temp: Path, stand_ins: Mapping[Path, Path]) -> Iterator[tuple[str | Path, ...]]:
    replaced: dict[Path, tuple[str | Path, ...]] = {
        TMP: ("--bind", temp, TMP),
        Path("/proc"): ("--proc", "/proc"),
        Path("/dev"): ("--dev", "/dev"),
    }
    rules = {path: access for path, access in policy.rules.items() if path != temp and os.path.exists(path)}
    # A mount point cannot be renamed, so mounting the folders above a rule keeps it where it is. Their writable root
    # is then mounted over them, or a file could not be moved from one to another.
    above = {folder for path in rules for folder in path.parents} - rules.keys()
    pins = sorted(folder for folder in above if policy.access(folder) == "write")

    emptied = []
    for path, access in sorted(rules.items()):
        if path in replaced:
            yield replaced[path]
        elif access == "read":
            shown = stand_ins.get(path, path)
            if path == ROOT or shown != path or policy.access(path.parent) != "read":  # each mount takes time
                yield ("--ro-bind", shown, path)
        elif access == "write":
            if its_pins := [folder for folder in pins if policy.rule_for(folder) == path]:
                yield from (("--bind", folder, folder) for folder in (path, *its_pins))
            yield ("--bind", stand_ins.get(path, path), path)
        elif path == ROOT:
            emptied.append(path)
        elif policy.access(path.parent) != "none" or path.parent == TMP:
            if path.is_dir():
                emptied.append(path)
                yield ("--tmpfs", path)
            else:
                yield ("--ro-bind", os.devnull, path)
    yield from _links(policy)
    yield from (("--remount-ro", path) for path in emptied)


def _links(policy: Policy) -> Iterator[tuple[str | Path, ...]]:
    """Brings back the usual names of readable folders, such as /bin, where those are links now hidden."""
    made: list[Path] = []
    names = {name for root in policy.roots for name in (root, real(root.parent) / root.name)}
    for name in sorted(names):
        target = real(name)
        hidden = policy.access(name) == "none" and policy.rule_for(name) != TMP
        if hidden and name != target and os.path.exists(target) and not any(map(name.is_relative_to, made)):
            made.append(name)
            yield ("--symlink", target, name)
