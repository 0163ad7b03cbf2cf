"""The paths that a command's words mean, as the disk is now."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from evener_tui.rules.effects import Reads, Writes
from evener_tui.rules.shell.grammar import QUOTED, Script, Word
from evener_tui.rules.shell.programs import QUOTED_TEXT
from evener_tui.sandbox.policy import Policy, policy_of
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.paths import real
from evener_tui.tools.files.places import LONGEST_PATH, Place, place_of, resolved

LOOKUP_LIMIT = 5_000  # paths resolved for one command
LISTING_LIMIT = 50_000  # names tried against its wildcards
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")


class CommandPaths:
    """Past a limit it tells `script`, and gives less."""

    def __init__(self, workspace: Workspace, script: Script) -> None:
        self._workspace, self._script = workspace, script
        self._lookups, self._listings = LOOKUP_LIMIT, LISTING_LIMIT
        self.start = str(real(workspace.cwd))
        self.folders = {self.start}  # where the next command may run: a `cd` can fail or be skipped

    @cached_property
    def _policy(self) -> Policy:
        return policy_of(self._workspace)

    def _places(self, text: str) -> Iterator[Place]:
        for path in sorted({os.path.join(folder, text) for folder in self.folders}):
            self._lookups -= 1
            if self._lookups < 0:
                self._script.gives_up("too many paths")
            elif len(text) <= LONGEST_PATH and _is_encodable(text):
                yield place_of(self._workspace, self._policy, path)

    def reads(self, text: str) -> list[Reads]:
        return [Reads(each.path, os.path.isdir(each.path), aliases=each.aliases) for each in self._places(text)]

    def writes(self, text: str) -> list[Writes]:
        places = self._places(text)
        return [
            Writes(each.path, each.name, is_folder=os.path.isdir(each.path), aliases=each.aliases) for each in places
        ]

    def is_folder(self, text: str) -> bool:
        return any(map(os.path.isdir, self.on_disk(text)))

    def names_file(self, word: str) -> bool:
        return any(os.path.isfile(path) for text in mentioned_paths([word]) for path in self.on_disk(text))

    def far_paths(self, words: Sequence[str]) -> tuple[Reads, ...]:
        """What the words name from the root or through `..`, but for what only looks like it, as `/api/users` does."""
        texts = (text for text in mentioned_paths(words) if text.startswith("/") or ".." in text.split("/"))
        found = (each for text in texts if text != os.devnull for each in self.reads(text))
        return tuple(each for each in found if os.path.exists(Path(*each.path.parts[:2])))

    def on_disk(self, text: str) -> set[bytes]:
        """What a word may mean with no links left in it, and the link itself if it names one. No limit applies."""
        found: set[Path] = set()
        if len(text) <= LONGEST_PATH and _is_encodable(text):
            for path in (Path(folder, text) for folder in self.folders):
                found.add(resolved(self._workspace, self._policy, path))
                if path.name != "..":
                    found.add(resolved(self._workspace, self._policy, path.parent) / path.name)
        return set(map(bytes, found))

    def expand(self, word: Word) -> list[str]:
        """The words that bash makes of `word`, with `~` and wildcards expanded."""
        text, bare = word.text, word.bare
        if word.source == "~" or word.source.startswith("~/"):
            home = os.path.expanduser("~")
            text, bare = home + text[1:], QUOTED * len(home) + bare[1:]
        if re.match(r"~|\w+\+?=(.*:)?~", bare):
            self._script.doubts("a ~ that is not the home folder")
        if "{" in bare and re.search(r",|\.\.", bare.partition("{")[2].rpartition("}")[0]):
            self._script.doubts("a list in braces")
            return [each for one in self._alternatives(text) for each in self._matches(one) or [one]]
        if not re.search(r"[*?]|\[.*\]", bare[:LONGEST_PATH]):
            return [text]
        if "[" in bare and (QUOTED in bare.partition("[")[2] or re.search(r"\[[:=.]", bare)):
            self._script.doubts("an unusual wildcard")
        pattern = "".join(glob.escape(each) if mark == QUOTED else each for each, mark in zip(text, bare, strict=True))
        if len(self.folders) > 1:
            self._script.doubts("a wildcard after a cd that may fail")
        return self._matches(pattern.replace("[^", "[!")) or [text]

    def _alternatives(self, text: str) -> list[str]:
        done: list[str] = []
        waiting = [text[:LONGEST_PATH]]
        while waiting and len(done) + len(waiting) < 100:
            if found := _BRACES.search(each := waiting.pop()):
                waiting += [each[: found.start()] + one + each[found.end() :] for one in found[1].split(",")[::-1]]
            else:
                done.append(os.path.expanduser(each) if each.startswith("~/") else each)
        if waiting:
            self._script.gives_up("a long list in braces")
        return done

    def _matches(self, pattern: str) -> list[str]:
        found = [""]
        for level, name in enumerate(pattern[:LONGEST_PATH].split("/")):
            starts = [f"{start}/" for start in found] if level else found
            if glob.has_magic(name):
                found = [start + each for start in starts for each in self._names_in(start, name)]
            else:
                found = [start + name for start in starts]
        return sorted({each for each in found if self._exists(each)})

    def _exists(self, text: str) -> bool:
        test = os.path.isdir if text.endswith("/") else os.path.lexists
        folder, name = os.path.split(text)
        return any(test(place.path / name) for place in self._places(folder))

    def _names_in(self, folder: str, pattern: str) -> Iterator[str]:
        for place in self._places(folder):
            try:
                names = os.listdir(place.path) if self._listings >= 0 else []
            except OSError:
                continue
            self._listings -= len(names)
            if self._listings < 0:
                self._script.gives_up("wildcards that cover too many files")
            yield from (name for name in fnmatch.filter(names, pattern) if pattern[0] == "." or name[0] != ".")

    def git_obeys_only_project(self, folder: str) -> bool:
        """Whether git, started in `folder`, finds the project's own repository or none.

        It obeys the settings of the first that it finds, and any folder with a `HEAD` can pose as one.
        """
        for place in self._places(folder):
            for level in (place.path, *place.path.parents):
                if os.path.lexists(level / "HEAD"):
                    return False
                if os.path.lexists(level / ".git"):
                    if level != real(self._workspace.project):
                        return False
                    break
        return True

    def in_repository(self, path: Path) -> bool:
        project = real(self._workspace.project)
        return path.is_relative_to(project) and os.path.exists(project / ".git")

    def after_cd(self, target: str) -> set[str]:
        """bash takes `..` off the path as written, and falls back on following links."""
        joined = [os.path.join(folder, target) for folder in self.folders if _is_encodable(target)]
        if ".." in target and self.start in self.folders and _is_encodable(target):
            # bash may know the start by the name that we were given
            joined.append(os.path.join(self._workspace.cwd, target))
        return {*map(os.path.normpath, joined), *(str(real(path)) for path in joined if ".." in target)}


def mentioned_paths(words: Sequence[str]) -> Iterator[str]:
    """Each word, and the paths that may be inside one: `--file=x`, `-fx`, `@x`, `HEAD:x`, `open("x")`."""
    for word in words:
        if len(word) > LONGEST_PATH:
            pieces = []
        else:
            pieces = [word, *(word.partition(mark)[2] for mark in "=:@"), word.partition("::")[0]]
            pieces += [word[2:]] if re.match(r"-\w", word) else []
            pieces += [word.removeprefix("file://")]
        pieces += QUOTED_TEXT.findall(word)
        for piece in filter(None, dict.fromkeys(pieces)):
            piece = re.sub(r"^(\$PWD|\$\{PWD\}|\$\(\))/", "", re.sub(r"^(\$HOME|\$\{HOME\})(?=/|$)", "~", piece))
            yield os.path.expanduser(piece) if _is_encodable(piece) else piece


def _is_encodable(text: str) -> bool:
    try:
        return b"\0" not in os.fsencode(Path(text))
    except UnicodeError:
        return False
