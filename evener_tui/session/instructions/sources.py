"""Noticing that the file behind a loaded instruction has changed. There is no watcher: each turn looks once."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Set
from pathlib import Path

from evener_tui.config.folders import plugin_store
from evener_tui.extensions.catalog import Catalog
from evener_tui.extensions.plugins.installed import enabled_plugin_folders
from evener_tui.protocol.catalog import SkillVersion
from evener_tui.protocol.events import Notice
from evener_tui.protocol.instructions import Instruction, digest_of
from evener_tui.protocol.items import split_lines
from evener_tui.protocol.results import Seen
from evener_tui.session.store.items import skill_instruction
from evener_tui.session.store.state import State
from evener_tui.system.files import FILE_LIMIT, Unreadable, read_bytes
from evener_tui.system.paths import real

_WAYS_TO_TAKE_IT = {
    "skill": "/reload sends the new one",
    "command": "/reload, then send it again",
    "template": "/reload takes the new one",
    "standing_file": "/reload takes the new one",
    "file": "attach it again to send the new one",
}


def skills_in_use(state: State) -> list[SkillVersion]:
    """Those that the model has, and those that are pinned."""
    pinned = {name: state.loaded[name].skill for name in state.pinned if name in state.loaded}
    return list((pinned | {name: carrier.skill for name, carrier in state.context.present.items()}).values())


def in_use(state: State) -> list[Instruction]:
    """Of each instruction in the context that came from a file, the latest version."""
    held = (each.instruction for each in state.context.held())
    latest = {(each.kind, each.name): each for each in (*held, *map(skill_instruction, skills_in_use(state)))}
    # Of a file that went in part, only that part would matter, and the digest is of all of it.
    return [each for each in latest.values() if each.source and not (each.kind == "file" and split_lines(each.name)[1])]


class SourceWatch:
    """It keeps each file's digest, so that one which has not changed costs a `stat`. Its methods block."""

    def __init__(self, limit: int = FILE_LIMIT) -> None:
        self._limit = limit
        self._digests: dict[str, tuple[tuple[int, ...], str]] = {}

    def changes(self, instructions: Iterable[Instruction], seen: Mapping[str, Seen], told: Set[str]) -> list[Notice]:
        """A notice for each change that was not `told`. One that the model made or has `seen` is no news."""
        notices = []
        for each in instructions:
            now = self.digest(each.source)
            by_tools = seen.get(real(each.source).as_uri()) if each.kind in ("file", "inlined_file") else None
            known = by_tools.digest if by_tools else "?"
            subject = f"{each.source} {each.digest} {now}"
            if now != each.digest and not now.startswith(known) and subject not in told:
                notices.append(_changed(each, subject) if now else _vanished(each, subject))
        return notices

    def digest(self, path: str) -> str:
        """Empty if it cannot be read."""
        try:
            status = os.stat(path)
        except OSError:
            return ""
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if path not in self._digests or self._digests[path][0] != stamp:
            self._digests[path] = (stamp, _digest_on_disk(path, self._limit))
        return self._digests[path][1]


def _digest_on_disk(path: str, limit: int = FILE_LIMIT) -> str:
    try:
        return digest_of(read_bytes(path, limit))
    except (FileNotFoundError, Unreadable):
        return ""


def _changed(instruction: Instruction, subject: str) -> Notice:
    way = _WAYS_TO_TAKE_IT.get(instruction.kind, "send its command again to take the new one")
    if instruction.kind == "standing_file" and instruction.lifetime != "permanent":
        way = "attach it to send the new one"
    message = f"{instruction.label} has changed on disk, and the model has the earlier text: {way}."
    return Notice("source_changed", message, subject=subject)


def _vanished(instruction: Instruction, subject: str) -> Notice:
    message = (
        f"The file of {instruction.label} is gone or unreadable: {instruction.source}. "
        "The model keeps the text that it has, but it cannot be loaded again until you restore the file."
    )
    return Notice("source_missing", message, subject=subject)


def upgraded_plugins(skills: Iterable[SkillVersion], told: Set[str]) -> Iterator[Notice]:
    """An upgrade leaves the old revision's files as they are, so only the store's index shows it."""
    stored = [each.source for each in skills if Path(each.source.plugin_root or "").is_relative_to(plugin_store())]
    installed = {str(folder.path) for folder in enabled_plugin_folders([])} if stored else set()
    for source in stored:
        if source.plugin_root not in installed and (subject := f"{source.path} replaced") not in told:
            message = (
                f"The plugin of /{source.name} was upgraded, disabled or removed, and the model has the earlier text. "
                "To take a new revision, /reload and select it again."
            )
            yield Notice("source_changed", message, subject=subject)


def edited_skills(skills: Iterable[SkillVersion], catalog: Catalog) -> tuple[tuple[str, ...], list[str]]:
    """For `/reload`: the skills to send again, and what to tell the user. A skill is never moved to another file."""
    edited, said = [], []
    for skill in skills:
        name, digest = skill.source.name, _digest_on_disk(skill.source.path)
        winner = catalog.skills.get(name)
        if digest and digest != skill.file_digest:
            edited.append(name)
            said.append(f"skill {name} was edited (the next request has its new text)")
        if winner and winner.source.path != skill.source.path:
            said.append(f"skill {name} now comes from another file (select it again to take that one)")
    return tuple(edited), said
