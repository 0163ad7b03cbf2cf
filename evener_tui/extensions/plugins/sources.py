"""Where a marketplace or a plugin comes from. Every string is checked here, before git or a path sees it."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from evener_tui.extensions.plugins.installed import Json
from evener_tui.problem import Problem
from evener_tui.text import printable, without_credentials

_REPO = re.compile(r"\w[\w.-]*/(?!\.+$)[\w.-]+", re.A)
_URL = re.compile(r"(?:https?|ssh|git)://\w\S*|file:///.+|/.+|(?:\w[\w.-]*@)?\w[\w.-]*:(?![:-]|//)\S+")
_REF = re.compile(r"\w[\w./@+-]*")
_SHA = re.compile(r"[0-9a-f]{7,40}")


class _WrittenSource(msgspec.Struct):
    source: str
    repo: str | None = None
    url: str | None = None
    path: str | None = None
    ref: str | None = None
    sha: str | None = None


@dataclass(frozen=True)
class Source:
    url: str = ""  # empty for a folder
    path: str = ""  # the folder, or the part of the repository
    ref: str = ""
    sha: str = ""

    def __str__(self) -> str:
        url = without_credentials(self.url)
        pin = self.sha[:12] or self.ref
        path = f"in {self.path}" if url and self.path else self.path
        return " ".join(filter(None, (url, pin and f"at {pin}", path)))


def parse_source(written: object) -> Source:
    """A `source` as marketplace.json and the store's indexes hold it."""
    try:
        given = msgspec.convert(
            {"source": "directory", "path": written} if isinstance(written, str) else written, _WrittenSource
        )
    except ValueError as error:
        raise Problem(f"Its `source` is neither a relative path nor a source object ({error}).") from None
    path, ref, sha = given.path or "", given.ref or "", (given.sha or "").lower()
    if printable(path) != path:
        raise Problem("Its path holds control characters.")
    if given.source in ("directory", "git-subdir") and not path:
        raise Problem(f"A `{given.source}` source needs a `path`.")
    if given.source == "directory":
        return Source(path=path)
    if given.source not in ("github", "url", "git", "git-subdir"):
        raise Problem(f"The source kind `{given.source}` is not one of directory, github, url and git-subdir.")
    if ref and not _REF.fullmatch(ref):
        raise Problem(f"The `ref` {ref!r} is not the name of a branch or tag.")
    if sha and not _SHA.fullmatch(sha):
        raise Problem(f"The `sha` {sha!r} is not a commit's hexadecimal id.")
    return Source(_address(given), path, ref, sha)


def _address(given: _WrittenSource) -> str:
    address = (given.repo if given.source == "github" else given.url or given.repo) or ""
    if _REPO.fullmatch(address):
        return f"https://github.com/{address.removesuffix('.git')}.git"
    if given.source == "github":
        raise Problem(f"The `repo` {address!r} is not of the form owner/repo.")
    if not _URL.fullmatch(address) or printable(address) != address:
        raise Problem(f"The `url` {without_credentials(address)!r} is not an https, http, ssh, git or file address.")
    return address


def typed_source(text: str, cwd: Path) -> Json:
    """What the user gave to `marketplace add`, as the index stores it. `#REF` picks a branch or tag."""
    folder = Path(os.path.abspath(cwd / os.path.expanduser(text)))
    if folder.name == "marketplace.json" and folder.is_file():
        folder = folder.parent.parent
    if os.path.isdir(folder) and not is_bare_repository(folder):
        return {"source": "directory", "path": str(folder)}
    address, _, ref = text.partition("#")
    pinned = {"ref": ref} if ref else {}
    local = os.path.abspath(cwd / os.path.expanduser(address))
    if os.path.isdir(local):
        return {"source": "url", "url": local, **pinned}
    if _REPO.fullmatch(address):
        return {"source": "github", "repo": address, **pinned}
    if _URL.fullmatch(address) and not address.startswith("/"):
        return {"source": "url", "url": address, **pinned}
    shown = without_credentials(text)
    raise Problem(f"{shown!r} is not an existing folder, a git URL or owner/repo. Give one of those.")


def is_bare_repository(folder: Path) -> bool:
    return os.path.isfile(folder / "HEAD") and os.path.isdir(folder / "objects")


def folder_inside(tree: Path, relative: str) -> Path:
    """The real folder that `relative` names, if neither it nor a link on the way leaves `tree`."""
    tree = Path(os.path.realpath(tree))
    folder = Path(os.path.realpath(tree / relative))
    if not folder.is_relative_to(tree) or ".git" in folder.relative_to(tree).parts:
        raise Problem(f"The path {relative!r} leads out of the files that it came with.")
    if not os.path.isdir(folder):
        raise Problem(f"The folder {relative!r} does not exist.")
    return folder
