"""Finding the secrets in a project's dotenv and key files, and in the user's credentials."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from evener_tui.lazy_regex import lazy_regex
from evener_tui.system.encodings import as_utf8
from evener_tui.system.secret_patterns import Secret, private_key_lines, secrets_in_settings, secrets_in_variable

FILE_LIMIT = 1 << 20  # bytes that are read of each
_DOTENV = lazy_regex(r"\.env([._-].*)?|\.envrc(\..*)?|.*\.env(\..*)?|\.dev\.vars.*|\.flaskenv", re.IGNORECASE)
_EXAMPLE = lazy_regex(r"(.*[._-])?(example|sample|template|dist|tmpl)([._-].*)?", re.IGNORECASE)
_KEY_FILE = lazy_regex(r".*\.(pem|key|p8)|id_(rsa|dsa|ecdsa|ed25519)[^.]*", re.IGNORECASE)
_CREDENTIALS_FILE = lazy_regex(r"\.(npmrc|pypirc|netrc|pgpass|git-credentials)")
_NOT_SEARCHED = lazy_regex(r"\.git|node_modules|\.?venv|site-packages|__pycache__|\.tox|\.?(\w+[-_])?cache|logs")
# The formats that have no NAME=value: a netrc, a pgpass, and a file that is only a token.
_UNNAMED = lazy_regex(
    r"(?:^|\s)password[ \t]+([^\s=:]\S*)|^(?:[^:\n]*:){4}(\S+)\s*$|\A\s*([^\s=:]+)\s*\Z", re.MULTILINE
)


class FoundSecrets(NamedTuple):
    secrets: list[Secret]
    examples: set[str]  # the values in files such as `.env.example`


def is_secrets_file(name: str) -> bool:
    return bool(_DOTENV.fullmatch(name) or _KEY_FILE.fullmatch(name) or _CREDENTIALS_FILE.fullmatch(name))


def read_secrets(path: str, found: FoundSecrets, *, is_credentials: bool = False) -> None:
    """Adds what a file has, if it can be read."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            return
        with open(path, "rb") as file:
            text = as_utf8(file.read(FILE_LIMIT)).decode("utf-8-sig", errors="replace")
    except (OSError, ValueError):
        return
    take_secrets(os.path.basename(path), text, found, is_credentials=is_credentials)


def take_secrets(name: str, text: str, found: FoundSecrets, *, is_credentials: bool = False) -> None:
    """Any file can hold a private key; for the rest, its name decides."""
    if is_credentials or _CREDENTIALS_FILE.fullmatch(name):
        found.secrets.extend(secrets_in_settings(text))
        for values in _UNNAMED.findall(text) if name.endswith(("netrc", "pgpass", "token")) else ():
            found.secrets.extend(Secret(name, each.value) for each in secrets_in_variable("password", max(values)))
    elif _DOTENV.fullmatch(name) and _EXAMPLE.fullmatch(name):
        found.examples.update(each.value for each in secrets_in_settings(text))
    elif _DOTENV.fullmatch(name):
        found.secrets.extend(secrets_in_settings(text))
    else:
        found.secrets.extend(private_key_lines(text))


class Watch:
    """Some files and folders. A look reads only what has changed since the last one."""

    def __init__(self, places: Iterable[str], most_folders: int, *, are_credentials: bool = False) -> None:
        self._most_folders, self._are_credentials = most_folders, are_credentials
        self._places = list(places)  # the shallowest first
        self._stamps: dict[str, object] = dict.fromkeys(self._places)
        self._folders = 0
        self._files: set[str] = set()

    def look(self, found: FoundSecrets, first_places: int | None = None) -> None:
        """With `first_places`, only at so many, at the files that are known, and at what is new in those."""
        known = len(self._places)
        for path in dict.fromkeys((*self._places[:first_places], *self._files)):
            self._look_at(path, found)
        while known < len(self._places):
            self._look_at(self._places[known], found)
            known += 1

    def _look_at(self, path: str, found: FoundSecrets) -> None:
        try:
            status = os.stat(path)
        except OSError:
            return
        stamp = (status.st_ino, status.st_ctime_ns, status.st_size)
        if stamp == self._stamps[path]:
            return
        self._stamps[path] = stamp
        if stat.S_ISDIR(status.st_mode):
            new = [each for each in self._worth_watching(path) if each not in self._stamps]
            self._places += new
            self._stamps.update(dict.fromkeys(new))
        else:
            self._files.add(path)
            read_secrets(path, found, is_credentials=self._are_credentials)

    def _worth_watching(self, folder: str) -> Iterator[str]:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if not entry.is_dir():
                    if is_secrets_file(entry.name) or (self._are_credentials and len(self._stamps) < 1000):
                        yield entry.path
                elif not (entry.is_symlink() or entry.path in self._stamps or _NOT_SEARCHED.fullmatch(entry.name)):
                    self._folders += 1
                    if self._folders <= self._most_folders:
                        yield entry.path
