"""What the user is shown of a plugin before agreeing to it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from evener_tui.config.trust import users_trust
from evener_tui.extensions.commands.discovery import SlashCommand, discover_commands
from evener_tui.extensions.commands.template import FileReference
from evener_tui.extensions.hooks.files import plugin_sources, read_hooks
from evener_tui.extensions.plugins.installed import installations
from evener_tui.extensions.plugins.manifest import PluginFolder, load_plugins
from evener_tui.extensions.plugins.plugins import Candidate
from evener_tui.extensions.roles import discover_roles
from evener_tui.extensions.roots import plugin_roots
from evener_tui.extensions.runnables import plugin_offers, span_offers
from evener_tui.extensions.skills.advertisement import CATALOG_LIMIT, advertise
from evener_tui.extensions.skills.discovery import Skill, discover_skills
from evener_tui.extensions.skills.skill_file import SkillError, load_skill
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.protocol.plugins import Held, PluginReview
from evener_tui.protocol.review import marked, review_lines
from evener_tui.text import counted, one_line, short_number


def review(candidate: Candidate, tokens: Callable[[str], int]) -> PluginReview:
    """`tokens` estimates the size of a text."""
    plugin, diagnostics = candidate.plugin, list(candidate.diagnostics)
    skills = list(discover_skills(list(plugin_roots([plugin], "skills")), diagnostics).values())
    commands = discover_commands(list(plugin_roots([plugin], "commands")), diagnostics)
    roles = discover_roles(list(plugin_roots([plugin], "agents")), diagnostics)
    sizes = (counted(len(skills), "skill"), counted(len(commands), "command"), counted(len(roles), "role"))
    lines = [*_identity(candidate), f"  {', '.join(sizes)}, named /{plugin.name}:…"]
    if listed := advertise(skills, CATALOG_LIMIT, trusted=True, with_paths=False).text:
        lines.append(f"  Listing its skills adds ~{short_number(tokens(listed))} tokens to every request.")
    lines += _warnings(candidate, diagnostics, commands)
    contents = [Held("skill", each.info.name, each.info.description, _size(each, tokens)) for each in skills]
    contents += [Held("command", each.info.name, each.info.description, tokens(each.body)) for each in commands]
    contents += [Held("role", name, each.description, tokens(each.prompt)) for name, each in roles.items()]
    digest = "" if candidate.is_installed else candidate.digest
    return PluginReview(candidate.key, tuple(lines), tuple(_runnables(candidate)), tuple(contents), digest)


def _identity(candidate: Candidate) -> Iterator[str]:
    plugin = candidate.plugin
    yield f"{candidate.key} {one_line(plugin.version, 40)}".rstrip()
    if plugin.description:
        yield f"  {one_line(plugin.description, 300)}"
    yield f"  From {candidate.origin}" + (f", commit {candidate.commit[:12]}" if candidate.commit else "")


def _warnings(candidate: Candidate, diagnostics: list[Diagnostic], commands: list[SlashCommand]) -> Iterator[str]:
    for source in plugin_sources(candidate.plugin):
        read_hooks(source, None, diagnostics)
    for each in diagnostics:
        if not each.advisory or each.category in ("component_not_loaded", "not_acted_on"):
            text = one_line(str(each).replace(f"{candidate.plugin.root}{os.sep}", ""), 500)
            yield f"  {'note' if each.advisory else 'warning'}: {text}"
    for text in (*candidate.left_out, *_name_clashes(candidate)):
        yield f"  warning: {one_line(text, 500)}"
    files = {part.path for command in commands for part in command.parts() if isinstance(part, FileReference)}
    if files:
        yield f"Its commands send these project files to the model, where they exist: {', '.join(sorted(files))}"


def _size(skill: Skill, tokens: Callable[[str], int]) -> int:
    try:
        return tokens(load_skill(skill.source).document)
    except SkillError:
        return 0  # a diagnostic says why


def _name_clashes(candidate: Candidate) -> Iterator[str]:
    for key, other in installations().items():
        if key != candidate.key and other.enabled and key.partition("@")[0] == candidate.plugin.name:
            yield f"{key} has the same name. Only the one installed first loads: disable the other."


def _runnables(candidate: Candidate) -> Iterator[str]:
    """The staged copy is what gets installed, so agreeing to it confirms exactly these."""
    items = [each.runnable for each in plugin_offers(candidate.plugin, candidate.key)]
    if not items:
        yield "It runs no shell commands by itself."
    current = installations().get(candidate.key)
    if current:
        installed = load_plugins([PluginFolder(Path(current.install_path), current.marketplace_entry)], [])
        spans = {each.runnable.digest for plugin in installed for each in span_offers(plugin, candidate.key)}
        items = marked(items, {*spans, *users_trust().confirmed})
    yield from review_lines(items, mark_new=current is not None, with_sources=False)
