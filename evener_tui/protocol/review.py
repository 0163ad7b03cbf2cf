"""The review of what can run: one form of listing for whatever a project or a plugin would run or allow."""

from __future__ import annotations

import hashlib
from collections.abc import Container, Iterable, Iterator
from typing import Literal, NamedTuple

import msgspec

Scope = Literal["project", "user"]  # the user's is what goes with them to every project

BULLET = "- "  # starts a line of a listing that is prose. What can run is indented instead, and is shown exactly.


class Kind(NamedTuple):
    noun: str
    heading: str
    warning: str  # its code, while one waits
    while_waiting: str = ""  # what the user is told happens until it is confirmed


# A client shows a kind that it does not know under the kind's own name.
KINDS = {
    "plugin": Kind("plugin", "These plugins load:", "unconfirmed_plugins", "Until then they are not loaded."),
    "span": Kind(
        "shell span",
        "When you invoke its commands, these run in your shell without asking:",
        "unconfirmed_plugins",
        "Until then they do not run.",
    ),
    "server": Kind(
        "MCP server",
        "These MCP servers start with each session, outside the sandbox. A program also gets your environment "
        "variables, except the providers' keys:",
        "unconfirmed_servers",
    ),
    "hook": Kind(
        "hook",
        "These hooks run by themselves, outside the sandbox:",
        "unconfirmed_hooks",
        "Until then they do not run, and calls that one would check ask.",
    ),
    "variable": Kind(
        "variable",
        "Commands, hooks and MCP servers get these variables:",
        "unconfirmed_variables",
        "Until then they are not set.",
    ),
    "gateway": Kind(
        "gateway setting",
        "These decide where your conversations and keys go. An apiKeyHelper runs by itself, outside the sandbox:",
        "unconfirmed_gateway",
        "Until then no gateway setting of that set-up is used.",
    ),
    "import": Kind(
        "outside file", "Links and imports give the model these outside or private files:", "unconfirmed_imports"
    ),
    "rule": Kind("allow rule", "These rules let the model act without asking:", "unconfirmed_rules"),
}


class Runnable(msgspec.Struct, frozen=True):
    kind: str  # a key of `KINDS`
    source: str  # relative to the project if it is inside, so that its worktrees agree
    text: str  # all of it: what is not shown here is not confirmed
    confirmed: bool = False
    content: str = ""  # a digest of the files that `text` names, if a change to them needs a new review

    @property
    def digest(self) -> str:
        return _digest(self.kind, self.source, self.text, *filter(None, [self.content]))


class Review(msgspec.Struct, frozen=True):
    items: tuple[Runnable, ...] = ()
    digest: str = ""  # sent back to confirm exactly these
    problems: tuple[str, ...] = ()  # why something that was meant to be among them is not


class ImportReport(msgspec.Struct, frozen=True):
    """What adopting the Claude Code set-ups would do."""

    lines: tuple[str, ...]  # headings, each followed by its indented items
    digest: str  # sent back to adopt exactly this
    found: bool
    adopted: bool  # some of it is, so there is something to undo
    waiting: bool  # some of it is not adopted, or not confirmed


def review_of(items: Iterable[Runnable]) -> Review:
    listed = tuple(items)
    return Review(listed, _digest(*(each.digest for each in listed)))


def marked(items: Iterable[Runnable], confirmed: Container[str]) -> list[Runnable]:
    return [msgspec.structs.replace(each, confirmed=each.digest in confirmed) for each in items]


def review_lines(items: Iterable[Runnable], *, mark_new: bool = True, with_sources: bool = True) -> Iterator[str]:
    by_kind: dict[str, list[Runnable]] = {}
    for each in items:
        by_kind.setdefault(each.kind, []).append(each)
    for kind, alike in by_kind.items():
        yield KINDS[kind].heading if kind in KINDS else f"{kind}:"
        for each in alike:
            new = "(new) " if mark_new and not each.confirmed else ""
            source = f"  (from {each.source})" if with_sources else ""
            first, *others = each.text.split("\n")
            yield f"  {new}{first}{'' if others else source}"
            yield from (f"  │ {line}" for line in others)  # so that no line of a script can pass for another item
            if others and source:
                yield source


def _digest(*texts: str) -> str:
    return hashlib.sha256(ascii(texts).encode()).hexdigest()
