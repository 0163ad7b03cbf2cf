"""The words by which a message or a description can be told from another. Tuned for English."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

_WORD = re.compile(r"[^\W_]+(?:'[a-z]+)?")
_ENDING = re.compile(r"(?:i[sz]ations?|ations?|ions?|ments?|ings?|i[sz]e[sdr]?|i[sz]ing|ers?|ors?|ed|(?<![su])s)$")
_SHORTEST_STEM = 3
# What a description says that it is not for, up to the end of that sentence.
_EXCLUSION = re.compile(
    r"\b(?:(?:do not|don't|never) (?:use|trigger|invoke|activate|load)|not (?:for|when|to be used))\b.*?(?:\.\s|$)"
    r"|[,;:(—–-] ?not\b.*?(?:[.;]\s|\)|$)",
    re.IGNORECASE,
)

_GRAMMAR = """
a about above across after again against all also am an and another any anything are as at back be because been before
being below between both but by can could did do does doing done down during each either else etc even ever every few
for from further had has have having he her here him his how i if in instead into is it its itself just may me might
more most much must my no nor not now of off ok okay on once one only onto or other our out over own per please rather
same shall she should so some something still such than thanks that the their them then there these they this those
though through to too two under until up upon us very via vs was we were what whatever when whenever where whether which
while who whose why will with within without would yes yet you your
"""
# How descriptions speak of themselves, and how people ask.
_ASKING = """
ask asked asking asks get give got help helps including includes invoke let like look make mention mentions need
needed needs provide provides request requests say says see show tell thing things trigger triggers try use used user
users uses using want wants way
"""
# These come up in any coding session, so they say little about which skill a message is for.
_EVERYDAY = """
add api app application argument branch bug build call case change check class clean code command comment commit config
configuration content convert create current data date debug default delete dependency directory edit empty error
example existing explain fail feature field file find first fix flag folder format full function generate good handle
implement import input install issue keep key last line list load log long main message method missing module move name
new next number object old open option output page part path print problem process project read remove rename replace
repo repository response result return review right run script server set setup source start step stop string support
system table task test text time tool turn type update value variable version work write wrong
"""


@lru_cache(maxsize=1 << 14)
def _stem(word: str) -> str:
    """One form for `test`, `tests`, `tested` and `testing`. It need not be a word."""
    word = re.sub(r"ie[sd]$", "y", word)
    if (ending := _ENDING.search(word, _SHORTEST_STEM)) is not None:
        word = word[: ending.start()]
    if len(word) > _SHORTEST_STEM:
        word = re.sub(r"(?<=...)(?:ate?|e)$|(?<=([^aeiou]))\1$", "", word)
    return word


_SKIPPED = frozenset((_GRAMMAR + _ASKING).split())
EVERYDAY = frozenset(map(_stem, _EVERYDAY.split()))


def terms(text: str) -> list[str]:
    """The stems of the words that carry meaning, in order."""
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold().replace("’", "'"))
    bare = (word.partition("'")[0] for word in words if not word.endswith("n't"))
    return [_stem(word) for word in bare if len(word) > 1 and word not in _SKIPPED and not word.isdigit()]


def purpose(description: str) -> str:
    """`description` without what it rules out."""
    return _EXCLUSION.sub(" ", " ".join(description.split()))
