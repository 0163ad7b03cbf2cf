"""The one set of secrets that this process knows. It only grows, so a value that was removed is still hidden."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from evener_tui.config.keys import configured_keys, key_files
from evener_tui.config.worktrees import checkout_of
from evener_tui.system.credentials import credential_places
from evener_tui.system.secret_files import FILE_LIMIT, FoundSecrets, Watch, read_secrets, take_secrets
from evener_tui.system.secret_patterns import Secret, private_key_lines, secrets_in_variable
from evener_tui.system.secrets import Secrets

PROJECT_FOLDERS = 5000  # that are searched for dotenv and key files, the shallowest first
_CREDENTIAL_FOLDERS = 100
_QUICK_LOOK = 100  # places


class _Known:
    def __init__(self) -> None:
        self._secrets = Secrets()
        self._adding, self._looking = threading.Lock(), threading.Lock()
        self._key_files, self._key_stamps = key_files(), [-1]
        self._credentials = Watch(map(str, credential_places()), _CREDENTIAL_FOLDERS, are_credentials=True)
        self._projects: dict[Path, Watch] = {}
        self._examples: set[str] = set()

    def current(self) -> Secrets:
        """A key can be added to `providers.toml` at any time, and a login can bring one."""
        stamps = [path.stat().st_mtime_ns for path in self._key_files if os.path.exists(path)]
        if stamps != self._key_stamps:
            self.add(configured_keys())
            self._add_unless_examples(_in_environment())
            self._key_stamps = stamps
        return self._secrets

    def add(self, secrets: Iterable[Secret]) -> Secrets:
        with self._adding:
            self._secrets = self._secrets.with_more(secrets)
            return self._secrets

    def look(self, projects: set[Path], first_places: int | None) -> None:
        with self._looking:
            found = FoundSecrets(_in_environment(), self._examples)
            self._credentials.look(found, first_places)
            for project in sorted(projects):
                found.examples.update(project.parts)  # or every path would be garbled
                self._projects.setdefault(project, Watch([str(project)], PROJECT_FOLDERS)).look(found, first_places)
            self._add_unless_examples(found.secrets)

    def look_at(self, paths: Iterable[Path]) -> None:
        found = FoundSecrets([], self._examples)
        for path in paths:
            read_secrets(str(path), found)
        self._add_unless_examples(found.secrets)

    def look_in(self, name: str, text: str) -> None:
        found = FoundSecrets([], self._examples)
        take_secrets(name, text[:FILE_LIMIT], found)
        self._add_unless_examples(found.secrets)

    def _add_unless_examples(self, secrets: list[Secret]) -> None:
        self.add(each for each in secrets if each.value not in self._examples)


def _in_environment() -> list[Secret]:
    return list(_in_variables(tuple(os.environb.items())))


@lru_cache(maxsize=1)
def _in_variables(variables: tuple[tuple[bytes, bytes], ...]) -> tuple[Secret, ...]:
    return tuple(each for pair in sorted(variables) for each in secrets_in_variable(*map(os.fsdecode, pair)))


_known: _Known | None = None
_making = threading.Lock()


def _the_known() -> _Known:
    global _known
    with _making:
        _known = _known or _Known()
        return _known


def known_secrets(text: str = "") -> Secrets:
    """As of now, with the private keys that are in `text`."""
    secrets = _the_known().current()
    lines = list(private_key_lines(text))
    return _the_known().add(lines) if lines else secrets


def hide(text: str) -> str:
    """Call it before text is cut, since a part of a value is not recognised. Never raises."""
    return text and known_secrets(text).hide(text)


def add_secrets(secrets: Iterable[Secret]) -> None:
    _the_known().add(secrets)


def find_secrets(project: Path, added_folders: Iterable[Path] = (), *, quickly: bool = False) -> None:
    """Takes in what is new in the environment, the user's credentials, these folders and a worktree's checkout. Blocks.

    `quickly` looks only at the top of each folder, and at the files that are known.
    """
    _the_known().look({project, checkout_of(project), *added_folders}, _QUICK_LOOK if quickly else None)


def find_secrets_in(*paths: Path) -> None:
    """For files that are about to be read, wherever they are. Blocks."""
    _the_known().look_at(paths)


def find_secrets_in_text(name: str, text: str) -> None:
    """As in a file of that name, for text that may not be on the disk."""
    _the_known().look_in(name, text)
