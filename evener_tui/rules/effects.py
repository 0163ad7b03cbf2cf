"""What a call would do, known before it runs."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct


class Effect(Struct, frozen=True):
    """One that `decide` has no case for always asks, and shows its `str`."""


class _Aliased(Effect, kw_only=True, frozen=True):
    aliases: tuple[str, ...] = ()  # a path as it was written, and at each link on the way


class OnPath(_Aliased, frozen=True):
    path: Path  # with no links left in it

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.aliases, str(self.path))))


class Reads(OnPath, frozen=True):
    is_folder: bool = False


class Writes(OnPath, frozen=True):
    name: str  # as the user knows it
    diff: str = ""
    creates: bool = False
    deletes: bool = False
    is_folder: bool = False
    content: bytes | None = None  # all that the file will hold, if that is known
    has_hard_links: bool = False  # so it changes elsewhere too


class Invokes(Effect, frozen=True):
    """Changes nothing outside the journal, so it is free unless a rule says otherwise."""

    kind: Literal["skill", "agent", "tool"]
    name: str  # as the catalog has it


class Fetches(Effect, frozen=True):
    """Sends GET requests to one host."""

    url: str
    host: str  # in lower case and ASCII, without a port

    @property
    def port(self) -> int:
        address = urlsplit(self.url)
        return address.port or (443 if address.scheme == "https" else 80)


class Calls(Effect, frozen=True):
    """Has an MCP server run one of its tools, which may do anything: what the server says of it counts for nothing."""

    tool: str  # `mcp__SERVER__TOOL`, however the model reached it
    arguments: str  # a JSON object
    is_local: bool = False  # the server runs on this machine, so it can change the project's files


class Part(Struct, frozen=True):
    """One simple command."""

    words: tuple[str, ...]  # with quotes removed and wildcards expanded
    start: int = 0  # where the program's name is, after variables and wrappers
    variable: str = ""  # one that is set for it and can change what runs, so a rule must spell it out
    reads: tuple[Reads, ...] | None = None  # None unless it is in the read-only set
    plainly: tuple[str, ...] = ()  # its words from the program on, less the options of git's that change nothing here
    far_paths: tuple[Reads, ...] = ()  # what its arguments name from the root, or through `..`
    has_document: bool = False  # it is given a here-document
    writes_git: bool = False  # it is git, and changes the project's repository

    @property
    def only_changes_folder(self) -> bool:
        return self.words[:1] == ("cd",)


class Footprint(Struct, frozen=True):
    """What a command's words show of the files that it changes. Its paths are absolute."""

    files: frozenset[bytes] = frozenset()  # its targets
    trees: frozenset[bytes] = frozenset()  # its targets with all that is below them
    mentioned: frozenset[bytes] = frozenset()  # the arguments of programs that are not known
    # What it makes its files from. None if it runs a program that may read or remove anything.
    sources: frozenset[bytes] | None = None

    def covers(self, path: bytes) -> bool:
        if path in self.files:
            return True
        while self.trees and path:
            if path in self.trees:
                return True
            path = path.rpartition(b"/")[0]
        return False

    def joined(self, other: Footprint) -> Footprint:
        sources = None if self.sources is None or other.sources is None else self.sources | other.sources
        return Footprint(self.files | other.files, self.trees | other.trees, self.mentioned | other.mentioned, sources)

    def without(self, other: Footprint) -> Footprint:
        return Footprint(self.files - other.files, self.trees - other.trees, self.mentioned - other.mentioned)


class Runs(Effect, frozen=True):
    command: str
    # Allow rules are held against these, and only if there is no doubt.
    doubt: str = "not been examined"  # completes "it has ..."
    parts: tuple[Part, ...] = ()
    redirects: tuple[Reads | Writes, ...] = ()
    # Deny and ask rules are held against these as well, whatever the doubt.
    possible: tuple[str, ...] = ()  # each command that it may run
    line: str = ""  # all its words and operators, with a space on each side of each
    named: tuple[Reads | Writes, ...] = ()  # the paths that its words may mean
    cut_short: bool = False  # a limit was reached, so those are not complete
    background: bool = False  # it becomes a job, which has no timeout and outlives the turn
    footprint: Footprint = Footprint()
    shown: tuple[Reads, ...] = ()  # credentials, and files under a deny or ask rule, whose content it may print
    in_auto_sandbox: bool = False  # it will run there, whatever the mode is by then
    reason: str = ""  # the model's, for leaving that sandbox

    @property
    def writes_git(self) -> bool:
        return any(part.writes_git for part in self.parts)

    @property
    def only_reads(self) -> bool:
        in_read_only_set = not self.doubt and all(part.reads is not None for part in self.parts)
        return in_read_only_set and not any(isinstance(each, Writes) for each in self.redirects)


def change_nothing(effects: Iterable[Effect]) -> bool:
    """Whether a call with these effects leaves all as it was, so that doing it twice is harmless."""
    return all(isinstance(effect, Reads | Invokes | Fetches) for effect in effects)
