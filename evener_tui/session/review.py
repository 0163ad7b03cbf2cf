"""A project's review: what it would run or allow, and which of that the user has confirmed."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evener_tui.config.folders import project_levels
from evener_tui.config.options import Options
from evener_tui.config.rules import Rule
from evener_tui.config.settings import Settings, load_settings
from evener_tui.config.trust import Trust, replace_trust, set_trust, trust_of
from evener_tui.extensions.commands import describe_spans
from evener_tui.extensions.manifest import PluginFolder, load_plugins
from evener_tui.extensions.runnables import runnables_of
from evener_tui.extensions.template import PLUGIN_ROOT
from evener_tui.problem import Problem
from evener_tui.protocol.events import Notice
from evener_tui.protocol.reports import ProjectPlugins
from evener_tui.protocol.review import Review, Runnable, marked, review_of
from evener_tui.text import counted


def project_plugins(settings: Settings) -> ProjectPlugins:
    """The first release's listing, with one digest for it all. Stored digests and released clients depend on it."""
    folders = tuple(map(str, settings.project_plugin_dirs))
    plugins = load_plugins(map(PluginFolder, settings.project_plugin_dirs), [])
    spans = tuple(describe_spans(plugins))
    digest = hashlib.sha256(repr((folders, spans)).encode()).hexdigest() if folders else ""
    return ProjectPlugins(folders, spans, digest)


@dataclass(frozen=True)
class _Proposal:
    items: dict[Runnable, Path | Rule]  # each with the plugin folder or the rule that it stands for
    plugins: ProjectPlugins

    def confirmed(self, trust: Trust | None) -> set[str]:
        if trust is None:
            return set()
        return {*trust.confirmed, *(self.in_first_listing() if trust.plugins_digest == self.plugins.digest else ())}

    def in_first_listing(self) -> set[str]:
        shown = set(self.plugins.spans)
        return {
            each.digest for each in self.items if each.kind == "plugin" or (each.kind == "span" and each.text in shown)
        }


def _proposal(cwd: Path, settings: Settings) -> _Proposal:
    project = project_levels(cwd)[0]

    def name(path: Path) -> str:
        return str(path.relative_to(project) if path.is_relative_to(project) else path)

    items: dict[Runnable, Path | Rule] = {}
    for folder in settings.project_plugin_dirs:
        items[Runnable("plugin", "plugin_dirs", name(folder))] = folder
        for plugin in load_plugins([PluginFolder(folder)], []):
            items |= dict.fromkeys(runnables_of(plugin, name(folder)), folder)
    items |= {Runnable("rule", name(Path(rule.source)), rule.text): rule for rule in settings.project_allow_rules}
    return _Proposal(items, project_plugins(settings))


def _as_if_trusted(cwd: Path) -> _Proposal:
    return _proposal(cwd, load_settings(cwd, Options(), trusted=True))


def apply_review(cwd: Path, settings: Settings, trust: Trust | None) -> list[Notice]:
    """Adds to `settings` the project's plugins and allow rules that are confirmed, and holds back other spans."""
    proposal = _proposal(cwd, settings)
    confirmed, users_own = proposal.confirmed(trust), set(settings.plugin_dirs)
    if trust and confirmed != set(trust.confirmed):
        # The first release's one digest cannot tell what changed, so each item is recorded while it still matches.
        with suppress(Problem):
            replace_trust(cwd, trust, Trust(trust.plugins_digest, tuple(sorted(confirmed))))
    waiting: list[Runnable] = []
    for item, subject in proposal.items.items():
        if item.digest not in confirmed:
            waiting.append(item)
            if item.kind == "span" and isinstance(subject, Path) and subject not in users_own:
                command = item.text.partition(": ")[2]
                spellings = (command, command.replace(f"${PLUGIN_ROOT}", str(subject)))
                settings.held_spans |= {(subject, each) for each in spellings}
        elif isinstance(subject, Rule):
            settings.rules.append(subject)
        elif item.kind == "plugin":
            settings.plugin_dirs.append(subject)
    return _notices(waiting)


def _notices(waiting: list[Runnable]) -> list[Notice]:
    kinds, notices = [each.kind for each in waiting], []
    if "plugin" in kinds:
        message = "This project names plugins, which can run programs. They are not loaded: review them with /trust."
        notices.append(Notice("unconfirmed_plugins", message))
    elif "span" in kinds:
        message = (
            "This project's plugins have new or changed shell commands. Those do not run: review them with /trust."
        )
        notices.append(Notice("unconfirmed_plugins", message))
    if rules := kinds.count("rule"):
        message = f"This project has {counted(rules, 'allow rule')} that you have not confirmed. Review with /trust."
        notices.append(Notice("unconfirmed_rules", message))
    return notices


def project_review(cwd: Path) -> Review:
    """What trusting the project would confirm. It reads files, and runs nothing."""
    proposal = _as_if_trusted(cwd)
    return review_of(marked(proposal.items, proposal.confirmed(trust_of(cwd))))


def trust_project(cwd: Path, *, review_digest: str = "", plugins_digest: str = "") -> None:
    """Trusts the project, and confirms what the user was shown.

    That is the whole review for a `review_digest`. A released client has only a `plugins_digest`, which says nothing
    of the other kinds: those stay as they were.
    """
    proposal = _as_if_trusted(cwd)
    if review_digest:
        if review_digest != review_of(proposal.items).digest:
            raise Problem("The project changed after it was listed, so nothing was confirmed. Review it again.")
        confirmed, plugins_digest = {each.digest for each in proposal.items}, proposal.plugins.digest
    else:
        others = {each.digest for each in proposal.items if each.kind not in ("plugin", "span")}
        confirmed = proposal.confirmed(Trust(plugins_digest)) | (proposal.confirmed(trust_of(cwd)) & others)
    set_trust(cwd, Trust(plugins_digest, tuple(sorted(confirmed))))
