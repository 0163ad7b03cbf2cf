"""Commands that show what the files in a folder hold, without naming them."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import pairwise, takewhile
from os.path import basename

from msgspec import Struct

from evener_tui.rules.shell.flags import CommandArguments
from evener_tui.rules.shell.grammar import names_in
from evener_tui.rules.shell.programs import possible_commands
from evener_tui.rules.shell.read_only import USAGES

_GREPS = names_in("grep egrep fgrep rgrep zgrep ugrep")
_RECURSIVE_BY_DEFAULT = names_in("rg ag ack")
PRINTERS = (
    _GREPS
    | _RECURSIVE_BY_DEFAULT
    | names_in("cat tac head tail nl sort uniq cut diff sed awk jq less more bat strings xxd od hexdump base64")
)


class FileSearch(Struct, frozen=True):
    paths: Sequence[str]  # if none of them exists, the working directory
    only: Sequence[str] = ()  # patterns, of which a file's name must match one
    skipped_files: Sequence[str] = ()
    skipped_folders: Sequence[str] = ()
    skips_hidden: bool = False
    skips_ignored: bool = False  # by git

    def covers(self, below: str) -> bool:
        """Whether its patterns let it read a file, given by its path below the folder that is searched."""
        *folders, name = below.split("/")
        if self.only and not _matches(name, self.only):
            return False
        return not _matches(name, self.skipped_files) and not any(map(self.skips_folder, folders))

    def skips_folder(self, name: str) -> bool:
        return _matches(name, self.skipped_folders)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def search_of(words: Sequence[str], *, has_input: bool, piped_to: Sequence[str]) -> FileSearch | None:
    """`words` start with the program. Where they leave a doubt, it errs on the side of too many files."""
    name = basename(words[0])
    if name in _GREPS:
        return _grep(name, CommandArguments(USAGES["grep"], words[1:]))
    if name in _RECURSIVE_BY_DEFAULT:
        arguments = CommandArguments(USAGES["rg"], words[1:])
        if arguments.has("--files", "--version", "--help") or (has_input and not arguments.operands):
            return None
        return _ripgrep(arguments) if name == "rg" else FileSearch(arguments.operands)
    if name == "diff":
        operands = CommandArguments(USAGES["diff"], words[1:]).operands
        return FileSearch(operands) if operands else None
    feeds_printer = list(piped_to[:1]) == ["xargs"] and _runs_printer(piped_to)
    if name == "find" and (feeds_printer or _runs_printer(words)):
        return _find(words[1:])
    if feeds_printer and list(words[:2]) == ["git", "ls-files"]:
        return FileSearch(words[2:], skips_ignored=not any(word.startswith("-") for word in words))
    return None


def _runs_printer(words: Sequence[str]) -> bool:
    return any(basename(each[0]) in PRINTERS for each in possible_commands(words))


def _grep(name: str, arguments: CommandArguments) -> FileSearch | None:
    recursive = ("-r", "-R", "-d", "--recursive", "--dereference-recursive", "--directories")
    if name != "rgrep" and not arguments.has(*recursive):
        return None
    only, skipped = arguments.values("--include"), arguments.values("--exclude")
    if only and skipped:  # then their order decides
        only = skipped = []
    return FileSearch(arguments.operands, only, skipped, arguments.values("--exclude-dir"))


def _ripgrep(arguments: CommandArguments) -> FileSearch:
    globs = arguments.values("-g", "--glob")
    only = [each for each in globs if not each.startswith("!")]
    if only:  # they outrank the ignore files
        is_plain = arguments.are_listed and not any("{" in each for each in only)
        return FileSearch(arguments.operands, [basename(each) or "*" for each in only] if is_plain else ())
    skipped = [each[1:] for each in globs]
    skips_ignored = not any(
        flag.startswith(("-u", "--unrestricted", "--no-ignore", "--iglob")) for flag in arguments.flags
    )
    skips_hidden = skips_ignored and not arguments.has("--hidden", "-.", "-t", "--type")
    return FileSearch(arguments.operands, (), skipped, skipped, skips_hidden, skips_ignored)


def _find(arguments: Sequence[str]) -> FileSearch:
    folders = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), arguments))
    names = [value for flag, value in pairwise(arguments) if flag == "-name"]
    negates_name = any(flag in ("!", "-not") and test in ("-name", "(") for flag, test in pairwise(arguments))
    has_other_branch = any(flag in ("-o", "-or") and test != "-name" for flag, test in pairwise(arguments))
    return FileSearch(folders, () if negates_name or has_other_branch or "-prune" in arguments else names)
