"""What a client asks of a session: the session flags, as they travel and are stored."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

# Strictest first.
Permissions = Literal["ask", "accept-edits", "allow-all"]
SandboxMode = Literal["off", "read-only", "workspace-write", "restricted"]


class Options(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", forbid_unknown_fields=True):
    """`None` and empty mean "not given": the settings decide."""

    model: str | None = None
    base_url: str | None = None
    context_window: Annotated[int, msgspec.Meta(gt=0)] | None = None
    skills_dirs: tuple[str, ...] = ()
    plugin_dirs: tuple[str, ...] = ()
    disabled_plugins: tuple[str, ...] = ()
    trust: bool = False
    permissions: Permissions | None = None
    sandbox: SandboxMode | None = None
    sandbox_net: bool | None = None

    def over(self, defaults: Options) -> Options:
        """`defaults`, with whatever is given here in their place."""
        blank = Options()
        given = {key: value for key, value in msgspec.structs.asdict(self).items() if value != getattr(blank, key)}
        return msgspec.structs.replace(defaults, **given)
