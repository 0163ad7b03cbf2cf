"""Which files well-known programs change, and which they make those from."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from posixpath import basename

from msgspec import Struct

from evener_tui.rules.shell.grammar import names_in

_SUFFIXES = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz", "zstd": ".zst"}
_UNPACKERS = names_in("gunzip bunzip2 unxz unzstd")
_NO_FILES = names_in("sleep false : printf test [ seq yes date exit")
# Each makes files under names that its words do not show, but removes none unless it has one of these flags.
_ONLY_ADD = {"tar": ("--remove-files",), "unzip": (), "curl": (), "wget": ()}
_OUTPUT_FLAGS = {"curl": ("-o", "--output"), "wget": ("-O", "--output-document"), "sort": ("-o", "--output")}


class FileUse(Struct, frozen=True):
    files: Sequence[str] = ()  # it writes or deletes them
    trees: Sequence[str] = ()  # likewise, with all that is below them
    sources: Sequence[str] = ()
    is_complete: bool = True  # it removes nothing else, and makes its files from nothing else


def file_use(words: Sequence[str], is_folder: Callable[[str], bool]) -> FileUse | None:
    """Nothing for a program that is not known. It errs on the side of too many paths."""
    name, arguments = basename(words[0]), words[1:]
    flags = [word for word in arguments if word.startswith("-")]
    operands = [word for word in arguments if not word.startswith("-")]
    if name in _NO_FILES:
        return FileUse()
    if name == "rm" or (name in ("chmod", "chown", "chgrp") and _has_flag(flags, "R", "--recursive")):
        return FileUse(trees=operands)
    if name in ("rmdir", "unlink", "shred", "tee", "touch", "truncate", "chmod", "chown", "chgrp", "mkdir"):
        return FileUse(files=operands)
    if name in ("sed", "perl") and _has_flag(flags, "i", "--in-place"):
        return FileUse(files=operands, sources=operands, is_complete=name == "sed")
    if name in ("cp", "mv", "ln", "install", "rsync") and operands:
        return _copying(name, flags, operands, is_folder)
    if name in _SUFFIXES or name in _UNPACKERS:
        unpacks = name in _UNPACKERS or _has_flag(flags, "d", "--decompress")
        made = [os.path.splitext(each)[0] if unpacks else each + _SUFFIXES[name] for each in operands]
        only_prints = _has_flag(flags, "c", "--stdout")
        return FileUse(files=() if only_prints else [*operands, *made], sources=operands, is_complete="-r" not in flags)
    if name == "dd":
        named = dict(word.partition("=")[::2] for word in operands)
        return FileUse([named["of"]] if "of" in named else (), sources=[named["if"]] if "if" in named else ())
    if name == "git":
        return _git(operands, is_folder)
    outputs = [word for flag, word in pairwise(arguments) if flag in _OUTPUT_FLAGS.get(name, ())]
    if outputs or name in _ONLY_ADD:
        return FileUse(outputs, sources=operands, is_complete=not {*flags} & {*_ONLY_ADD.get(name, ())})
    return None


def _has_flag(flags: Sequence[str], letter: str, long: str) -> bool:
    return any(re.match(rf"-[a-zA-Z]*{letter}|{long}", flag) for flag in flags)


def _copying(name: str, flags: Sequence[str], operands: Sequence[str], is_folder: Callable[[str], bool]) -> FileUse:
    *sources, last = operands
    into_folder = is_folder(last) and not _has_flag(flags, "T", "--no-target-directory")
    if name == "rsync" or not into_folder:
        made = [last]
    else:
        made = [os.path.join(last, basename(each.rstrip("/"))) for each in sources]
        made += [last] if name == "ln" else []  # `ln -n` replaces a link to a folder
    is_plain = name != "rsync" and not _has_flag(flags, "t", "--target-directory")
    return FileUse(trees=[*made, *sources] if name == "mv" else made, sources=sources, is_complete=is_plain)


def _git(operands: Sequence[str], is_folder: Callable[[str], bool]) -> FileUse | None:
    match operands:
        case ["mv", *paths] if paths:
            return _copying("mv", (), paths, is_folder)
        case ["rm" | "restore", *paths]:
            return FileUse(trees=paths, is_complete=False)
    return None
