"""Guessing which skill a message is for, from names and descriptions alone. It is silent when unsure."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise

from evener_tui.extensions.skills.advertisement import DESCRIPTION_LIMIT
from evener_tui.extensions.skills.words import EVERYDAY, purpose, terms
from evener_tui.protocol.catalog import SkillInfo

# A score is BM25's, scaled so that a word which one description alone has counts about 1, in a catalog of any size.
# `python -m benchmarks.hints` measures a change to any of these.
_SATURATION, _LENGTH_EFFECT, _USUAL_LENGTH, _SHORTEST_LENGTH = 2.5, 0.7, 30, 12
_IN_NAME = 2  # as much as this many uses in the description
_EVERYDAY_WEIGHT = 0.4
_PAIR_WEIGHT = 0.6  # for two words in the same order
_LEAST_WORDS, _LEAST_SCORE, _LEAST_LEAD = 2, 2.5, 1.8
_SHORT_MESSAGE = 12  # words; a longer one shares more by chance, so it needs a higher score

# These bound the work for one key.
MESSAGE_LIMIT = 600  # characters
_MOST_SKILLS_WITH_WORD = 64  # a word that more of them have tells none apart

_Feature = str | tuple[str, str]  # a word, or two in a row


class HintIndex:
    def __init__(self, skills: Iterable[SkillInfo]) -> None:
        """Those that the user cannot invoke compete too, so that their messages do not go to the next best."""
        self._skills = [skill for skill in skills if skill.description]
        found: dict[_Feature, list[tuple[int, float]]] = defaultdict(list)
        for number, skill in enumerate(self._skills):
            for feature, weight in _weights(skill).items():
                found[feature].append((number, weight))
        self._holders = {
            feature: [(number, weight * len(holders) ** -0.5) for number, weight in holders]
            for feature, holders in found.items()
            if len(holders) <= _MOST_SKILLS_WITH_WORD
        }

    def suggest(self, message: str) -> str:
        """The name of a skill that the user can invoke, or nothing. A message that starts with `/` has chosen."""
        in_order = [] if message.startswith("/") else terms(message[:MESSAGE_LIMIT])
        words = dict.fromkeys(in_order)
        scores: dict[int, float] = defaultdict(float)
        features: list[_Feature] = [*words, *dict.fromkeys(pairwise(in_order))]
        for feature in features:
            for number, weight in self._holders.get(feature, ()):
                scores[number] += weight
        if not scores:
            return ""
        best = max(scores, key=scores.__getitem__)
        score, skill = scores.pop(best), self._skills[best]
        needed = _LEAST_SCORE * max(1, len(words) / _SHORT_MESSAGE) ** 0.5
        if score < max(needed, _LEAST_LEAD * max(scores.values(), default=0)):
            return ""
        shared = sum(number == best for word in words for number, _ in self._holders.get(word, ()))
        return skill.name if shared >= _LEAST_WORDS and skill.available and skill.user_invocable else ""


def _weights(skill: SkillInfo) -> dict[_Feature, float]:
    name, described = terms(skill.name.rpartition(":")[2]), terms(purpose(skill.description[:DESCRIPTION_LIMIT]))
    length = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * max(len(described), _SHORTEST_LENGTH) / _USUAL_LENGTH
    counts = Counter(described)
    weights: dict[_Feature, float] = {}
    for word in {*name, *described}:
        uses = counts[word] / length + (_IN_NAME if word in name else 0)
        weights[word] = uses * (1 + _SATURATION) / (uses + _SATURATION) * (_EVERYDAY_WEIGHT if word in EVERYDAY else 1)
    for pair in (*pairwise(name), *pairwise(described)):
        weights[pair] = _PAIR_WEIGHT * (_EVERYDAY_WEIGHT if EVERYDAY.issuperset(pair) else 1)
    return weights
