"""What is known about skills and commands, as journals store it and clients see it."""

from __future__ import annotations

from typing import Literal

import msgspec

from evener_tui.protocol.instructions import Instruction
from evener_tui.protocol.messages import Image


class Diagnostic(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    category: str
    advisory: bool  # shown only at full detail; the others need action
    message: str  # what is wrong
    source: str
    fix: str  # what to change
    name: str | None = None
    field: str | None = None
    line: int | None = None
    other_source: str | None = None
    suggestion: bool = False  # an advisory that not even `check --strict` fails on

    def __str__(self) -> str:
        place = self.source if self.line is None else f"{self.source}:{self.line}"
        return f"{place}: {self.message} {self.fix}"


class SkillInfo(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    name: str
    declared_name: str
    description: str
    available: bool
    user_invocable: bool
    disable_model_invocation: bool
    allowed_tools: tuple[str, ...]
    machine: str = ""  # the laptop that carried it here, if one did


Switch = Literal["on", "user_only", "off"]  # how far the user has turned a skill off, whatever its file says
# By scope, the plugins that hold a Claude Code set-up's commands. Their short names yield to every other name.
ADOPTED_PLUGINS = {"project": "claude-project", "user": "claude-user"}

CommandSource = Literal["project", "user", "plugin"]


class CommandInfo(msgspec.Struct, frozen=True, rename="camel"):
    name: str
    description: str
    argument_hint: str
    source: CommandSource
    plugin_name: str | None
    template: bool = False  # a template skill: the model may call it too
    takes_arguments: bool = False  # its body has a placeholder for them
    machine: str = ""  # as for a skill


class Inventory(msgspec.Struct, frozen=True, rename="camel"):
    """A catalog as a client sees it. Only diagnostics hold paths."""

    skills: tuple[SkillInfo, ...] = ()
    commands: tuple[CommandInfo, ...] = ()
    skill_diagnostics: tuple[Diagnostic, ...] = ()
    command_diagnostics: tuple[Diagnostic, ...] = ()


class SkillSource(msgspec.Struct, frozen=True, omit_defaults=True):
    """A skill's identity: enough to open the same file again, and to know it is the same skill."""

    name: str
    declared_name: str
    path: str  # as configured: links are not resolved
    plugin_root: str | None = None
    needs_name: bool = True  # otherwise its folder's name will do
    machine: str = ""  # as in `SkillInfo`


class SkillVersion(msgspec.Struct, frozen=True):
    """One reading of a skill, without its body."""

    source: SkillSource
    description: str
    file_digest: str  # SHA-256 of the original bytes
    rendered_digest: str  # SHA-256 of the document that the model gets
    disable_model_invocation: bool
    user_invocable: bool


class SpanRun(msgspec.Struct, frozen=True):
    command: str
    outcome: str  # "exit 0", "timed out after 10 s"
    ok: bool
    cut: bool = False  # its output was


class Expansion(msgspec.Struct, frozen=True, omit_defaults=True):
    """A command's text after its one pass, and what that pass did."""

    name: str
    text: str
    typed: bool = False  # from a leading `/name args`, not a chip
    ran: tuple[SpanRun, ...] = ()
    inlined: tuple[str, ...] = ()
    instructions: tuple[Instruction, ...] = ()  # the command, then each file that it inlined
    withheld: tuple[str, ...] = ()  # for each file that a rule or the sandbox kept out, a sentence
    with_typed_line: bool = False  # some arguments found no placeholder, so the line goes too
    images: tuple[Image, ...] = ()  # of an MCP server's prompt
