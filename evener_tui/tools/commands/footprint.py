"""Which files a command changes, as far as its words show. Undo is sure of those, and records them anywhere."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from itertools import islice

from evener_tui.rules.effects import Footprint, Reads, Writes
from evener_tui.rules.shell.read_only import Reading
from evener_tui.rules.shell.targets import FileUse, file_use
from evener_tui.tools.commands.paths import CommandPaths

_MOST_WORDS = 5000  # past that, the rest are found by the scan alone
_MOST_MENTIONS = 50  # of one program
_LONGEST_SCRIPT = 2000
_PATH_IN_SCRIPT = re.compile(r"""(?<=[\s"'=>])[\w./+@-]+""")  # also the value of a flag


class FootprintBuilder:
    def __init__(self, paths: CommandPaths) -> None:
        self._paths, self._room = paths, _MOST_WORDS
        self._files: set[bytes] = set()
        self._trees: set[bytes] = set()
        self._mentioned: set[bytes] = set()
        self._sources: set[bytes] = set()
        self._is_complete = True

    def add(self, words: Sequence[str], reading: Reading | None) -> None:
        """One simple command, from its program on, in the folder that `paths` has reached."""
        if not words or words[0] == "cd":
            return
        use = FileUse(sources=reading.paths) if reading else file_use(words, self._paths.is_folder)
        if use is None or not use.is_complete:
            self._is_complete = False
            pieces = (piece for word in words[1:] for piece in (word, *_PATH_IN_SCRIPT.findall(word[:_LONGEST_SCRIPT])))
            self._mentioned |= self._on_disk(islice((each for each in pieces if each[:1] not in "-"), _MOST_MENTIONS))
        if use:
            self._files |= self._on_disk(use.files)
            self._trees |= self._on_disk(use.trees)
            self._sources |= self._on_disk(use.sources)

    def finished(self, redirects: Iterable[Reads | Writes], *, is_understood: bool) -> Footprint:
        for each in redirects:
            (self._files if isinstance(each, Writes) else self._sources).add(bytes(each.path))
        for folder in {os.path.dirname(path) for path in self._files | self._trees}:
            while not os.path.lexists(folder):  # the command makes it on the way
                self._files.add(folder)
                folder = os.path.dirname(folder)
        sources = frozenset(self._sources) if is_understood and self._is_complete else None
        return Footprint(frozenset(self._files), frozenset(self._trees), frozenset(self._mentioned), sources)

    def _on_disk(self, words: Iterable[str]) -> set[bytes]:
        found: set[bytes] = set()
        for word in words:
            self._room -= 1
            if self._room < 0:
                self._is_complete = False
                break
            found |= self._paths.on_disk(word)
        return found
