"""Descriptions that a model cannot choose by: too vague, or too like another."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.skills.advertisement import DESCRIPTION_LIMIT, advertised
from evener_tui.extensions.skills.discovery import Skill
from evener_tui.extensions.skills.skill_file import read_skill
from evener_tui.extensions.skills.words import EVERYDAY, purpose, terms
from evener_tui.protocol.catalog import Diagnostic

_FILLER = frozenset(
    terms(
        "skill agent assistant helper helpful useful handy general generic various misc miscellaneous stuff utility "
        "related relevant appropriate necessary simple basic kind different many purpose todo tbd "
        "description goes claude"
    )
)
_FEWEST_WORDS = 3
_ALIKE = 0.6  # of the words that either has, the share that both have


def lint_descriptions(skills: Iterable[Skill]) -> Iterator[Diagnostic]:
    """A skill that only the user can select needs no telling description."""
    described = [(skill, _words(skill)) for skill in advertised(skills)]
    for skill, words in described:
        if _is_vague(skill.info.description, words):
            message = "The description says too little for a model to choose the skill by."
            fix = "Say what it does and when to use it, in the words of a request. `evener-tui eval` measures it."
            yield from _finding(skill, "vague_description", message, fix)
    for skill, other in _similar_pairs([each for each in described if len(each[1]) >= _FEWEST_WORDS]):
        message = f"The descriptions of `{skill.info.name}` and `{other.info.name}` are so alike that they compete."
        fix = "Say in each when it is the right one, or merge the two."
        yield from _finding(skill, "similar_description", message, fix, other.source.path)


def _words(skill: Skill) -> frozenset[str]:
    return frozenset(terms(purpose(skill.info.description[:DESCRIPTION_LIMIT]))) - _FILLER


def _is_vague(description: str, words: frozenset[str]) -> bool:
    """The lists of words are English, and some scripts have no spaces to count by."""
    if any(letter.isalpha() and not letter.isascii() for letter in description[:DESCRIPTION_LIMIT]):
        return False
    return len(words) < _FEWEST_WORDS + (words <= EVERYDAY)


def _similar_pairs(described: list[tuple[Skill, frozenset[str]]]) -> Iterator[tuple[Skill, Skill]]:
    """Each skill with an earlier one that is like it. Two such must share one of their rarest words."""
    frequency = Counter(word for _, words in described for word in words)
    holders: dict[str, list[int]] = defaultdict(list)
    for number, (skill, words) in enumerate(described):
        rarest = sorted(words, key=lambda word: (frequency[word], word))
        rarest = rarest[: len(words) - math.ceil(_ALIKE * len(words)) + 1]
        for other, theirs in (described[at] for at in sorted({at for word in rarest for at in holders[word]})):
            shared = len(words & theirs)
            if shared >= _ALIKE * (len(words) + len(theirs) - shared) and other.info.name != skill.info.name:
                yield skill, other
                break
        for word in rarest:
            holders[word].append(number)


def _finding(skill: Skill, category: str, message: str, fix: str, other: str | None = None) -> list[Diagnostic]:
    findings, markdown = Findings(skill.source.path, skill.info.name), read_skill(skill.source.path).markdown
    field = markdown.fields.get("description") if markdown else None
    findings.add(category, message, fix, field="description", line=field.line if field else None, other_source=other)
    return findings.items
