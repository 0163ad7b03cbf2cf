"""What the user is shown of skills: those that are added, and those that a plan would change."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from evener_tui.config.secrets import hide
from evener_tui.config.worktrees import checkout_of
from evener_tui.extensions.lint.survey import Survey
from evener_tui.extensions.plugins.sources import Source
from evener_tui.extensions.roots import Root, skill_roots
from evener_tui.extensions.skill_store.planning import SkillPlan, state_of
from evener_tui.extensions.skills.contents import ContentFile, list_contents
from evener_tui.extensions.skills.discovery import read_skills
from evener_tui.extensions.skills.lock import LockEntry, changed_files, files_in, read_lock
from evener_tui.extensions.skills.shelves import shelves
from evener_tui.extensions.skills.skill_file import load_skill
from evener_tui.problem import Problem
from evener_tui.protocol.changes import FileDiff
from evener_tui.protocol.skill_store import AddedSkill, AddedSkills, SkillOffer, SkillsReview
from evener_tui.text import DRAWN_AS_NOTHING, counted, listed, one_line, short_number, without_credentials

Differ = Callable[[str, bytes | None, bytes | None], str]

_SCRIPT = re.compile(
    r".*\.(?:(?:ba|z|fi)?sh|py|[cm]?[jt]s|rb|pl|php|lua|r|ps1|bat|cmd|exe|jar|so|dylib)", re.IGNORECASE
)
_INVISIBLE = re.compile(f"[{DRAWN_AS_NOTHING}]")
# How emoji are spelled: one selector after a sign, and one joiner between two.
_IN_EMOJI = re.compile(
    "(?<=[\xa9\xae\u203c-\u27ff\u2900-\u2bff\U0001f000-\U0001faff])(?:\ufe0f?\u200d(?=[^\\w\\s])|\ufe0f)|\ufe0f\u20e3"
)
_SHOWN_FINDINGS = 20
_DIFFED_BYTES = 200_000  # of a file; comparing takes quadratic time
_SHOWN_BYTES = 8 << 20  # of all diffs, which must fit one message


def added_skills(cwd: Path) -> AddedSkills:
    rows, problems = [], []
    for shelf in shelves(cwd):
        try:
            entries = read_lock(shelf.lock)
        except Problem as error:
            entries = {}
            problems.append(str(error))
        for name, entry in sorted(entries.items()):
            state = state_of(shelf.folder / name, entry)[0]
            changes = changed_files(entry.files, files_in(shelf.folder / name)) if state == "changed" else []
            place = (without_credentials(entry.source), entry.path, entry.ref, entry.commit)
            rows.append(AddedSkill(name, shelf.scope, state, *place, entry.digest, tuple(changes)))
    return AddedSkills(tuple(rows), tuple(problems))


def review(plan: SkillPlan, cwd: Path, tokens: Callable[[str], int], differ: Differ) -> SkillsReview:
    """`tokens` estimates the size of a text, and `differ` makes a file's unified diff."""
    roots = [root for root in skill_roots(checkout_of(cwd), (), ()) if root.path != plan.shelf.folder]
    others = {each.info.name: each for each in read_skills(roots, [])} if plan.action == "add" else {}
    offers, room, note = [], _SHOWN_BYTES, ""
    for step in plan.steps:
        folder = plan.shelf.folder / step.name
        if step.new is None or step.new.entry is None:
            offers.append(SkillOffer(step.name, _origin(step.old) if step.old else ""))
            continue
        survey, files = Survey(), list_contents(step.new.copy).files
        survey.add_roots("skills", [Root(step.new.copy, holds_one=True)])
        (skill,) = survey.skills.values()
        size = f"~{short_number(tokens(load_skill(skill.source).document))} tokens · {counted(len(files), 'file')}"
        warnings = [*_invisible(files), *step.new.warnings, *_findings(survey, step.new.copy)]
        if step.old and step.old.source != step.new.entry.source:
            warnings.append(f"It replaces the one from {_origin(step.old)}.")
        if rival := others.get(skill.info.name):
            warnings.append(f"{rival.source.path} has the same name, so one will hide the other.")
        if plan.shelf.scope == "project" and plan.action == "add" and step.new.entry.source.startswith(("/", "file:")):
            note = "The source is a path on this machine. Elsewhere, a sync needs the same path."
        diffs = tuple(_diffs(folder, files, differ, room)) if step.was else ()
        room -= sum(len(each.diff) for each in diffs)
        offer = SkillOffer(
            step.name,
            _origin(step.new.entry),
            one_line(hide(skill.info.description), 220),
            size,
            tuple(each.name for each in files if _is_script(each)),
            tuple(one_line(hide(each), 600) for each in warnings),
            diffs,
        )
        offers.append(offer)
    return SkillsReview(str(plan.shelf.folder), tuple(offers), tuple(plan.unchanged), tuple(plan.refused), note)


def _origin(entry: LockEntry) -> str:
    return str(Source(entry.source, entry.path, sha=entry.commit))


def _is_script(file: ContentFile) -> bool:
    return file.runnable or _SCRIPT.fullmatch(file.name) is not None or file.read().startswith(b"#!")


def _findings(survey: Survey, copy: Path) -> Iterator[str]:
    found = sorted(survey.diagnostics(), key=lambda each: each.advisory)
    for each in found[:_SHOWN_FINDINGS]:
        level = " (suggestion)" if each.suggestion else " (advisory)" if each.advisory else ""
        yield f"{each.source}:{each.line or 1}: {each.category}: {each.message}{level}".replace(f"{copy}/", "")
    if rest := found[_SHOWN_FINDINGS:]:
        yield f"`check` has {counted(len(rest), 'more finding')}."


def _invisible(files: list[ContentFile]) -> Iterator[str]:
    for file in files:
        data = file.read()
        is_binary = b"\0" in data and not file.name.lower().endswith(".md")
        content = "" if is_binary else _IN_EMOJI.sub("", data.decode("utf-8-sig", errors="replace"))
        for place, text in ((f"The name {file.name}", file.name), (file.name, content)):
            if kinds := {each for each in set(text) if _is_invisible(each)}:
                counts = Counter(each for each in text if each in kinds)
                line = text.count("\n", 0, text.index(next(iter(counts)))) + 1
                codes = listed([f"U+{ord(each):04X}" for each in counts], 3)
                spelled = "".join(chr(ord(each) - 0xE0000) for each in re.findall("[\U000e0020-\U000e007e]", text))
                said = f"{place} has {counted(counts.total(), 'invisible character')}, from line {line}: {codes}."
                yield f"{said} They spell “{spelled}”." if spelled else said


def _is_invisible(character: str) -> bool:
    is_control = unicodedata.category(character) in ("Cc", "Cf", "Zl", "Zp")
    return (is_control and character not in "\t\n\r\f") or _INVISIBLE.match(character) is not None


def _diffs(folder: Path, files: list[ContentFile], differ: Differ, room: int) -> Iterator[FileDiff]:
    old, new = {each.name: each for each in list_contents(folder).files}, {each.name: each for each in files}
    for name in sorted({*old, *new}):
        before, after = (side[name].read() if name in side else None for side in (old, new))
        remarks = ["added"] if before is None else ["deleted"] if after is None else []
        if not remarks and old[name].runnable != new[name].runnable:
            remarks.append("now runnable" if new[name].runnable else "no longer runnable")
        texts = [each if each is None or b"\0" in each else each.replace(b"\r\n", b"\n") for each in (before, after)]
        diff, both = "", b"".join(filter(None, texts))
        if texts[0] != texts[1]:
            if b"\0" in both:
                remarks.append("binary")
            elif len(both) > min(2 * _DIFFED_BYTES, room):
                remarks.append("too large to show")
            else:
                diff = hide(differ(name, *texts))
                room -= len(diff)
        if diff or remarks:
            yield FileDiff(name, diff, ", ".join(remarks))
