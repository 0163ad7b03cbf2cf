"""Finding slash commands and template skills."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from evener_tui.extensions.commands.template import Part, Placeholder, Span, parse_template, takes_arguments
from evener_tui.extensions.diagnostics import Findings, Reader
from evener_tui.extensions.frontmatter import Markdown, name_despite_errors, parse_optional
from evener_tui.extensions.plugins.manifest import Plugin
from evener_tui.extensions.roots import Root, children, markdown_files, plugin_roots
from evener_tui.extensions.skills.discovery import skill_file_in
from evener_tui.extensions.skills.skill_file import NAME_LIMIT, UNSUPPORTED_CONTROLS, read_control
from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol.catalog import CommandInfo, Diagnostic
from evener_tui.protocol.instructions import digest_of
from evener_tui.system.files import read_bytes
from evener_tui.text import printable

_SHELL_BLOCK = lazy_regex(r"^[ \t]*```![ \t]*$", re.M)  # Claude Code runs these


class SlashCommand(msgspec.Struct, frozen=True):
    """A command as it was at discovery, body included: a session's commands do not change under it."""

    info: CommandInfo
    path: Path
    body: str
    body_line: int
    plugin: Plugin | None  # only a plugin's command may run a shell or read a file
    problem: str = ""  # a broken command keeps its name, so that a typo never runs another
    user_only: bool = False  # a template skill that the model may not call
    digest: str = ""  # of its file
    server: str = ""  # the MCP server whose prompt it is: it then has no file, and its text is fetched at each use

    def parts(self) -> Iterator[Part]:
        return parse_template(self.body, self.body_line)

    @property
    def counts_from_zero(self) -> bool:
        """Claude Code now calls the first word `$0`. Most commands were written when it was `$1`."""
        placeholders = (part for part in self.parts() if isinstance(part, Placeholder))
        return bool(self.plugin and self.plugin.adopted) and any(p.name == "0" and not p.in_code for p in placeholders)

    def spans(self) -> list[Span]:
        return [part for part in self.parts() if isinstance(part, Span)] if "!`" in self.body else []

    def runnable_spans(self) -> list[Span]:
        return [span for span in self.spans() if span.runnable] if self.plugin else []


def discover_commands(
    roots: Sequence[Root], diagnostics: list[Diagnostic], read: Reader = read_bytes
) -> list[SlashCommand]:
    """Every command, shadowed ones too, from the lowest precedence to the highest."""
    commands: list[SlashCommand] = []
    winners: dict[str, SlashCommand] = {}
    for root in roots:
        for path in _files(root, diagnostics):
            if command := _read_command(path, root, diagnostics, read):
                name = command.info.name
                hidden = winners.get(name)
                if hidden and not (hidden.info.machine and hidden.digest == command.digest):
                    message = f"`/{name}` hides {hidden.path}."
                    fix = "Rename one of them if you need both."
                    Findings(path, name, diagnostics).add(
                        "command_shadowed", message, fix, other_source=str(hidden.path)
                    )
                winners[name] = command
                commands.append(command)
    return commands


def _files(root: Root, diagnostics: list[Diagnostic]) -> list[Path]:
    files = markdown_files(root, diagnostics)
    if root.templates:
        for folder in (root.path / name for name in children(root, [])):
            if file := skill_file_in(children(Root(folder), diagnostics)):
                files.append(folder / file)
    return sorted(files)


def _read_command(path: Path, root: Root, diagnostics: list[Diagnostic], read: Reader) -> SlashCommand | None:
    findings = Findings(path)
    data, markdown = findings.read(parse_optional, read if root.is_projects else read_bytes)
    problem = "" if markdown else str(findings.items[0])
    declared = markdown.text("name") if markdown else name_despite_errors(data)
    command = _command(markdown or Markdown(""), declared, root, problem, findings)
    diagnostics += findings.items
    return command and replace(command, digest=digest_of(data))


def _command(markdown: Markdown, declared: str, root: Root, problem: str, findings: Findings) -> SlashCommand | None:
    path = Path(findings.source)
    name = path.stem
    if root.templates:
        name = declared or (path.parent.name if skill_file_in([path.name]) and path.parent != root.path else name)
        name = re.sub(r"[^a-z0-9-]", "", name.lower())
    pieces = [*path.parent.relative_to(root.path).parts, name] if root.adopted and path != root.path else [name]
    name = ":".join(pieces)
    if not all(re.fullmatch(rf"[^\s:]{{1,{NAME_LIMIT}}}", each) for each in pieces) or printable(name) != name:
        rule = "keep some of a-z, 0-9 and `-`" if root.templates else "hold no whitespace or colon"
        message = f"It is skipped: a name must {rule}, and have at most {NAME_LIMIT} characters."
        findings.add("invalid_command_name", message, "Rename it.")
        return None
    findings.name = f"{root.plugin.name}:{name}" if root.plugin else name
    if not problem and not markdown.body.strip():
        if root.templates:
            findings.add("empty_template", "It is skipped: its body is blank.", "Write its instructions.")
            return None
        findings.add("empty_command", "Its body is blank, so it sends only its arguments.", "Write its prompt.")
    findings.note_compatibility(markdown, UNSUPPORTED_CONTROLS)
    user_only = root.templates and _keeps_model_out(markdown, findings)
    if (given := markdown.fields.get("description")) and given.text is None:
        message, fix = "`description` is not a string, so it is left out.", "Write it as text, in quotes."
        findings.add("invalid_metadata", message, fix, field="description", line=given.line)
    plugin_name = root.plugin.name if root.plugin else None
    description = markdown.text("description")
    body = markdown.body.lstrip("\n")
    hint, takes = markdown.argument_hint, takes_arguments(body)
    info = CommandInfo(findings.name, description, hint, root.scope, plugin_name, root.templates, takes, root.machine)
    body_line = markdown.body_line + len(markdown.body) - len(body)
    command = SlashCommand(info, path, body.rstrip("\n"), body_line, root.plugin, problem, user_only)
    _note_spans(command, findings)
    if "$0" in body and command.counts_from_zero:
        return replace(command, info=replace(info, takes_arguments=True))
    return command


def _keeps_model_out(markdown: Markdown, findings: Findings) -> bool:
    """A control that cannot be read may have been meant to."""
    key = "disable-model-invocation"
    return key in markdown.fields and read_control(markdown, findings, key, default=True)


def _note_spans(command: SlashCommand, findings: Findings) -> None:
    if block := _SHELL_BLOCK.search(command.body):
        line = command.body_line + command.body.count("\n", 0, block.start())
        message, fix = "A ```! block stays as text.", "In a plugin, write each command on one line as !`command`."
        findings.add("shell_span_inert", message, fix, line=line)
    spans = command.spans()
    if spans and command.plugin is None:
        message = "Its shell spans stay as text: only a plugin's commands run them."
        findings.add("shell_span_inert", message, "Package it as a plugin to run them.", line=spans[0].line)
        return
    for span in spans:
        if not span.runnable:
            message = "This shell span holds $ARGUMENTS, which never reach a shell, so it stays as text."
            findings.add("shell_span_arguments", message, "Ask the model to run it instead.", line=span.line)


def spans_of(plugins: Sequence[Plugin]) -> Iterator[tuple[str, str]]:
    """Each shell command that these plugins can run: after the slash command that runs it, and by itself."""
    for command in discover_commands(list(plugin_roots(plugins, "commands")), []):
        for span in command.runnable_spans():
            yield f"/{command.info.name}: {span.command}", span.command
