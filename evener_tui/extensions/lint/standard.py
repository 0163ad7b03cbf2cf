"""Departures from the Agent Skills standard, which other agents may hold a skill to."""

from __future__ import annotations

import re

from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.frontmatter import Markdown
from evener_tui.extensions.skills.skill_file import UNSUPPORTED_CONTROLS
from evener_tui.text import near_misses

_LENGTHS = {"name": 64, "description": 1024, "compatibility": 500}
_BODY_LINES = 500
_CONTROLS = ("disable-model-invocation", "user-invocable")
_KNOWN = (
    *(*_LENGTHS, "license", "metadata", "allowed-tools"),
    *(*_CONTROLS, "argument-hint", *UNSUPPORTED_CONTROLS),  # the loader acts on these, or reports them
)


def lint_standard(markdown: Markdown, folder_name: str, findings: Findings) -> None:
    def depart(key: str, message: str, fix: str) -> None:
        findings.add("nonstandard", message, fix, field=key, line=markdown.fields[key].line, advisory=True)

    name = markdown.text("name")
    if name and (name != name.lower() or not re.fullmatch(r"[^\W_]+(?:-[^\W_]+)*", name)):
        depart("name", "Standard names are lower-case letters and digits, joined by single hyphens.", "Rename it.")
    elif name and name != folder_name:
        depart("name", f"The name differs from its folder's, `{folder_name}`.", "Make them the same.")
    for key, limit in _LENGTHS.items():
        if (length := len(markdown.text(key))) > limit:
            depart(key, f"`{key}` has {length:,} characters; the standard allows {limit:,}.", "Shorten it.")
    for key, field in markdown.fields.items():
        if key in _KNOWN:
            continue
        if control := _control_meant_by(key):
            message = f"`{key}` does nothing, though it looks like `{control}`."
            findings.add("misspelled_control", message, f"Write `{control}`.", field=key, line=field.line)
        else:
            depart(key, f"`{key}` is not a standard key.", "Move it under `metadata:`.")
    if (lines := markdown.body.count("\n")) > _BODY_LINES:
        message = f"The body has {lines:,} lines; the standard advises at most {_BODY_LINES}."
        fix = "Move detail into files beside it, and link to them."
        findings.add("nonstandard", message, fix, line=markdown.body_line, advisory=True)


def _control_meant_by(key: str) -> str | None:
    return next((control for control in near_misses(key, _CONTROLS) if abs(len(control) - len(key)) <= 2), None)
