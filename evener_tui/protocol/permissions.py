"""What a client sees and chooses of a session's permissions."""

from __future__ import annotations

import msgspec

from evener_tui.config.options import Action, Permissions


class RuleChoice(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """What an approval's answer of `session` remembers. With none of these, that is the approval's `grant`."""

    rules: tuple[str, ...] = ()  # the approval's `rules`, as the user left them
    read_only: bool = False  # the read-only set, if the approval offers it
    always: bool = False  # keep them for this project, and not only for this session


class PermissionEntry(msgspec.Struct, frozen=True, rename="camel"):
    """A rule, or something allowed for the session."""

    action: Action
    text: str
    source: str
    id: str = ""  # to remove it with; empty if only its file or flag can
    in_force: bool = True  # false for a project's allow rule that is not confirmed


class PermissionsReport(msgspec.Struct, frozen=True, rename="camel"):
    mode: Permissions
    entries: tuple[PermissionEntry, ...]  # deny, then ask, then allow
