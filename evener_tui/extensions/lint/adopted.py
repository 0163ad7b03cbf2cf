"""What Claude Code's files ask for that is not acted on here. Only a fault in a file fails a check."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from evener_tui.config.options import Permissions, is_looser
from evener_tui.extensions.catalog import Catalog
from evener_tui.extensions.claude.setup import CLAUDE_MODES, SettingsFile
from evener_tui.extensions.commands.template import FileReference, Placeholder, Span, parse_template
from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.environment.settings import Settings
from evener_tui.extensions.frontmatter import parse_optional
from evener_tui.extensions.roots import rule_files
from evener_tui.extensions.skills.skill_file import UNSUPPORTED_CONTROLS
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.text import one_line

# Each is acted on, only describes the file, or is reported when the file is read.
_SHARED = ("name", "description", "license", "version", "metadata", "compatibility", "hooks", "allowed-tools")
_OF_PROMPTS = (*_SHARED, *UNSUPPORTED_CONTROLS, "disable-model-invocation")
_KNOWN = {
    "skill": {*_OF_PROMPTS, "user-invocable"},
    "command": {*_OF_PROMPTS, "argument-hint"},
    "role": {*_SHARED, "tools", "disallowedTools", "maxTurns", "skills", "model"},
    "rule": {"name", "description", "paths"},
}
_UNFILLED = re.compile(r"\$\{CLAUDE_\w+\}")


def not_honoured(settings: Settings, catalog: Catalog) -> list[Diagnostic]:
    files = [file for setup in settings.setups for file in setup.settings]
    found = [each for file in files for each in settings_findings(file, settings.permissions)]
    paths: dict[str, Iterable[Path | str]] = {
        "skill": (each.source.path for each in catalog.skills.values() if each.root.adopted),
        "command": (each.path for each in catalog.commands.values() if each.plugin and each.plugin.adopted),
        "role": (each.source for each in catalog.roles.values() if each.adopted),
        "rule": (path for setup in settings.setups if setup.adopted for path in rule_files(setup, [])),
    }
    return found + [each for kind, some in paths.items() for path in some for each in _file_findings(kind, path)]


def settings_findings(file: SettingsFile, mode: Permissions = "ask") -> list[Diagnostic]:
    findings = Findings(file.path)
    for message in file.problems:
        findings.add("invalid_settings", message, "Correct it.")
    for message in file.ignored:
        findings.add("not_acted_on", message, "Leave it if Claude Code needs it.")
    if file.mode and is_looser(file.mode, mode):
        message = f"`defaultMode` is {CLAUDE_MODES[file.mode]}, but a set-up can only tighten the mode."
        findings.add("not_acted_on", message, f'Set `permissions = "{file.mode}"` in your launch.toml.')
    return findings.items


def _file_findings(kind: str, path: Path | str) -> Iterator[Diagnostic]:
    markdown, findings = Findings(path).read(parse_optional)[1], Findings(path)
    if markdown is None:
        return
    for key, field in markdown.fields.items():
        if key not in _KNOWN[kind]:
            message = f"A {kind}'s `{one_line(key, 60)}` is not acted on."
            findings.add("not_acted_on", message, "Leave it if Claude Code needs it.", field=key, line=field.line)
    if kind == "role" and not re.fullmatch(r"|inherit|.*/.*", model := markdown.text("model")):
        message = f"A role's `model: {one_line(model, 40)}` names no provider, so the session's model is used."
        findings.add("not_acted_on", message, "Write PROVIDER/NAME.", field="model", line=markdown.fields["model"].line)
    for part in parse_template(markdown.body, markdown.body_line) if kind == "skill" else ():
        if isinstance(part, Span) or (isinstance(part, Placeholder) and _is_filled_elsewhere(part)):
            message = "A skill expects its arguments or shell spans to be filled in, but goes as it is written."
            findings.add("not_acted_on", message, "If it needs that, move it to .claude/commands.", line=part.line)
            break
    for left in dict.fromkeys(_left_as_text(markdown.body)) if kind == "command" else ():
        message = f"A command's {left} stays as it is written."
        findings.add("not_acted_on", message, "Leave it if the model can do without.")
    yield from findings.items


def _is_filled_elsewhere(part: Placeholder) -> bool:
    return part.name.startswith("ARGUMENTS") or (part.number is not None and not part.in_code)


def _left_as_text(body: str) -> Iterator[str]:
    for part in parse_template(body):
        if isinstance(part, FileReference) and part.path.startswith(("~/", "/", "../")):
            yield "`@` before a path outside the project"
        elif isinstance(part, str):
            yield from (f"`{name}`" for name in _UNFILLED.findall(part))
