"""What is the user's own on this machine, what of it may go to a host, and why the rest stays. All of it blocks."""

from __future__ import annotations

import os
import threading
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.config.folders import config_folder
from evener_tui.config.options import Options
from evener_tui.config.secrets import add_secrets, find_secrets, find_secrets_in, hide, known_secrets
from evener_tui.extensions.claude.gateway import gateway_secrets
from evener_tui.extensions.claude.variables import environment_of, plugin_options_of
from evener_tui.extensions.commands.discovery import discover_commands
from evener_tui.extensions.environment.settings import Settings, load_settings
from evener_tui.extensions.mcp.secrets import add_secrets_of
from evener_tui.extensions.mcp.sources import adopted_servers, users_servers
from evener_tui.extensions.roles import discover_roles
from evener_tui.extensions.roots import BUNDLED, Root, adopted_plugins, command_roots, role_roots, skill_roots
from evener_tui.extensions.skills.contents import ContentFile, list_contents
from evener_tui.extensions.skills.discovery import discover_skills, skill_file_in
from evener_tui.extensions.skills.skill_file import catalog_name
from evener_tui.extensions.skills.switches import TURNED_OFF, switched
from evener_tui.problem import Problem
from evener_tui.protocol.carry import Parcel, ParcelFile
from evener_tui.protocol.catalog import CommandInfo, SkillInfo
from evener_tui.protocol.instructions import digest_of
from evener_tui.rules.rule_lists import PROTECTED_NAMES
from evener_tui.system.encodings import as_utf8
from evener_tui.system.secret_files import is_secrets_file
from evener_tui.system.secret_patterns import private_key_lines, secrets_in_variable
from evener_tui.system.secrets import Secrets
from evener_tui.text import counted, listed, printable

_SEARCHED_AT_ONCE, _OVERLAP = 1 << 18, 1 << 14  # bytes; a longer search would hold up a key
_packing = threading.Lock()


class Belonging(Struct):
    kind: str  # skill, command, role, checks file or AGENTS.md
    name: str
    place: str  # on the host
    path: Path  # a file, or the SKILL.md of a folder
    info: SkillInfo | CommandInfo | None = None
    stays_because: str = ""
    user_only: bool = False
    # `pack` fills these in.
    parcel: Parcel = Parcel()
    files: dict[str, ContentFile] = {}  # by digest
    left_out: dict[str, str] = {}  # by name, why

    @property
    def label(self) -> str:
        return f"/{self.name}" if self.info else self.name

    @property
    def is_off(self) -> bool:
        return self.stays_because == TURNED_OFF


def summary(belongings: list[Belonging]) -> str:
    """Such as "3 skills, 1 role, AGENTS.md"."""
    kinds = Counter(each.kind for each in belongings)
    return ", ".join(kind if kind == "AGENTS.md" else counted(number, kind) for kind, number in kinds.items())


def _users_settings() -> Settings:
    return load_settings(config_folder(), Options(), trusted=False)


def find_belongings() -> list[Belonging]:
    """Only each name's winner, so that a host never has one that is hidden here."""
    found = list(_discovered())
    places = Counter(each.place for each in found)  # two roots may each have a file or folder of one name
    for each in (each for each in found if places[each.place] > 1):
        place = Path(each.place)
        may_take_name_from_place = each.name == catalog_name(place.name if each.kind == "skill" else place.stem)
        if each.stays_because or not may_take_name_from_place:
            each.place = each.place.replace("/", f"/{digest_of(each.name)[:6]}-")
    return found


def _discovered() -> Iterator[Belonging]:
    settings = _users_settings()
    setups = [each for each in settings.setups if each.scope == "user"]

    def own(roots: list[Root]) -> list[Root]:
        return [root for root in roots if not root.path.is_relative_to(BUNDLED)]

    skills = discover_skills(own(skill_roots(None, settings.user_skills_dirs, (), setups)), [])
    for name, skill in switched(skills).items():
        path = Path(skill.source.path)
        place = f"skills/{path.parent.name}"
        yield Belonging("skill", name, place, path, skill.info, skill.problem, skill.switch == "user_only")
    commands = {each.info.name: each for each in discover_commands(command_roots(None, adopted_plugins(setups)), [])}
    for name, command in commands.items():
        place, problem = f"commands/{command.path.name}", command.problem
        if command.info.template:
            place = f"templates/{name}" if skill_file_in([command.path.name]) else f"templates/{name}.md"
        if command.plugin:
            name, problem = name.partition(":")[2], "Claude Code's commands can run programs, so they never go."
        yield Belonging("command", name, place, command.path, command.info, problem)
    for name, role in discover_roles(own(role_roots(None, (), setups)), []).items():
        yield Belonging("role", name, f"agents/{Path(role.source).name}", Path(role.source), None, role.problem)
    for path in sorted(config_folder().glob("checks/[!.]*.toml")):
        if printable(path.name) == path.name:
            yield Belonging("checks file", f"checks/{path.name}", f"checks/{path.name}", path)
    if os.path.lexists(path := config_folder() / "AGENTS.md"):
        yield Belonging("AGENTS.md", "AGENTS.md", "AGENTS.md", path)


def pack() -> list[Belonging]:
    """Each with its parcel, or with why it stays. A file that has not changed since the last time is not read."""
    with _packing:
        belongings, contents = find_belongings(), {}
        _find_users_secrets()
        for each in belongings:  # all first, since one skill may hold what is in another's .env
            try:
                contents[each.place] = [] if each.stays_because else _files_of(each)
            except (Problem, OSError) as error:
                each.stays_because = _reason(error)
        secrets = known_secrets()
        for each in belongings:
            try:
                files = tuple(_packed(each, file, secrets) for file in contents.get(each.place, ()))
                each.parcel = Parcel(files, each.user_only)
            except (Problem, OSError) as error:
                each.stays_because = _reason(error)
        return belongings


def _find_users_secrets() -> None:
    """Those that a session on this machine would know. None need run here."""
    find_secrets(config_folder(), quickly=True)
    settings = _users_settings()
    add_secrets(gateway_secrets(settings.setups))
    for file in (file for each in settings.setups if each.scope == "user" for file in each.settings):
        for variable in (*environment_of(file), *plugin_options_of(file)):
            add_secrets(secrets_in_variable(variable.name, variable.value))
    for server in (*users_servers([]), *(adopted_servers(config_folder(), []) if settings.adopted.user else ())):
        add_secrets_of(server.definition)


def _reason(error: Problem | OSError) -> str:
    return hide(f"{error.filename} cannot be read: {error.strerror}." if isinstance(error, OSError) else str(error))


def _files_of(belonging: Belonging) -> list[ContentFile]:
    target = Path(os.path.realpath(belonging.path))  # discovery follows this one link wherever it leads
    main = ContentFile("", target, target.stat().st_size, runnable=False)
    if _never_goes(target.name):
        raise Problem(f"It is a link to {printable(target.name)}, which never goes.")
    is_folder = belonging.place.startswith(("skills/", "templates/")) and skill_file_in([belonging.path.name])
    if not is_folder:
        return [main]
    contents = list_contents(belonging.path.parent, "It")
    belonging.left_out = {name: why for name, why in contents.left_out.items() if name != belonging.path.name}
    files = [replace(main, name=belonging.path.name)]
    top = os.path.realpath(belonging.path.parent)
    for file in contents.files:
        if any(map(_never_goes, (*file.name.split("/"), *file.path.relative_to(top).parts))):
            find_secrets_in(file.path)
            belonging.left_out[file.name] = "keys and settings never go"
        elif file.name != belonging.path.name:
            files.append(file)
    return files


def _never_goes(name: str) -> bool:
    return name.lower().startswith(".env") or name.lower() in PROTECTED_NAMES or is_secrets_file(name)


def _packed(belonging: Belonging, file: ContentFile, secrets: Secrets) -> ParcelFile:
    status = file.path.stat()
    digest, size, held = _examined(file, (status.st_ino, status.st_mtime_ns, status.st_ctime_ns), secrets)
    if held:
        raise Problem(f"{file.name or 'It'} holds a secret ({listed(held)}).")
    belonging.files[digest] = file
    return ParcelFile(file.name, digest, size, file.runnable)


@lru_cache(maxsize=50_000)
def _examined(file: ContentFile, _stamp: object, secrets: Secrets) -> tuple[str, int, list[str]]:
    """Its digest and size, and the names of the secrets in it."""
    data, held = file.read(), set[str]()
    searched = as_utf8(data)
    for start in range(0, len(searched), _SEARCHED_AT_ONCE):
        text = searched[start : start + _SEARCHED_AT_ONCE + _OVERLAP].decode(errors="replace")
        held.update(secrets.with_more(private_key_lines(text)).names_in(text))
    return digest_of(data), len(data), sorted(held)
