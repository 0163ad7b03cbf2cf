"""`skills.lock`: where each added skill came from, and whether its files are still those."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import msgspec

from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.skills.contents import SkillContents, list_contents
from evener_tui.extensions.skills.shelves import LOCK_FILE, SkillShelf, locked_shelf
from evener_tui.problem import Problem, too_new
from evener_tui.system.files import read_optional_text, read_toml
from evener_tui.text import listed

LOCK_VERSION = 1
FOLDER_NAME = re.compile(r"(?=.{1,128}\Z)\w[\w.-]*")
_HEADER = "# Written by `evener-tui skill`. If two branches add skills, keep the lines of both."
_CONFLICT = re.compile(r"^(?:<{7}|={7}|>{7})", re.MULTILINE)


class LockEntry(msgspec.Struct, frozen=True, kw_only=True):
    commit: Annotated[str, msgspec.Meta(pattern=r"\A([0-9a-f]{40})?\Z")] = ""  # empty for a plain folder
    digest: str  # `exact_digest`
    files: dict[str, str]  # `file_digests`. The names are compared and shown, and never made into paths.
    path: str = ""  # within the source
    ref: str = ""  # what an update follows
    source: str  # a git address or a folder; a relative one starts at the project


def read_lock(path: Path) -> dict[str, LockEntry]:
    """By the name of each skill's folder, which is a plain one. Empty if there is no lock."""
    text = read_optional_text(path)
    return dict(_parsed(path, text)) if text and text.strip() else {}


@lru_cache(maxsize=4)
def _parsed(path: Path, text: str) -> Mapping[str, LockEntry]:
    if marker := _CONFLICT.search(text):
        line = text.count("\n", 0, marker.start()) + 1
        advice = "Keep both sides if they are different skills, and else one; then run `evener-tui skill sync`."
        raise Problem(f"{path} has git's conflict markers, from line {line}. {advice}")
    table = read_toml(path)
    if isinstance(version := table.get("version"), int) and version > LOCK_VERSION:
        raise too_new(path)
    if version != LOCK_VERSION or not table.keys() <= {"version", "skills"}:
        raise Problem(f"{path} must hold `version = {LOCK_VERSION}`, and then the skills under `[skills]`. Restore it.")
    entries, name = {}, "skills"
    try:
        for name, written in msgspec.convert(table.get("skills", {}), dict[str, object]).items():
            if not FOLDER_NAME.fullmatch(name):
                raise ValueError("it is not the plain name of a folder")
            entries[name] = msgspec.convert(written, LockEntry)
    except ValueError as error:
        raise Problem(f"{path} has an invalid entry, {name!r}: {error}. Restore it, or delete its lines.") from None
    return entries


def lock_text(entries: Mapping[str, LockEntry]) -> str:
    """TOML in which each line names its skill, so that no merge can give a line to another."""
    blocks = ("".join(_lines(_key(name), entries[name])) for name in sorted(entries))
    return "\n".join((_HEADER, f"version = {LOCK_VERSION}\n", "[skills]", *blocks, "# End\n"))


def _lines(key: str, entry: LockEntry) -> Iterator[str]:
    for field, value in msgspec.structs.asdict(entry).items():
        if field == "files":
            yield from (f"{key}.files.{_quoted(name)} = {_quoted(value[name])}\n" for name in sorted(value))
        elif value:
            yield f"{key}.{field} = {_quoted(value)}\n"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _quoted(name)


def _quoted(text: str) -> str:
    return msgspec.json.encode(text).decode()


def exact_digest(contents: SkillContents) -> str:
    """Of every name, byte and runnable bit."""
    rows = (f"{'755' if file.runnable else '644'} {file.digest()} {file.name}\n" for file in contents.files)
    return f"sha256:{hashlib.sha256(''.join(rows).encode()).hexdigest()}"


def file_digests(contents: SkillContents) -> dict[str, str]:
    """Blind to what a checkout changes: line ends and the runnable bit."""
    digests = dict.fromkeys(contents.left_out, "not a file")
    for file in contents.files:
        data = file.read()
        digests[file.name] = hashlib.sha256(data if b"\0" in data else data.replace(b"\r\n", b"\n")).hexdigest()[:32]
    return digests


def files_in(folder: Path) -> dict[str, str]:
    """`file_digests` of a folder that need not exist. What keeps one from being read takes the place of its files."""
    try:
        return file_digests(list_contents(folder)) if os.path.lexists(folder) else {}
    except (Problem, OSError) as error:
        return {f"({error})": "unreadable"}


def changed_files(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Each as its name, and what happened to it."""
    names = sorted(name for name in {*old, *new} if old.get(name) != new.get(name))
    return [f"{name} {'added' if name not in old else 'changed' if name in new else 'deleted'}" for name in names]


def unlike_lock(skill_file: str) -> str:
    """For a receipt: how the skill differs from its lock. Empty if it does not, or is in none. Blocks."""
    shelf, folder = locked_shelf(skill_file), Path(skill_file).parent
    try:
        entry = read_lock(shelf.lock).get(folder.name) if shelf else None
    except Problem:
        return f"{LOCK_FILE} cannot be read"
    changes = changed_files(entry.files, files_in(folder)) if entry else []
    return f"differs from {LOCK_FILE}: {listed(changes, 3)}" if changes else ""


def is_locked(skill_file: str) -> bool:
    shelf = locked_shelf(skill_file)
    return shelf is not None and Path(skill_file).parent.name in read_lock(shelf.lock)


def lint_lock(shelf: SkillShelf, findings: Findings, only: str | None = None) -> None:
    """Holds every skill of the lock against its folder, or `only` the one in that folder."""
    try:
        entries = read_lock(shelf.lock)
    except Problem as error:
        message = f"The file {str(error).removeprefix(str(shelf.lock)).strip()}"
        Findings(shelf.lock, items=findings.items).add("invalid_lock", message, "No skill is held to it until then.")
        return
    for name in entries.keys() & {only} if only else entries:
        about = Findings(shelf.folder / name, findings.name or name, findings.items)
        if not (files := files_in(shelf.folder / name)):
            fix = f"Run {shelf.command('sync')}, or {shelf.command(f'remove {name}')}."
            about.add("differs_from_lock", f"It is in {LOCK_FILE}, but not here.", fix)
        elif changes := changed_files(entries[name].files, files):
            fix = f"Run {shelf.command('sync')} if the lock has moved on. Otherwise undo the edit, or make the skill "
            fix += f"your own with {shelf.command(f'remove {name} --keep-files')}."
            about.add("differs_from_lock", f"It differs from {LOCK_FILE}: {listed(changes, 20)}.", fix)
