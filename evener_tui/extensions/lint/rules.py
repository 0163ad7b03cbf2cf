"""Lints for files that load, but will not do what their author meant."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from evener_tui.config.folders import project_levels
from evener_tui.extensions.commands.discovery import SlashCommand
from evener_tui.extensions.commands.template import INLINE_CODE, Placeholder, Span, lines_with_fences, parse_template
from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.environment.settings import Settings
from evener_tui.extensions.frontmatter import Markdown, parse_optional
from evener_tui.extensions.lint.standard import lint_standard
from evener_tui.extensions.skills.checks_file import CHECKS_FILE, checks_path, read_checks
from evener_tui.extensions.skills.discovery import Skill
from evener_tui.extensions.skills.lock import lint_lock
from evener_tui.extensions.skills.shelves import locked_shelf
from evener_tui.extensions.skills.skill_file import read_skill
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.protocol.controls import RESERVED_NAMES

_LINK = re.compile(r"\]\((?:<([^<>\n]++)>|([^\s()<]++))(?:\s++\"[^\"]*+\")?\)|^ {0,3}\[(?!\^)[^\]]++\]:\s++(\S++)\s*$")
_NOT_A_RELATIVE_PATH = re.compile(r"^(?:[A-Za-z][\w+.-]*:|[/~])|[$<{*]|\.\.\.")
_LINKED = re.compile(r"\](?:\(<?|:\s)([^\s()<>#?]++)")
_NAMED_FILE = re.compile(
    r"(?:(?:\$\{CLAUDE_SKILL_DIR\}|\{baseDir\})/(?P<own>[\w./-]++)|\$\{CLAUDE_PLUGIN_ROOT\}/(?P<plugins>[\w./-]++)"
    r"|(?<![\w./~$}>-])(?:\./)?(?P<bare>(?:scripts|references?|assets)/[\w./-]++))(?![*<{$\[])"
)
# A file that is only an example, or that the model is told to make.
_EXAMPLE_OR_OUTPUT = re.compile(r"(?i)\b(?:e\.g\.|(?:examples?|such as|create|write|save)\b)[^.]{0,80}$|\s>+ ?$")
_AWK_PROGRAM = re.compile(r"\b[gmn]?awk\b(?: +-[Fv] ?(?:'[^'\n]*'|\S+))* +'([^']*)'")


def lint_skill(skill: Skill, cwd: Path | None = None) -> list[Diagnostic]:
    findings = Findings(skill.source.path, skill.info.name)
    if shelf := locked_shelf(skill.source.path):
        lint_lock(shelf, findings, only=Path(skill.source.path).parent.name)
    markdown = read_skill(skill.source.path).markdown
    if markdown is not None:
        folder = Path(skill.source.path).parent
        _description_comment(markdown, findings)
        _hidden_name(skill.info.name, findings, markdown.fields["name"].line if "name" in markdown.fields else 1)
        _links(markdown, folder, findings)
        _named_files(markdown, skill, findings)
        _skill_spans(markdown, findings)
        lint_standard(markdown, folder.name, findings)
        for path in {checks_path(skill.source, cwd), folder / CHECKS_FILE}:
            if path and os.path.lexists(path):
                read_checks(path, markdown.body, Findings(path, skill.info.name, findings.items))
    return findings.items


def lint_command(command: SlashCommand) -> list[Diagnostic]:
    findings = Findings(command.path, command.info.name)
    if not command.problem and (markdown := findings.read(parse_optional)[1]):
        _description_comment(markdown, findings)
        _hidden_name(command.info.name, findings, 1)
        _awk_fields(command, findings)
        _stray_placeholders(command, findings)
        if command.info.template:
            _template(command, findings)
    return findings.items


def _prose(markdown: Markdown) -> Iterator[tuple[int, str]]:
    for number, (line, fenced) in enumerate(lines_with_fences(markdown.body), markdown.body_line):
        if not fenced:
            yield number, line


def _description_comment(markdown: Markdown, findings: Findings) -> None:
    field = markdown.fields.get("description")
    if field is None or not field.text or not (field.is_plain or markdown.unquoted_description):
        return
    if comment := re.search(r"[ \t](#.*)", field.raw):
        message = f"The rest of the description, `{comment[1]}`, became a YAML comment."
        fix = "Quote the whole description."
        looks_meant = comment[1].startswith("# ")
        findings.add("description_comment", message, fix, field="description", line=field.line, advisory=looks_meant)


def _hidden_name(name: str, findings: Findings, line: int) -> None:
    bare = name.rpartition(":")[2]
    if bare in RESERVED_NAMES:
        fix = "Rename it." if bare == name else f"Type /{name} in full, or rename it."
        message = f"In the TUI, the built-in /{bare} hides it."
        findings.add("builtin_name", message, fix, line=line, advisory=bare != name)


def _links(markdown: Markdown, folder: Path, findings: Findings) -> None:
    for number, line in _prose(markdown):
        for link in _LINK.finditer(INLINE_CODE.sub("", line)):
            target = re.split("[#?]", link[1] or link[2] or link[3])[0]
            if not re.search("[./]", target) or _NOT_A_RELATIVE_PATH.search(target):
                continue
            if not os.path.exists(folder / unquote(target)):
                fix = "Add the file, or correct the link: it starts at the skill's folder."
                findings.add("broken_link", f"The link to `{target}` leads to no file.", fix, line=number)


def _named_files(markdown: Markdown, skill: Skill, findings: Findings) -> None:
    """A bare `scripts/x.py` may be the plugin's or the project's, so it is missing only if none of them has it."""
    folder = Path(skill.source.path).parent
    plugin = [Path(skill.source.plugin_root)] if skill.source.plugin_root else []
    anywhere = [folder, *plugin, *folder.parents[1:3], *project_levels(folder)]
    seen = {found[1].removeprefix("./") for found in _LINKED.finditer(markdown.body)}  # `_links` has those
    for number, line in enumerate(markdown.body.split("\n"), markdown.body_line):
        for found in _NAMED_FILE.finditer(line):
            name = (found["own"] or found["plugins"] or found["bare"]).rstrip(".")
            bases = [folder] if found["own"] else plugin if found["plugins"] else anywhere
            is_file = "." in name.rpartition("/")[2] and not _EXAMPLE_OR_OUTPUT.search(
                line, max(0, found.start() - 100), found.start()
            )
            if bases and is_file and name not in seen and not any(os.path.exists(base / name) for base in bases):
                fix = "Add it to the skill's folder. If it is a file of the user's project, nothing needs to change."
                findings.add("missing_file", f"The body names `{name}`, which is not there.", fix, line=number)
            seen.add(name)


def _skill_spans(markdown: Markdown, findings: Findings) -> None:
    for number, line in _prose(markdown):
        if "!`" in line and any(isinstance(part, Span) for part in parse_template(line)):
            message = "This shell span never runs: a skill is delivered as it is written."
            findings.add("shell_span_inert", message, "Ask the model to run the command.", line=number)


def _awk_fields(command: SlashCommand, findings: Findings) -> None:
    """A span that runs is safe: arguments never reach it."""
    body = command.body
    for span in {span.command for span in command.runnable_spans()}:
        body = body.replace(f"!`{span}`", "")
    line, counted_to = command.body_line, 0
    for program in _AWK_PROGRAM.finditer(body):
        line, counted_to = line + body.count("\n", counted_to, program.start(1)), program.start(1)
        for part in parse_template(program[1], line):
            if isinstance(part, Placeholder) and part.number:
                message = f"awk's `${part.name}` is replaced when the command is given arguments."
                findings.add("awk_placeholder", message, f"Write `\\${part.name}`.", line=part.line)


def _stray_placeholders(command: SlashCommand, findings: Findings) -> None:
    """`$5` with no `$4` is more likely a price than a fifth argument."""
    numbered = [part for part in command.parts() if isinstance(part, Placeholder) and part.name.isdigit()]
    used = {0, *(int(part.name) for part in numbered)}
    for part in numbered:
        if part.name == "0" and not (part.in_code or command.counts_from_zero):
            message = "`$0` stays as it is: the first word of the arguments is `$1`."
            findings.add("stray_placeholder", message, "Write `$ARGUMENTS[0]` for the first word.", line=part.line)
        elif part.number and int(part.name) - 1 not in used and not part.in_code:
            message = f"`${part.name}` is replaced by word {part.name} of the arguments, or by nothing."
            findings.add(
                "stray_placeholder", message, f"If it is meant as text, write `\\${part.name}`.", line=part.line
            )


def _template(command: SlashCommand, findings: Findings) -> None:
    if not command.info.description and not command.user_only:
        message = "Without a description it is not in the model's list of template skills."
        findings.add("missing_description", message, "Add `description:` in frontmatter.", line=1, advisory=True)
    limit = Settings().template_limit
    if len(command.body) > limit and not command.user_only:
        message = f"By default the model gets {limit:,} of its {len(command.body):,} characters."
        fix = "Shorten it, or make it an ordinary skill, which is never cut."
        findings.add("template_cut", message, fix, line=command.body_line, advisory=True)
