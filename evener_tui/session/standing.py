"""Standing files: AGENTS.md and, once adopted, CLAUDE.md, what it imports, and `.claude/rules`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from evener_tui.config.claude_setup import Setup
from evener_tui.config.files import Unreadable, decode_text, read_bytes
from evener_tui.config.folders import config_folder, project_levels
from evener_tui.config.keys import KeyMask
from evener_tui.config.settings import Settings
from evener_tui.extensions.commands.template import INLINE_CODE, lines_with_fences
from evener_tui.extensions.roots import rule_files
from evener_tui.problem import Problem
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.protocol.instructions import Instruction, digest_of
from evener_tui.providers.tokens import estimate
from evener_tui.sandbox.path_rules import PathRules, spellings
from evener_tui.sandbox.policy import real
from evener_tui.text import printable

STANDING_FILE = "AGENTS.md"
IMPORT_DEPTH = 4

_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s#\0])++)")
# Not read as YAML, in which a pattern that starts with * or { is an error that Claude Code forgives.
_FRONTMATTER = re.compile(r"---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|\Z)")
_PATHS = re.compile(r"^paths:(.*(?:\n+[ \t#-].*)*)", re.M)
_PATTERN = re.compile(r""""([^"]*)"|'([^']*)'|#.*|((?:\{[^}]*\}|[^\s,])+)""")


class StandingFile(NamedTuple):
    instruction: Instruction
    text: str


class ScopedRule(NamedTuple):
    """A file that is given to the model once it has touched a path that matches."""

    path: Path
    setup: Setup
    patterns: tuple[str, ...]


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


class Standing(Struct):
    """Gathers standing files in order. One that is reached twice, as through a link, is taken once."""

    cwd: Path
    settings: Settings
    is_confirmed: Callable[[Path], bool]  # for a file outside the project that the project's set-up leads to
    taken: set[Path] = set()  # with no links left in them
    files: list[StandingFile] = []
    scoped: list[ScopedRule] = []
    outside: dict[Path, Path] = {}  # each such file, and the one that led to it
    problems: list[str] = []
    _followed: set[Path] = set()

    def gather(self) -> Standing:
        """All that goes in the system prompt."""
        self.add(config_folder() / STANDING_FILE)
        setups = {each.base: each for each in self.settings.setups if each.adopted}
        levels = project_levels(self.cwd) if self.settings.trusted else []
        for level in dict.fromkeys([Path.home(), *levels]):
            if level in levels:
                self.add(level / STANDING_FILE)
            if setup := setups.get(level):
                for path in setup.standing_files:
                    self.add_adopted(path, setup)
                self._add_rules(setup)
        return self

    def add(self, path: Path) -> None:
        self._take(path, self._read(path))

    def add_adopted(self, path: Path, setup: Setup, importer: Path | None = None, depth: int = 0) -> None:
        """With all that it imports."""
        if real(path) in self._followed or not os.path.lexists(path) or not self._may_send(path, setup, importer):
            return
        self._followed.add(real(path))
        if (file := self._read(path)) is None:
            return
        self._take(path, file._replace(text=KeyMask()(file.text)))
        for written in _imports(file.text):
            target = Path(os.path.normpath(real(path).parent / os.path.expanduser(written)))
            if not os.path.isfile(target) or printable(str(target)) != str(target):
                if written.lower().endswith(".md"):  # otherwise it is more likely a person or a package
                    self.problems.append(f"{path} imports {written}, which is not a file.")
            elif depth < IMPORT_DEPTH:
                self.add_adopted(target, setup, path, depth + 1)
            elif real(target) not in self._followed:
                self.problems.append(f"{target} is over {IMPORT_DEPTH} imports deep; import it from further up.")

    def _add_rules(self, setup: Setup) -> None:
        unreadable: list[Diagnostic] = []
        paths = rule_files(setup, unreadable)
        self.problems += map(str, unreadable)
        for path in paths:
            file = self._read(path)
            if file and (patterns := _scope_of(file.text)):
                if self._may_send(path, setup, None):
                    self.scoped.append(ScopedRule(path, setup, patterns))
            elif file:
                self.add_adopted(path, setup)

    def _may_send(self, path: Path, setup: Setup, importer: Path | None) -> bool:
        project = project_levels(self.cwd)[0]
        denying = (rule for rule in self.settings.rules if rule.action == "deny" and rule.kind == "read")
        if rule := PathRules(denying, self.cwd, project).first((*spellings(path), str(real(path)))):
            self.problems.append(f"{path} is closed by {rule}.")
            return False
        if setup.scope == "user" or real(path).is_relative_to(real(project)):
            return True
        self.outside.setdefault(real(path), importer or path)
        return self.is_confirmed(real(path))

    def _read(self, path: Path) -> StandingFile | None:
        try:
            return read_standing_file(path)
        except Problem as error:
            self.problems.append(str(error))
            return None

    def _take(self, path: Path, file: StandingFile | None) -> None:
        if file and real(path) not in self.taken:
            self.taken.add(real(path))
            self.files.append(file)


def _imports(text: str) -> Iterator[str]:
    for line, fenced in lines_with_fences(text) if "@" in text else ():
        for found in () if fenced else _IMPORT.finditer(INLINE_CODE.sub(" ", line)):
            yield found[1].rstrip(".,;:!?)]*").replace("\\ ", " ")


def _scope_of(text: str) -> tuple[str, ...]:
    frontmatter = _FRONTMATTER.match(text)
    if not (paths := frontmatter and _PATHS.search(frontmatter[1])):
        return ()
    written = paths[1].strip()
    written = written[1:-1] if written.startswith("[") and written.endswith("]") else written
    words = (found[1] or found[2] or found[3] or "-" for found in _PATTERN.finditer(written))
    pieces = (piece.strip() for word in words for piece in re.findall(r"(?:\{[^}]*\}|[^,])+", word))
    return tuple(piece for piece in pieces if piece not in ("", "-"))
