"""Telling the user, once, that the skills on disk are no longer those of the session.

There is no watcher. It looks when a turn starts or ends, and when a client asks.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import suppress

from evener_tui.extensions.catalog import Catalog
from evener_tui.extensions.environment.differences import differences
from evener_tui.extensions.skills.discovery import SKILL_FILE
from evener_tui.problem import Problem
from evener_tui.protocol.events import Notice
from evener_tui.text import listed


class SkillWatch:
    def __init__(self, catalog: Callable[[], Catalog], tell: Callable[[Notice], None]) -> None:
        self._catalog, self._tell = catalog, tell
        self._told_of: Catalog | None = None
        self._alike: tuple[Catalog, list[object]] | None = None  # the files' state when it last matched them
        self._looking: asyncio.Task[None] | None = None
        self._again = False

    def look(self) -> None:
        """Nothing waits for it."""
        self._again = True
        if self._looking is None or self._looking.done():
            self._looking = asyncio.create_task(self._look())

    def close(self) -> None:
        if self._looking:
            self._looking.cancel()

    async def _look(self) -> None:
        while self._again and (catalog := self._catalog()) is not self._told_of:
            self._again = False
            with suppress(Problem):  # /reload would say it
                if (changes := await asyncio.to_thread(self._changes, catalog)) and catalog is self._catalog():
                    self._told_of = catalog
                    message = f"Skills have changed on disk: {listed(changes, 3)}. /reload takes that up."
                    self._tell(Notice("skills_changed", message))

    def _changes(self, catalog: Catalog) -> list[str]:
        """An edited body is none: each use reads the file."""
        stamps = list(_skill_file_stats(catalog))
        if self._alike and self._alike[0] is catalog and self._alike[1] == stamps:
            return []
        self._alike = (catalog, stamps)
        # A laptop has the session take up what it carries.
        old, new = (
            {name: skill for name, skill in skills.items() if not skill.root.machine}
            for skills in (catalog.skills, catalog.skills_on_disk())
        )
        return [each.lstrip() for each in differences("", old, new)]


def _skill_file_stats(catalog: Catalog) -> Iterator[object]:
    for root in catalog.skill_roots:
        with suppress(OSError):
            for name in ("", *os.listdir(root.path)):
                for file in (SKILL_FILE, SKILL_FILE.lower()):
                    with suppress(OSError):
                        status = os.stat(path := os.path.join(root.path, name, file))
                        yield path, status.st_ino, status.st_size, status.st_ctime_ns
                        break
