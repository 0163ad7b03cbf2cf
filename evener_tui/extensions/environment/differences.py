"""What `/reload` found different."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from evener_tui.extensions.environment.loading import Environment
from evener_tui.extensions.skills.discovery import Skill


def changes(before: Environment, after: Environment) -> Iterator[str]:
    """What a new discovery found different."""
    old, new = before.catalog, after.catalog
    yield from differences("skill", old.skills, new.skills)
    yield from differences("command", old.commands, new.commands)
    yield from differences("role", old.roles, new.roles)
    old_servers, new_servers = ({each.name: each for each in side.servers.entries} for side in (before, after))
    yield from differences("MCP server", old_servers, new_servers)
    if before.instructions != after.instructions:
        yield "standing instructions changed"
    if before.settings != after.settings:
        yield "settings changed"


def differences(kind: str, old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[str]:
    for name in sorted(old.keys() | new.keys()):
        was, now = old.get(name), new.get(name)
        if was != now:
            what = "added" if was is None else "removed" if now is None else "changed"
            if isinstance(was, Skill) and isinstance(now, Skill) and was.switch != now.switch:
                yield f"{kind} {name} turned {now.switch.replace('user_only', 'off for the model')}"
                continue
            if getattr(now, "problem", ""):
                what += " (broken)"
            elif now and getattr(was, "problem", ""):
                what += " (mended)"
            yield f"{kind} {name} {what}"
