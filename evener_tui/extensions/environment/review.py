"""The one review: what a project or the user's plugins would run or allow, and which of that is confirmed.

What is new or changed waits, and all else of its source goes on working.
"""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.config.folders import project_levels
from evener_tui.config.options import Options
from evener_tui.config.trust import (
    Adopted,
    Trust,
    confirm_users,
    replace_trust,
    repository_of,
    set_trust,
    trust_of,
    users_trust,
)
from evener_tui.config.worktrees import checkout_of
from evener_tui.extensions.catalog import discover
from evener_tui.extensions.claude.gateway import confirmed_gateway, gateway_offers
from evener_tui.extensions.claude.setup import SETTINGS_FILES
from evener_tui.extensions.claude.variables import Variable, environment_of, plugin_options_of, variable_runnable
from evener_tui.extensions.commands.discovery import spans_of
from evener_tui.extensions.commands.template import PLUGIN_ROOT, FileReference
from evener_tui.extensions.environment.links import LinkGuard
from evener_tui.extensions.environment.settings import Settings, load_settings
from evener_tui.extensions.environment.standing import Standing
from evener_tui.extensions.hooks.files import adopted_sources, own_source, project_sources, read_hooks
from evener_tui.extensions.mcp.sources import adopted_servers, project_servers
from evener_tui.extensions.plugins.installed import enabled_plugin_folders
from evener_tui.extensions.plugins.manifest import Plugin, PluginFolder, load_plugins
from evener_tui.extensions.roots import adopted_plugins
from evener_tui.extensions.runnables import (
    Offer,
    SpanOffered,
    hook_offers,
    plugin_offers,
    server_offers,
    span_offers,
    unattended_offers,
)
from evener_tui.problem import BadFile, Problem, Unreadable
from evener_tui.protocol.events import Notice
from evener_tui.protocol.reports import ProjectPlugins
from evener_tui.protocol.review import KINDS, Review, Runnable, Scope, marked, review_of
from evener_tui.rules.language.rule import Rule
from evener_tui.text import counted

T = TypeVar("T")

_FOLDER_LIMIT = 20_000  # of a project's, searched for standing files that lead outside it


class Reviewed(Struct):
    """Everything that is offered to a session, with each `Runnable.confirmed` set."""

    offers: dict[Scope, list[Offer]] = {}
    project_digests: frozenset[str] = frozenset()

    def has_confirmed(self, digest: str) -> bool:
        """For a project's links, which are judged as each is read and so are not among `offers`."""
        return digest in self.project_digests

    def confirmed(self, kind: type[T]) -> list[T]:
        return list(self._subjects(kind, confirmed=True))

    def waiting(self, kind: type[T]) -> list[T]:
        return list(self._subjects(kind, confirmed=False))

    def _subjects(self, kind: type[T], *, confirmed: bool) -> Iterator[T]:
        for offers in self.offers.values():
            for each in offers:
                if isinstance(each.subject, kind) and each.runnable.confirmed == confirmed:
                    yield each.subject

    def keep_only(self, plugins: Iterable[Plugin]) -> None:
        """Forgets what belongs to a plugin that is not loaded."""
        roots = {None, *(plugin.root for plugin in plugins)}
        self.offers = {scope: [e for e in offers if e.plugin_root in roots] for scope, offers in self.offers.items()}

    def notices(self) -> Iterator[Notice]:
        for scope, offers in self.offers.items():
            waiting = Counter(each.runnable.kind for each in offers if not each.runnable.confirmed)
            whose = "This project has" if scope == "project" else "Your plugins or your own set-up have"
            how = "/trust or `evener-tui trust`" if scope == "project" else "/trust user or `evener-tui trust --user`"
            for kind, count in waiting.items():
                noun, _, code, effect = KINDS[kind]
                message = f"{whose} {counted(count, noun)} that you have not confirmed. Review with {how}. {effect}"
                yield Notice(code, message.strip())


def project_plugins(settings: Settings) -> ProjectPlugins:
    """The first release's listing, with one digest for it all. Stored digests depend on it."""
    folders = tuple(map(str, settings.project_plugin_dirs))
    plugins = load_plugins(map(PluginFolder, settings.project_plugin_dirs), [])
    spans = tuple(text for text, _ in spans_of(plugins))
    digest = hashlib.sha256(repr((folders, spans)).encode()).hexdigest() if folders else ""
    return ProjectPlugins(folders, spans, digest)


class _Proposal(Struct, frozen=True):
    offers: list[Offer]
    plugins: ProjectPlugins
    bad_files: list[BadFile]

    @property
    def items(self) -> list[Runnable]:
        return list(dict.fromkeys(each.runnable for each in self.offers))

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
    """`settings` hold nothing of a project that is not trusted, and then only its servers are proposed."""
    roots = project_levels(cwd)[0], repository_of(cwd)

    def name(path: Path) -> str:
        return str(next((path.relative_to(root) for root in roots if path.is_relative_to(root)), path))

    offers: list[Offer] = []
    bad_files: list[BadFile] = []
    for folder in settings.project_plugin_dirs:
        offers.append(Offer(Runnable("plugin", "plugin_dirs", name(folder)), folder))
        for plugin in load_plugins([PluginFolder(folder)], []):
            offers += plugin_offers(plugin, name(folder), cwd)
    offers += [Offer(Runnable("rule", name(Path(r.source)), r.text), r) for r in settings.project_allow_rules]
    offers += server_offers(project_servers(cwd, bad_files), name)
    offers += [offer for each in project_sources(settings, cwd) for offer in hook_offers(each, name(each.path), cwd)]
    if settings.adopted.project:
        offers += _adopted_spans(settings, "project", name)
        offers += _variable_offers(settings, "project", name)
    return _Proposal(offers, project_plugins(settings), bad_files)


def _variable_offers(settings: Settings, scope: Scope, name: Callable[[Path], str]) -> Iterator[Offer]:
    """As in Claude Code, a project cannot set a plugin's options."""
    for file in (file for setup in settings.setups if setup.scope == scope for file in setup.settings):
        is_personal = scope == "user" or file.path.name == SETTINGS_FILES[1]
        for variable in (*environment_of(file), *(plugin_options_of(file) if scope == "user" else ())):
            yield Offer(variable_runnable(variable, name(file.path), is_personal=is_personal), variable)
    for setup in (each for each in settings.setups if each.scope == scope):
        yield from gateway_offers(setup, name)


def _link_offers(cwd: Path, settings: Settings) -> list[Offer]:
    """Reads all that any session could take from the project, which is too slow for a start."""
    links = LinkGuard(cwd, settings, lambda _: True)
    plugins = [PluginFolder(each, of_project=True) for each in settings.project_plugin_dirs]
    catalog = discover(cwd, (), plugins, trusted=True, setups=settings.setups, read=links.read)
    for command in (each for each in catalog.commands.values() if each.plugin and each.plugin.adopted):
        for part in (each for each in command.parts() if isinstance(each, FileReference)):
            with suppress(Unreadable, ValueError):
                links.follow(Path(os.path.normpath(cwd / part.path)))
    standing = Standing(cwd, settings, links).gather()
    for rule in standing.scoped:
        standing.add_adopted(rule.path, rule.setup)
    for folder, below, files in islice(os.walk(project_levels(cwd)[0]), _FOLDER_LIMIT):
        has_standing_files = ".claude" in below or any(name.startswith(("AGENTS.", "CLAUDE.")) for name in files)
        if has_standing_files:
            standing.add_folder(Path(folder))
        below[:] = sorted(set(below) - {".git", "node_modules", ".venv", ".cache"})
    return [Offer(line, None) for line in links.offered]


def from_home(path: Path) -> str:
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)


def _adopted_spans(settings: Settings, scope: Scope, name: Callable[[Path], str]) -> list[Offer]:
    plugins = adopted_plugins([each for each in settings.setups if each.scope == scope])
    return [offer for each in plugins for offer in span_offers(each, name(each.root / "commands"))]


def _users_offers(cwd: Path, settings: Settings, installed: Sequence[PluginFolder]) -> list[Offer]:
    """The spans of the user's own plugins are not among them: naming or installing the plugin confirmed those."""
    plugins = load_plugins([*map(PluginFolder, settings.plugin_dirs), *installed], [])
    offers = [offer for each in plugins for offer in unattended_offers(each, each.key or str(each.root), cwd)]
    offers += [Offer(Runnable("rule", from_home(Path(r.source)), r.text), r) for r in settings.adopted_allow_rules]
    for source in adopted_sources(settings, "user"):
        offers += hook_offers(source, from_home(source.path), cwd)
    if settings.adopted.user:
        offers += server_offers(adopted_servers(cwd, []), from_home)
        offers += _variable_offers(settings, "user", from_home)
    return offers + _adopted_spans(settings, "user", from_home)


def _own_hooks(cwd: Path) -> list[Offer]:
    """Writing the config folder's `hooks.json` is the user's yes."""
    hooks = (replace(hook, is_reviewed=False) for hook in read_hooks(own_source(), cwd, []))
    return [Offer(Runnable("hook", "hooks.json", hook.line, confirmed=True), hook) for hook in hooks]


def _marked(offers: Iterable[Offer], confirmed: Container[str]) -> list[Offer]:
    return [replace(each, runnable=marked([each.runnable], confirmed)[0]) for each in offers]


def apply_review(
    cwd: Path, settings: Settings, trust: Trust | None, installed: Sequence[PluginFolder] = ()
) -> Reviewed:
    """Adds to `settings` the plugins, allow rules and variables that are confirmed, and holds back the other spans."""
    proposal, users_own = _proposal(cwd, settings), list(settings.plugin_dirs)
    confirmed = proposal.confirmed(trust)
    if trust and confirmed != set(trust.confirmed):
        # The first release's one digest cannot tell what changed, so each item is recorded while it still matches.
        with suppress(Problem):
            replace_trust(cwd, trust, replace(trust, confirmed=tuple(sorted(confirmed))))
    users = _own_hooks(cwd) + _marked(_users_offers(cwd, settings, installed), users_trust().confirmed)
    projects = [each for each in proposal.offers if each.plugin_root not in users_own]
    reviewed = Reviewed({"user": users, "project": _marked(projects, confirmed)}, frozenset(confirmed))
    settings.rules += reviewed.confirmed(Rule)
    settings.plugin_dirs += reviewed.confirmed(Path)
    for variable in reviewed.confirmed(Variable):
        values = settings.plugin_options.setdefault(variable.plugin, {}) if variable.plugin else settings.variables
        values[variable.name] = variable.value
    settings.gateway = confirmed_gateway(reviewed.offers.values(), settings.variables)
    for span in reviewed.waiting(SpanOffered):
        spellings = (span.command, span.command.replace(f"${PLUGIN_ROOT}", str(span.plugin_root)))
        settings.held_spans |= {(span.plugin_root, each) for each in spellings}
    return reviewed


def _as_if_trusted(cwd: Path, adopted: Adopted | None = None) -> _Proposal:
    cwd = checkout_of(cwd)
    settings = load_settings(cwd, Options(), trusted=True, adopted=adopted)
    proposal = _proposal(cwd, settings)
    return replace(proposal, offers=proposal.offers + _link_offers(cwd, settings))


def project_review(cwd: Path, adopted: Adopted | None = None) -> Review:
    """What trusting the project would confirm. It reads files, and runs nothing."""
    proposal = _as_if_trusted(cwd, adopted)
    review = review_of(marked(proposal.items, proposal.confirmed(trust_of(cwd))))
    return replace(review, problems=tuple(map(str, proposal.bad_files)))


def trust_project(cwd: Path, *, review_digest: str = "") -> None:
    """Trusts the project, and confirms the review that has that digest. With none, no plugin or span is confirmed."""
    proposal, before = _as_if_trusted(cwd), trust_of(cwd)
    if review_digest:
        _require_unchanged(review_of(proposal.items), review_digest)
        confirmed, plugins_digest = {each.digest for each in proposal.items}, proposal.plugins.digest
    else:
        others = {each.digest for each in proposal.items if each.kind not in ("plugin", "span")}
        confirmed, plugins_digest = proposal.confirmed(before) & others, ""
    set_trust(cwd, Trust(plugins_digest, tuple(sorted(confirmed)), bool(before and before.adopted)))


def users_review(cwd: Path, options: Options, adopted: Adopted | None = None) -> Review:
    """What goes with the user to every project, as a session in `cwd` with these options would find it."""
    cwd = checkout_of(cwd)
    settings = load_settings(cwd, options, trusted=False, adopted=adopted)
    offers = _users_offers(cwd, settings, enabled_plugin_folders([]))
    return review_of(marked(dict.fromkeys(each.runnable for each in offers), users_trust().confirmed))


def confirm_users_review(cwd: Path, options: Options, review_digest: str) -> None:
    review = users_review(cwd, options)
    _require_unchanged(review, review_digest)
    confirm_users({each.digest for each in review.items})


def _require_unchanged(review: Review, digest: str) -> None:
    if review.digest != digest:
        raise Problem("Something changed after it was listed, so nothing was confirmed. Review it again.")
