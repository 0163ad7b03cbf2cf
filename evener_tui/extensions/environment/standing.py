"""Standing files: AGENTS.md and, once adopted, CLAUDE.md, what it imports, and `.claude/rules`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.config.folders import config_folder, project_levels
from evener_tui.config.secrets import hide
from evener_tui.extensions.carried import Carried
from evener_tui.extensions.claude.setup import ClaudeSetup
from evener_tui.extensions.commands.template import INLINE_CODE, lines_with_fences
from evener_tui.extensions.diagnostics import NotAgreed
from evener_tui.extensions.environment.links import LinkGuard
from evener_tui.extensions.environment.settings import Settings
from evener_tui.extensions.roots import rule_files
from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.protocol.events import Notice
from evener_tui.protocol.instructions import Instruction, digest_of
from evener_tui.protocol.review import Scope
from evener_tui.providers.tokens import estimate
from evener_tui.system.files import Unreadable, decode_text, read_bytes
from evener_tui.system.paths import real
from evener_tui.text import printable

STANDING_FILE = "AGENTS.md"
IMPORT_DEPTH = 4

_IMPORT = lazy_regex(r"(?<![^\s(*])@((?:\\ |[^\s#\0])++)")
# Not read as YAML, in which a pattern that starts with * or { is an error that Claude Code forgives.
_FRONTMATTER = lazy_regex(r"---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|\Z)")
_PATHS = lazy_regex(r"^paths:(.*(?:\n+[ \t#-].*)*)", re.M)
_PATTERN = lazy_regex(r""""([^"]*)"|'([^']*)'|#.*|((?:\{[^}]*\}|[^\s,])+)""")


class StandingFile(NamedTuple):
    instruction: Instruction
    text: str


class ScopedRule(NamedTuple):
    """A file that is given to the model once it has touched a path that matches."""

    path: Path
    setup: ClaudeSetup
    patterns: tuple[str, ...]


class Standing(Struct):
    """Gathers standing files in order. One that is reached twice, as through a link, is taken once."""

    cwd: Path
    settings: Settings
    links: LinkGuard
    taken: set[Path] = set()  # with no links left in them
    files: list[StandingFile] = []
    scoped: list[ScopedRule] = []
    problems: list[str] = []
    waiting: list[str] = []  # as `problems`, for files that only need the user's yes
    _followed: set[Path] = set()

    def gather(self, carried: Sequence[Carried] = ()) -> Standing:
        """All that goes in the system prompt."""
        own = config_folder() / STANDING_FILE
        own_file = self._read(own, None)
        for laptop in carried:
            file = self._read(laptop.folder / STANDING_FILE, None)
            if file and all(each.text != file.text for each in (own_file, *self.files) if each):
                named = replace(file.instruction, name=STANDING_FILE, remark=f"from {laptop.machine}")
                self.files.append(StandingFile(named, file.text))
        self._take(own, own_file)
        setups = {each.base: each for each in self.settings.setups if each.adopted}
        levels = project_levels(self.cwd) if self.settings.trusted else []
        for level in dict.fromkeys([Path.home(), *levels]):
            if level in levels:
                self._add(level / STANDING_FILE)
            if setup := setups.get(level):
                for path in setup.standing_files:
                    self.add_adopted(path, setup)
                self._add_rules(setup)
        return self

    def notices(self) -> list[Notice]:
        coded = [("instructions", each) for each in self.problems]
        coded += [("unconfirmed_imports", each) for each in self.waiting]
        return [Notice(code, f"{problem} The model is not given it.") for code, problem in dict.fromkeys(coded)]

    def add_folder(self, folder: Path) -> None:
        """The files of one of the project's folders that is not on the way to the working directory."""
        self._add(folder / STANDING_FILE)
        setup = ClaudeSetup("project", folder, self.settings.adopted.project)
        for path in setup.standing_files if setup.adopted else ():
            self.add_adopted(path, setup)

    def _add(self, path: Path) -> None:
        self._take(path, self._read(path, "project"))

    def add_adopted(self, path: Path, setup: ClaudeSetup, importer: Path | None = None, depth: int = 0) -> None:
        """With all that it imports."""
        file = self._read(path, setup.scope, importer)
        if file is None or real(path) in self._followed:
            return
        self._followed.add(real(path))
        self._take(path, file)
        for written in _imports(file.text):
            target = Path(os.path.normpath(real(path).parent / os.path.expanduser(written)))
            if not os.path.isfile(target) or printable(str(target)) != str(target):
                if written.lower().endswith(".md"):  # otherwise it is more likely a person or a package
                    self.problems.append(f"{path} imports {written}, which is not a file.")
            elif depth < IMPORT_DEPTH:
                self.add_adopted(target, setup, path, depth + 1)
            elif real(target) not in self._followed:
                self.problems.append(f"{target} is over {IMPORT_DEPTH} imports deep; import it from further up.")

    def _add_rules(self, setup: ClaudeSetup) -> None:
        unreadable: list[Diagnostic] = []
        paths = rule_files(setup, unreadable)
        self.problems += map(str, unreadable)
        for path in paths:
            file = self._read(path, setup.scope)
            if file and (patterns := _scope_of(file.text)):
                self.scoped.append(ScopedRule(path, setup, patterns))
            elif file:
                self.add_adopted(path, setup)

    def _read(self, path: Path, scope: Scope | None, importer: Path | None = None) -> StandingFile | None:
        """Nothing if it is absent, blank or reported. The config folder's has no `scope`, and no rule closes it."""
        if not os.path.lexists(path):
            return None
        try:
            if scope:
                self.links.require_open(path)
            data = self.links.read(path, importer) if scope == "project" else read_bytes(path)
            text = decode_text(data).strip()
        except FileNotFoundError:
            self.problems.append(f"{path} is a broken link; restore what it points to, or remove it.")
        except NotAgreed as error:
            self.waiting.append(f"An import in {importer} {error}." if importer else f"{path} {error}.")
        except Unreadable as error:
            self.problems.append(f"{path} {error}.")
        else:
            entry = Instruction("standing_file", str(path), "permanent", str(path), digest_of(data), estimate(text))
            return StandingFile(entry, hide(text)) if text else None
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
