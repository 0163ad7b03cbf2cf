"""What a session finds around it: settings, trust, standing instructions and the catalog."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from evener_tui.config.files import Unreadable, decode_text, read_bytes
from evener_tui.config.folders import config_folder, project_levels
from evener_tui.config.options import Options
from evener_tui.config.settings import Adopted, Settings, load_settings, project_launch_files
from evener_tui.config.trust import trust_of
from evener_tui.extensions.advertisement import advertised
from evener_tui.extensions.catalog import Catalog, discover
from evener_tui.extensions.installed import enabled_plugin_folders
from evener_tui.extensions.manifest import PluginFolder
from evener_tui.problem import Problem
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.protocol.events import Notice
from evener_tui.protocol.instructions import Instruction, digest_of
from evener_tui.providers.tokens import estimate
from evener_tui.session.review import Reviewed, apply_review
from evener_tui.session.servers.discovery import FoundServers, find_servers
from evener_tui.text import printable

_FOLD_FROM = 3


STANDING_FILE = "AGENTS.md"


class StandingFile(NamedTuple):
    instruction: Instruction
    text: str


@dataclass
class Environment:
    cwd: Path
    settings: Settings
    catalog: Catalog
    trusted: bool
    instructions: list[StandingFile] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    reviewed: Reviewed = field(default_factory=Reviewed)
    servers: FoundServers = field(default_factory=FoundServers)

    @property
    def adopted(self) -> Adopted:
        return self.settings.adopted


def project_folder(name: str) -> Path:
    cwd = Path(os.path.abspath(os.path.expanduser(name)))
    if printable(str(cwd)) != str(cwd):
        raise Problem(f"{printable(str(cwd))} is not a directory with a plain name. Choose another.")
    if not os.path.isdir(cwd):
        raise Problem(f"{cwd} is not a directory. Create it, or choose another.")
    return cwd


def load_environment(cwd: Path, options: Options) -> Environment:
    """Reads many files: call it in a thread."""
    trust = trust_of(cwd)
    trusted = options.trust or trust is not None
    settings = load_settings(cwd, options, trusted=trusted)
    store_problems: list[Diagnostic] = []
    installed = enabled_plugin_folders(store_problems)
    reviewed = apply_review(cwd, settings, trust, installed)
    folders = [*map(PluginFolder, settings.plugin_dirs), *installed]
    catalog = discover(cwd, settings.skills_dirs, folders, disabled_plugins=options.disabled_plugins, trusted=trusted)
    catalog.skill_diagnostics += store_problems
    plugins = [plugin for plugin in catalog.plugins if plugin.name not in options.disabled_plugins]
    reviewed.keep_only(plugins)

    environment = Environment(cwd, settings, catalog, trusted, reviewed=reviewed)
    environment.servers = find_servers(cwd, plugins, reviewed, adopted=settings.adopted.user)
    _read_instructions(environment)
    notices = environment.notices
    notices += [Notice("settings", message) for message in settings.warnings]
    notices += [Notice("settings", message, "advisory", "unknown_key") for message in settings.advisories]
    if not trusted and (withheld := _withheld(environment)):
        message = f"This project is not trusted, so the model is not given {withheld}. /trust or --trust changes that."
        notices.append(Notice("untrusted_project", message))
    notices += reviewed.notices()
    notices += environment.servers.notices
    notices += diagnostic_notices("skill_diagnostic", catalog.skill_diagnostics)
    notices += diagnostic_notices("command_diagnostic", catalog.command_diagnostics)
    return environment


def diagnostic_notices(code: str, diagnostics: Iterable[Diagnostic]) -> list[Notice]:
    """A row for each diagnostic, but one row for many of a kind."""
    kinds: dict[tuple[str, bool], list[Diagnostic]] = defaultdict(list)
    for diagnostic in diagnostics:
        kinds[diagnostic.category, diagnostic.advisory].append(diagnostic)
    notices = []
    for (category, advisory), alike in kinds.items():
        details = tuple(map(str, alike))
        rows = [(detail, details[:0]) for detail in details]
        if len(alike) >= _FOLD_FROM:
            rows = [
                (
                    f"{details[0]} ({len(alike) - 1} more of this kind: `evener-tui check` lists them.)",
                    details,
                )
            ]
        notices += [Notice(code, text, "advisory" if advisory else "warning", category, more) for text, more in rows]
    return notices


def _project_instructions(cwd: Path) -> list[Path]:
    return [level / STANDING_FILE for level in project_levels(cwd)]


def read_standing_file(path: Path) -> StandingFile | None:
    """Nothing if it is absent or blank. Raises `Problem` if it is there and cannot be read."""
    try:
        data = read_bytes(path)
        text = decode_text(data).strip()
    except FileNotFoundError:
        if os.path.islink(path):
            raise Problem(f"{path} is a broken link; restore what it points to, or remove it.") from None
        return None
    except Unreadable as error:
        raise Problem(f"{path} {error}.") from None
    instruction = Instruction("standing_file", str(path), "permanent", str(path), digest_of(data), estimate(text))
    return StandingFile(instruction, text) if text else None


def _read_instructions(environment: Environment) -> None:
    project = _project_instructions(environment.cwd) if environment.trusted else []
    for path in dict.fromkeys([config_folder() / STANDING_FILE, *project]):
        try:
            if standing := read_standing_file(path):
                environment.instructions.append(standing)
        except Problem as error:
            environment.notices.append(Notice("instructions", f"{error} Until then the model is not given it."))


def _withheld(environment: Environment) -> str:
    cwd = environment.cwd
    described = advertised(environment.catalog.skills.values()) if environment.settings.model_invoked else []
    skills = sum(skill.root.scope == "project" for skill in described)
    parts = {
        "its skills' descriptions": skills,
        "its AGENTS.md": any(map(os.path.lexists, _project_instructions(cwd))),
        "its .evener/launch.toml": project_launch_files(cwd),
        "its roles": any(os.path.lexists(level / ".evener" / "agents") for level in project_levels(cwd)),
    }
    return " or ".join(part for part, exists in parts.items() if exists)
