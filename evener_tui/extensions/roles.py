"""Finding the roles that a delegate can take."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.extensions.commands.template import PLUGIN_ROOT
from evener_tui.extensions.diagnostics import Findings, Reader
from evener_tui.extensions.frontmatter import Markdown, name_despite_errors, parse_optional
from evener_tui.extensions.roots import Root, markdown_files
from evener_tui.extensions.skills.skill_file import catalog_name
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.rules.language.tool_names import CLAUDE_NAMES, OUR_NAMES
from evener_tui.system.files import read_bytes

_TOOLS = {*CLAUDE_NAMES, "skill", "compact_context", "web_search", "*"}


class Role(Struct, frozen=True):
    name: str
    description: str
    prompt: str
    model: str = ""
    tools: tuple[str, ...] | None = None  # None: all that the parent has
    skills: tuple[str, ...] = ()
    plugin: str | None = None
    problem: str = ""  # a broken role keeps its name, so that its fault never exposes a lower one
    disallowed_tools: tuple[str, ...] = ()
    max_steps: int | None = None
    source: str = ""
    adopted: bool = False  # it is of a Claude Code set-up


def discover_roles(roots: Sequence[Root], diagnostics: list[Diagnostic], read: Reader = read_bytes) -> dict[str, Role]:
    roles = (_read_role(path, root, diagnostics, read) for root in roots for path in markdown_files(root, diagnostics))
    return dict(sorted({role.name: role for role in roles}.items()))


def _read_role(path: Path, root: Root, diagnostics: list[Diagnostic], read: Reader) -> Role:
    findings = Findings(path)
    data, markdown = findings.read(parse_optional, read if root.is_projects else read_bytes)
    if markdown:
        role = _role(markdown, path, root, findings)
    else:
        name = catalog_name(name_despite_errors(data)) or catalog_name(path.stem)
        plugin = root.plugin.name if root.plugin else None
        role = Role(f"{plugin}:{name}" if plugin else name, "", "", plugin=plugin)
    diagnostics += findings.items
    problem = str(findings.problems[0]) if findings.problems else ""
    return replace(role, problem=problem, source=str(path), adopted=root.adopted)


def _role(markdown: Markdown, path: Path, root: Root, findings: Findings) -> Role:
    plugin = root.plugin.name if root.plugin else None
    name = catalog_name(markdown.text("name") or path.stem)
    findings.name = f"{plugin}:{name}" if plugin else name
    findings.note_compatibility(markdown, ("hooks",))
    if not (name and markdown.text("description")):
        findings.add("invalid_metadata", "A role needs a plain name and a description.", "Add them.", line=1)
    tools = _names(markdown, "tools", findings)
    if tools is not None:
        tools = tuple(OUR_NAMES.get(name + narrowing, name + narrowing) for name, narrowing in _tools_in(tools))
        if unknown := [tool for tool in tools if tool not in _TOOLS and not tool.startswith("mcp__")]:
            message = f"The role does without tools that do not exist here: {', '.join(unknown)}."
            line = markdown.fields["tools"].line
            findings.add("unknown_tool", message, "Remove them unless another agent needs them.", line=line)
    skills = _names(markdown, "skills", findings) or ()
    description, model = markdown.text("description"), markdown.text("model")
    prompt = markdown.body.strip()
    prompt = prompt.replace(f"${PLUGIN_ROOT}", str(root.plugin.root)) if root.plugin else prompt
    role = Role(findings.name, description, prompt, model, tools, skills, plugin)
    # `Bash(rm *)` takes away all of `shell`: a role has no rules of its own, and must not get more than it asked for.
    disallowed = _tools_in(_names(markdown, "disallowedTools", findings) or ())
    disallowed_tools = tuple(OUR_NAMES.get(name, name) for name, _ in disallowed)
    return replace(role, disallowed_tools=disallowed_tools, max_steps=_max_steps(markdown, findings))


def _tools_in(written: Sequence[str]) -> list[tuple[str, str]]:
    """Each name, and what narrows it. Spaces part them as commas do."""
    return re.findall(r"([\w*.-]+)(\s*\([^)]*\)?|:[^\s,]*)?", ",".join(written))


def _max_steps(markdown: Markdown, findings: Findings) -> int | None:
    field = markdown.fields.get("maxTurns")
    if field and re.fullmatch(r"[1-9]\d{0,5}", field.raw.strip("'\" ")):
        return int(field.raw.strip("'\" "))
    if field:
        message, fix = "`maxTurns` is not a positive number, so it is left out.", "Write a number, such as 20."
        findings.add("not_acted_on", message, fix, field="maxTurns", line=field.line)
    return None


def _names(markdown: Markdown, key: str, findings: Findings) -> tuple[str, ...] | None:
    field = markdown.fields.get(key)
    if field is None:
        return None
    if field.texts is None and not field.is_empty:  # a key with nothing after it has none
        fix = "Write a list, or names with commas between them."
        findings.add("invalid_metadata", f"`{key}` does not hold names.", fix, field=key, line=field.line)
    return tuple(name.strip() for text in field.texts or () for name in text.split(",") if name.strip())
