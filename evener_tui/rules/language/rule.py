"""A permission rule, and its syntax: `Tool` or `Tool(specifier)`, with Claude Code's tool names or ours."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.config.options import Action
from evener_tui.lazy_regex import lazy_regex
from evener_tui.problem import Problem
from evener_tui.rules.language.command_patterns import CommandPattern, fits, parse_command_pattern
from evener_tui.rules.language.host_patterns import HostPattern, parse_host_pattern
from evener_tui.rules.language.path_patterns import PathPattern, parse_path_pattern
from evener_tui.text import near_misses, one_line

# What a rule's specifier is matched against. A tool of the kind `tool` takes none.
Kind = Literal["command", "read", "write", "skill", "agent", "fetch", "tool", "read-only"]

READ_ONLY_RULE = "ReadOnlyCommands"
OUTSIDE_RULE = "Outside"  # as `Bash`, but it lets the command leave the sandbox of `auto`
RULE_LIMIT = 2000  # characters

# Each name that a rule may start with: its kind, and the tools of ours that it stands for without a specifier.
_NAMES: dict[str, tuple[Kind, tuple[str, ...]]] = {
    name: (kind, tuple(tools.split()))
    for names, kind, tools in tuple[tuple[str, Kind, str], ...](
        (
            ("Bash shell", "command", "shell"),
            ("Read", "read", "read_file grep glob"),
            ("read_file", "read", "read_file"),
            ("Grep grep", "read", "grep"),
            ("Glob glob LS", "read", "glob"),
            ("Edit", "write", "edit_file write_file apply_patch"),
            ("edit_file MultiEdit", "write", "edit_file apply_patch"),
            ("Write write_file", "write", "write_file apply_patch"),
            ("apply_patch", "write", "apply_patch"),
            ("Skill", "skill", "use_skill skill"),
            ("use_skill", "skill", "use_skill"),
            ("skill", "skill", "skill"),
            ("Agent Task delegate", "agent", "delegate"),
            ("WebFetch web_fetch", "fetch", "web_fetch"),
            ("compact_context", "tool", "compact_context"),
            ("AskUserQuestion ask_user", "tool", "ask_user"),
            ("TodoWrite todo", "tool", "todo"),
            ("BashOutput KillShell job", "tool", "job"),
            ("WebSearch web_search", "tool", "web_search"),
            ("NotebookEdit NotebookRead EnterPlanMode ExitPlanMode", "tool", ""),
            (READ_ONLY_RULE, "read-only", ""),
            (OUTSIDE_RULE, "command", ""),
        )
    )
    for name in names.split()
}
_ONLY_BY_WILDCARD = {"present_plan": ("present_plan",), "mcp__*": ("mcp__*",)}
_SHAPE = lazy_regex(r"(mcp__[\w*.-]+|[\w*]+)\s*(?:\((.*)\))?", re.ASCII)


class Rule(Struct, frozen=True, eq=False):
    """Rules compare by identity, which is quick: `parse_rule` gives the same one for the same arguments."""

    action: Action
    text: str
    source: str  # a file, a flag, or how the user chose it
    kind: Kind
    tools: tuple[str, ...]  # with no specifier, the rule is about every call of these; `*` is a wildcard
    specifier: str = ""
    base: Path | None = None  # where a path that starts with one slash starts; None for the project's root
    command: CommandPattern | None = None
    path: PathPattern | None = None
    host: HostPattern | None = None
    from_approval: bool = False  # the user kept it when asked about one call

    def __str__(self) -> str:
        return f"the {self.action} rule {self.text} ({self.source})"

    @property
    def label(self) -> str:
        """For a call's row."""
        if self.kind == "read-only":
            return "read-only set"
        return f"rule {self.specifier if self.command else self.text}"

    @property
    def is_outside(self) -> bool:
        return self.text.startswith(OUTSIDE_RULE)

    @property
    def spans_servers(self) -> bool:
        """Whether it has a wildcard in place of an MCP server's name. Claude Code skips such an allow rule."""
        return self.text.startswith("mcp__") and "*" in self.text.split("__")[1].partition("(")[0]

    def is_about(self, tool: str) -> bool:
        return any(fits(name.split("*"), tool) for name in self.tools)


@lru_cache(maxsize=8192)
def parse_rule(
    action: Action,
    text: str,
    source: str,
    base: Path | None = None,
    *,
    from_approval: bool = False,
    is_condition: bool = False,
) -> Rule:
    """Raises `Problem`, with the source, the text and what to change.

    As in Claude Code, `src/**` is at any depth in a deny or ask rule, but only at the top in a hook's condition.
    """
    try:
        rule = _parse(action, text.strip(), source, base, any_depth=action != "allow" and not is_condition)
        return replace(rule, from_approval=from_approval)
    except ValueError as error:
        shown = one_line(text, 200)
        raise Problem(f"{source}: the {action} rule `{shown}` cannot be understood: {error}.") from None


def as_outside_rule(text: str, source: str) -> str:
    """`Bash(docker *)`, as `[rules] outside` has it, is the allow rule `Outside(docker *)`."""
    rule = parse_rule("allow", text, source)
    if rule.kind != "command":
        raise Problem(f"{source}: the outside rule `{rule.text}` is not about a command, as is Bash(docker *).")
    return f"{OUTSIDE_RULE}({rule.specifier})" if rule.specifier else OUTSIDE_RULE


def rule_for_tool_in(text: str, source: str) -> Rule | None:
    """For a rule that cannot be understood: one that asks about every call of the tool that it seems to name."""
    written = re.match(r"\W*(mcp__[\w.-]+|\w*)", text, re.ASCII)
    assert written
    names = [name for name in _NAMES if name.lower() == written[1].lower() and _NAMES[name][1]]
    if written[1].startswith("mcp__"):
        names.append(written[1])
    return parse_rule("ask", names[0], source) if names else None


def _parse(action: Action, text: str, source: str, base: Path | None, *, any_depth: bool) -> Rule:
    if len(text) > RULE_LIMIT:
        raise ValueError(f"it is over the limit of {RULE_LIMIT:,} characters")
    if odd := next((each for each in text if not each.isprintable()), None):
        raise ValueError(f"it holds the invisible character U+{ord(odd):04X}; type it again")
    if not (shape := _SHAPE.fullmatch(text)):
        raise ValueError("write Tool or Tool(specifier), as in Bash(git diff *) or Read(./.env)")
    name, specifier = shape[1], shape[2] and shape[2].strip()
    if action == "allow" and "*" in name and not name.startswith("mcp__"):
        raise ValueError("name each tool that it allows")
    kind, tools = _meaning(name)
    if kind == "read-only" and action != "allow":
        raise ValueError("the read-only set can only be allowed")
    if name == OUTSIDE_RULE and action != "allow":
        raise ValueError("write Bash, which holds inside the sandbox and outside it")
    if specifier == "":
        raise ValueError(f"its brackets are empty; write {name} alone to mean every call")
    if specifier is None or (specifier == "*" and kind not in ("read", "write", "read-only")):
        return Rule(action, text, source, kind, tools)
    if kind in ("tool", "read-only"):
        raise ValueError(f"{name} takes nothing in brackets")
    if re.search(rf"\)[\s,]*({'|'.join(_NAMES)})\(", specifier):
        raise ValueError("it is several rules; give each by itself")
    if kind == "fetch" and not re.fullmatch(r"domain:\S+", specifier):
        raise ValueError(f"write {name}(domain:example.com)")
    restricts = action != "allow"
    command = parse_command_pattern(specifier, restricts=restricts) if kind == "command" else None
    if command and command.has_operator and not restricts:
        raise ValueError("each part of a command is allowed by itself; write a rule for each, without redirects")
    path = (
        parse_path_pattern(specifier, restricts=restricts, any_depth=any_depth) if kind in ("read", "write") else None
    )
    host = parse_host_pattern(specifier.removeprefix("domain:"), restricts=restricts) if kind == "fetch" else None
    return Rule(action, text, source, kind, (), specifier, base, command, path, host)


def _meaning(name: str) -> tuple[Kind, tuple[str, ...]]:
    if name.startswith("mcp__"):
        return "tool", (name, f"{name}__*")
    if "*" in name:
        known = {each: tools for each, (_, tools) in _NAMES.items()} | _ONLY_BY_WILDCARD
        matched = (tool for each, tools in known.items() if fits(name.split("*"), each) for tool in tools)
        return "tool", (*dict.fromkeys(matched), name)
    if name not in _NAMES:
        misses = [each for each in _NAMES if each.lower() == name.lower()] or near_misses(name, _NAMES)
        raise ValueError(f"no tool is called {name}" + "".join(f"; try {each}" for each in misses[:1]))
    return _NAMES[name]
