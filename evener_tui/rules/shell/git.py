"""Reading a git command: where it runs, and whether it prints what files hold."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from msgspec import Struct

from evener_tui.rules.shell.grammar import names_in

_OPTIONS_WITH_VALUE = names_in("-C -c --git-dir --work-tree --namespace")
_SHOW_CONTENT = names_in("grep cat-file archive fast-export range-diff difftool")
_SHOW_PATCHES_IF_ASKED = names_in(
    "diff show log whatchanged reflog stash diff-tree diff-index diff-files format-patch add checkout restore reset"
)
_WRITE = names_in(
    "add am bisect checkout cherry-pick commit fetch gc merge mv pack-refs prune pull read-tree rebase repack reset "
    "restore revert rm switch update-index update-ref"
)
_LISTING = r"-l|--(list|(no-)?contains|(no-)?merged|points-at|format|sort).*"
# These write unless they are given no arguments, or one of those that make them a query.
_WRITE_UNLESS_LISTING = {
    "branch": rf"{_LISTING}|-[avr]+|--(all|remotes|verbose|show-current)",
    "tag": rf"{_LISTING}|-n\d*",
    "notes": r"list|show",
}
_PATCH_FLAG = re.compile(
    r"-[bswzRa\d]*[puULW]|-c$|--(patch|unified|word-diff|color-words|check$|cc|dd|remerge-diff|diff-merges|binary|stdout)"
)
_SUMMARY_FLAG = re.compile(r"-s$|--(stat|shortstat|numstat|summary|name-only|name-status|raw|no-patch|quiet)\b")


class GitCommand(Struct, frozen=True):
    name: str  # such as `diff`
    arguments: Sequence[str]
    folder: str = "."  # where it starts to look for a repository
    is_plain: bool = True  # it has no options of git's own but `-C` and `--no-pager`

    @property
    def shows_content(self) -> bool:
        flags = self.arguments[: self.arguments.index("--")] if "--" in self.arguments else self.arguments
        if self.name in ("status", "commit"):
            is_verbose = any(re.fullmatch(r"-[a-z]*v[a-z]*|--verbose", flag) for flag in flags)
            return is_verbose and (self.name == "status" or "--dry-run" in flags)
        if self.name == "cat-file" and {"-t", "-s", "-e"}.intersection(flags):
            return False
        if self.name in ("stash", "add"):  # their `-u` is about which files
            flags = [flag for flag in flags if flag != "-u"]
        if self.name in _SHOW_PATCHES_IF_ASKED and any(map(_PATCH_FLAG.match, flags)):
            return True
        if self.name == "diff":
            return not any(map(_SUMMARY_FLAG.match, flags))
        return self.name == "show" or self.name in _SHOW_CONTENT  # whatever its flags, `show` prints a blob

    @property
    def writes_repository(self) -> bool:
        """Its index, objects or refs. Its configuration does not count, since no sandbox opens that."""
        if queries := _WRITE_UNLESS_LISTING.get(self.name):
            return bool(self.arguments) and not any(re.fullmatch(queries, each) for each in self.arguments)
        if self.name == "stash":
            return not {"list", "show"}.intersection(self.arguments[:1])
        if self.name == "apply":
            return bool({"--index", "--cached", "--3way", "-3"}.intersection(self.arguments))
        return self.name in _WRITE

    @property
    def shows_only_blobs(self) -> bool:
        """Of a commit it shows no more than the names of the files."""
        has_summary = any(map(_SUMMARY_FLAG.match, self.arguments))
        return self.name == "show" and has_summary and not any(map(_PATCH_FLAG.match, self.arguments))


def git_command(words: Sequence[str]) -> GitCommand | None:
    """`words` start with the program."""
    if not words or os.path.basename(words[0]) != "git":
        return None
    at, folder, is_plain = 1, ".", words[0] == "git"
    while at < len(words) and words[at].startswith("-"):
        if words[at] == "-C" and at + 1 < len(words) and words[at + 1]:
            folder = words[at + 1] if folder == "." else os.path.join(folder, words[at + 1])
        elif words[at] not in ("--no-pager", "-P"):
            is_plain = False
        at += 2 if words[at] in _OPTIONS_WITH_VALUE else 1
    return GitCommand(words[at], words[at + 1 :], folder, is_plain) if at < len(words) else None
