"""Regular expressions for the top of a module that loads at the start. Most are never used, and compiling is slow."""

from __future__ import annotations

import re
from typing import Any, AnyStr, cast


class _LazyRegex:
    def __init__(self, source: str | bytes, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        """Called once for each name, so later uses cost no more than those of a compiled pattern."""
        value = getattr(re.compile(self._source, self._flags), name)
        setattr(self, name, value)
        return value


def lazy_regex(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """As `re.compile`, but at the first use. Call its methods: the functions of `re` do not take it."""
    return cast("re.Pattern[AnyStr]", _LazyRegex(source, flags))
