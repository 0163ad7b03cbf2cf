"""Finding skills in their roots, and deciding which one owns each name."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from glob import iglob
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.roots import Root, children
from evener_tui.extensions.skills.skill_file import read_skill
from evener_tui.protocol.catalog import Diagnostic, SkillInfo, SkillSource, Switch
from evener_tui.system.files import bytes_or_empty

SKILL_FILE = "SKILL.md"


class Skill(Struct, frozen=True):
    """A name's winner as it was at discovery. Delivery reads the source again."""

    info: SkillInfo
    source: SkillSource
    root: Root
    problem: str = ""  # why it is unavailable
    switch: Switch = "on"


def discover_skills(roots: Sequence[Root], diagnostics: list[Diagnostic]) -> dict[str, Skill]:
    """Each name's winner, sorted. `roots` go from the lowest precedence to the highest."""
    return dict(sorted({skill.info.name: skill for skill in read_skills(roots, diagnostics)}.items()))


def read_skills(roots: Sequence[Root], diagnostics: list[Diagnostic]) -> list[Skill]:
    """Every skill that has a name, each winner after those that it hides."""
    rivals: dict[str, list[Skill]] = defaultdict(list)
    root_paths = {root.path for root in roots}
    for root in roots:
        prefix = f"{root.plugin.name}:" if root.plugin else ""
        plugin_root = str(root.plugin.root) if root.plugin else None
        needs_name = not (root.adopted or root.machine)
        for path in _skill_files(root, root_paths, diagnostics):
            file = read_skill(path, prefix, needs_name=needs_name)
            diagnostics += file.diagnostics
            if name := file.info.name:
                problem = next((str(item) for item in file.diagnostics if not item.advisory), "")
                source = SkillSource(name, file.info.declared_name, path, plugin_root, needs_name, root.machine)
                rivals[name].append(Skill(replace(file.info, machine=root.machine), source, root, problem))
    for *displaced, winner in rivals.values():
        diagnostics += [item for loser in displaced for item in _collision(winner.source, loser.source)]
    return [skill for skills in rivals.values() for skill in skills]


def skill_file_in(names: Sequence[str]) -> str | None:
    """Which of a folder's `names` is its skill, in whatever letter case."""
    return SKILL_FILE if SKILL_FILE in names else next((n for n in sorted(names) if n.lower() == "skill.md"), None)


def _skill_files(root: Root, root_paths: set[Path], diagnostics: list[Diagnostic]) -> Iterator[str]:
    names = children(root, diagnostics)
    folders = [os.path.join(root.path, name) for name in names]
    if skill_file_in(names) and root.holds_one:
        folders = [str(root.path)]
    elif skill_file_in(names) and root.path.parent not in root_paths:
        fix = f"Move it into a folder of its own, or add {root.path.parent} to `skills_dirs` in launch.toml."
        message = "A skill directly in a root is not loaded."
        Findings(root.path, items=diagnostics).add("nested_ignored", message, fix)
    for folder in folders:
        try:
            file = skill_file_in(os.listdir(folder))
        except OSError as error:
            if not (isinstance(error, NotADirectoryError) and os.path.exists(folder)):  # a plain file is no candidate
                Findings(folder, items=diagnostics).unreadable(error)
            continue
        if file is not None:
            path = os.path.join(folder, file)
            if file != SKILL_FILE:
                message = f"`{file}` is found here, but other agents on Linux would miss it."
                Findings(path, items=diagnostics).add("filename_case", message, f"Rename it to {SKILL_FILE}.")
            yield path
        elif deeper := _deeper_root(folder, root_paths):
            fix = f"Add {deeper} to `skills_dirs` in launch.toml, or move its skills up into {root.path}."
            message = "The skills deeper in this folder are not loaded."
            Findings(folder, items=diagnostics).add("nested_ignored", message, fix)


def _deeper_root(folder: str, root_paths: set[Path]) -> Path | None:
    for pattern in (f"*/{SKILL_FILE}", f"*/*/{SKILL_FILE}"):
        for found in sorted(iglob(pattern, root_dir=folder)):
            skill = Path(folder, found).parent
            if not {skill, skill.parent} & root_paths:
                return skill.parent
    return None


def _collision(winner: SkillSource, loser: SkillSource) -> list[Diagnostic]:
    findings = Findings(winner.path, winner.name)
    is_copy = loser.machine and bytes_or_empty(Path(winner.path)) == bytes_or_empty(Path(loser.path))
    if is_copy or os.path.realpath(winner.path) == os.path.realpath(loser.path):
        message = f"`{winner.name}` is the same file as {loser.path}."
        findings.add("collision", message, "Nothing needs to change.", other_source=loser.path, advisory=True)
    else:
        message = f"`{winner.name}` hides the skill of the same name in {loser.path}."
        findings.add("collision", message, "Rename or remove one of them.", other_source=loser.path)
    return findings.items
