"""What the model is told about the skills it may ask for."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable

from msgspec import Struct

from evener_tui.extensions.commands.discovery import SlashCommand
from evener_tui.extensions.skills.discovery import Skill
from evener_tui.text import one_line

CATALOG_LIMIT = 24_000
DESCRIPTION_LIMIT = 1024
WITHHELD = "(project-provided skill; description withheld, call by name to load it)"
NO_TEMPLATES = "No skills are currently loaded."

_SHORTEST_USEFUL = 24
_INDEX_LINE_LIMIT = 160
_INDEX_LINES = 200
_NOTE_ROOM = 120


class Advertisement(Struct, frozen=True):
    text: str = ""
    withheld: int = 0
    shortened: int = 0
    dropped: int = 0


def advertised(skills: Iterable[Skill]) -> list[Skill]:
    return [skill for skill in skills if skill.info.available and not skill.info.disable_model_invocation]


def advertise(skills: Iterable[Skill], budget: int, *, trusted: bool, with_paths: bool) -> Advertisement:
    """A line a skill within `budget` characters. Descriptions shrink first; names go last."""
    skills = advertised(skills)
    names = [
        f"- {skill.info.name}" + (f" ({one_line(skill.source.path, 4096)})" if with_paths else "") for skill in skills
    ]
    hidden = [skill.root.scope == "project" and not trusted for skill in skills]
    descriptions = [
        WITHHELD if withheld else one_line(skill.info.description, DESCRIPTION_LIMIT)
        for skill, withheld in zip(skills, hidden, strict=True)
    ]

    def size(limit: int) -> int:
        described = sum(2 + min(limit, len(text)) for text in descriptions) if limit else 0
        return described + sum(len(name) + 1 for name in names)

    limit = DESCRIPTION_LIMIT
    if size(limit) > budget:
        budget -= _NOTE_ROOM
        limit = bisect_right(range(DESCRIPTION_LIMIT), budget, key=size) - 1
        limit = limit if limit >= _SHORTEST_USEFUL else 0
    lines = _within(
        (f"{name}: {one_line(text, limit)}" if limit else name for name, text in zip(names, descriptions, strict=True)),
        budget,
    )
    shortened = sum(len(text) > limit for text in descriptions[: len(lines)])
    dropped = len(skills) - len(lines)
    if shortened or dropped:
        lines.append(
            f"(To fit, {shortened} descriptions were shortened or left out, and {dropped} skills are not listed.)"
        )
    return Advertisement("\n".join(lines), sum(hidden), shortened, dropped)


def template_index(templates: Iterable[SlashCommand]) -> Advertisement:
    """The `skill` tool's list. A project's descriptions are never in it, trusted or not."""
    entries = []
    for template in templates:
        if description := one_line(template.info.description.partition("\n")[0], _INDEX_LINE_LIMIT):
            entries.append(f"{template.info.name} — {WITHHELD if template.info.source == 'project' else description}")
    lines = _within(entries[:_INDEX_LINES], CATALOG_LIMIT - _NOTE_ROOM)
    if dropped := len(entries) - len(lines):
        lines.append(f"({dropped} more are not listed; call them by name.)")
    return Advertisement("\n".join(["Available skills:", *lines]), dropped=dropped)


def _within(lines: Iterable[str], budget: int) -> list[str]:
    kept = []
    for line in lines:
        budget -= len(line) + 1
        if budget < 0:
            break
        kept.append(line)
    return kept
