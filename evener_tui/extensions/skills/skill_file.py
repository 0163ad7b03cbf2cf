"""One SKILL.md, read the same way for discovery and for delivery."""

from __future__ import annotations

import hashlib
import os
import re

import msgspec

from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.frontmatter import Markdown, name_despite_errors, parse_required
from evener_tui.problem import Problem
from evener_tui.protocol.catalog import Diagnostic, SkillInfo, SkillSource, SkillVersion
from evener_tui.protocol.document import render_document
from evener_tui.text import printable

NAME_LIMIT = 128
UNSUPPORTED_CONTROLS = ("context", "hooks", "agent", "model")


class SkillFile(msgspec.Struct, frozen=True):
    info: SkillInfo  # its name is empty if neither the file nor its folder gives a usable one
    diagnostics: list[Diagnostic]
    data: bytes
    markdown: Markdown | None


class LoadedSkill(msgspec.Struct, frozen=True):
    version: SkillVersion
    document: str


class SkillError(Problem):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def catalog_name(declared: str) -> str:
    """The name that people type, or nothing if `declared` cannot be one."""
    name = re.sub(r"\s+", "-", declared.strip())
    return name if len(name) <= NAME_LIMIT and printable(name) == name else ""


def read_skill(path: str, prefix: str = "", *, needs_name: bool = True) -> SkillFile:
    """`prefix` qualifies the name of a plugin's skill."""
    findings = Findings(path)
    data, markdown = findings.read(parse_required)
    declared = markdown.text("name") if markdown else name_despite_errors(data)
    # A file that cannot be loaded still takes a name, so that its fault never exposes a lower skill.
    bare = catalog_name(declared) or catalog_name(os.path.basename(os.path.dirname(path)))
    name = findings.name = prefix + bare if bare else None
    findings.items = [msgspec.structs.replace(item, name=name) for item in findings.items]
    fields = markdown or Markdown("")
    if markdown is not None:
        _check_identity(markdown, findings, needs_name or "name" in markdown.fields)
    hidden = read_control(fields, findings, "disable-model-invocation", default=False)
    invocable = read_control(fields, findings, "user-invocable", default=True)
    tools = _allowed_tools(fields, findings)
    findings.note_compatibility(fields, UNSUPPORTED_CONTROLS)
    available = not findings.problems
    info = SkillInfo(name or "", declared, fields.text("description"), available, invocable, hidden, tools)
    return SkillFile(info, findings.items, data, markdown)


def load_skill(source: SkillSource) -> LoadedSkill:
    """The skill as it is on disk now, provided that it is still the same skill."""
    file = read_skill(source.path, needs_name=source.needs_name)
    if not file.info.available or file.markdown is None:
        problem = next(item for item in file.diagnostics if not item.advisory)
        missing = problem.category == "unreadable_source" and not file.data
        raise SkillError("source_missing" if missing else "invalid_metadata", str(problem))
    if file.info.declared_name != source.declared_name:
        raise SkillError(
            "source_changed",
            f"{source.path} now declares the name `{file.info.declared_name}`, not `{source.declared_name}`. "
            "Restore the name, or /reload and select the new one.",
        )
    header = {"name": source.name, "source": source.path, "base_directory": os.path.dirname(source.path)}
    if source.plugin_root:
        header["plugin_root"] = source.plugin_root
    document = render_document("skill", header, file.markdown.body)
    version = SkillVersion(
        source,
        file.info.description,
        hashlib.sha256(file.data).hexdigest(),
        hashlib.sha256(document.encode()).hexdigest(),
        file.info.disable_model_invocation,
        file.info.user_invocable,
    )
    return LoadedSkill(version, document)


def _check_identity(markdown: Markdown, findings: Findings, needs_name: bool) -> None:
    for key in ("name", "description") if needs_name else ("description",):
        if key not in markdown.fields:
            findings.add("invalid_metadata", f"`{key}` is missing.", f"Add a `{key}:` line.", field=key, line=1)
        elif not markdown.text(key):
            fix = "Give it some text, in quotes if it looks like a number or a list."
            line = markdown.fields[key].line
            findings.add("invalid_metadata", f"`{key}` is not a non-blank string.", fix, field=key, line=line)
    if declared := markdown.text("name"):
        name, line = catalog_name(declared), markdown.fields["name"].line
        if not name:
            message = f"The name is over {NAME_LIMIT} characters or holds control characters."
            findings.add("invalid_metadata", message, "Use a short, plain name.", field="name", line=line)
        elif name != declared:
            message = f"The name holds whitespace, so the skill is called `{name}`."
            findings.add("name_normalized", message, f"Write `name: {name}`.", field="name", line=line)


def read_control(markdown: Markdown, findings: Findings, key: str, *, default: bool) -> bool:
    control = markdown.fields.get(key)
    if control is None:
        return default
    if control.boolean is None:
        message = f"`{key}` is `{control.raw}`, which is not a strict boolean."
        findings.add("invalid_control", message, "Write true or false, without quotes.", field=key, line=control.line)
        return default
    return control.boolean


def _allowed_tools(markdown: Markdown, findings: Findings) -> tuple[str, ...]:
    tools = markdown.fields.get("allowed-tools")
    if tools is None:
        return ()
    if tools.texts is None:
        message, fix = "`allowed-tools` is not a string or a list of strings.", "Make it one, or remove it."
        findings.add("invalid_metadata", message, fix, field="allowed-tools", line=tools.line)
    return tools.texts or ()
