"""From what the user typed, or a lock's entry, to a private copy of each skill there."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

from evener_tui.config.folders import project_levels
from evener_tui.extensions.plugins.git import StoreGit
from evener_tui.extensions.plugins.sources import Source, folder_inside, is_bare_repository, parse_source, typed_source
from evener_tui.extensions.plugins.transaction import StoreTransaction
from evener_tui.extensions.skills.contents import SkillContents, is_ignored, list_contents
from evener_tui.extensions.skills.discovery import SKILL_FILE, skill_file_in
from evener_tui.extensions.skills.lock import LockEntry, changed_files, exact_digest, file_digests, files_in
from evener_tui.extensions.skills.shelves import SkillShelf
from evener_tui.extensions.skills.skill_file import read_skill
from evener_tui.problem import Problem
from evener_tui.system.paths import real
from evener_tui.system.secret_files import is_secrets_file
from evener_tui.text import listed, printable, without_credentials

_MOST_FOLDERS = 20_000  # that are searched for skills
_SHORT = re.compile(r"(?:(github|gitlab):)?(\w[\w.-]*/[\w.-]+)(?:/([^@]*))?(?:@(.+))?", re.ASCII)
_PAGE = re.compile(r"(https?://[^/]+/[^/]+/.+?)(?:/-)?/(?:tree|blob)/([^?]+)(?:\?.*)?")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


@dataclass(frozen=True)
class FetchedSkill:
    name: str  # of its folder once it is installed
    entry: LockEntry | None = None  # none if it cannot be installed
    copy: Path = Path()  # exactly what would be installed
    warnings: tuple[str, ...] = ()
    problem: str = ""


def folder_name(skill: str) -> str:
    """A declared name is anyone's text. This is always one plain name, of a length that a file system takes."""
    return re.sub(r"[^\w.-]+", "-", skill).lstrip(".-").encode()[:128].decode(errors="ignore") or "skill"


def typed_sources(text: str, cwd: Path) -> tuple[list[Source], list[str]]:
    """The ways to read what was typed, the likeliest first, and the skill that it names after `@`."""
    address, pin = text.strip(), ""
    if re.match(r"\w+://[^/\s:]*:(?!\d+[/#])[^@\s]*[/#?][^@\s]*@", address):
        raise Problem("The password in that address holds /, # or ?. Write those as %2F, %23 and %3F.")
    if not os.path.exists(cwd / os.path.expanduser(address)):
        address = re.sub(r"^(?=\w[\w-]*(\.[\w-]+)+/[^/]+/)", "https://", address)  # no owner has a dot in its name
        address, _, pin = address.partition("#")
    ref, _, skill = pin.partition("@")
    local, places = cwd / os.path.expanduser(address), [(ref, "")]
    if address and os.path.exists(local):
        local = real(local.parent if skill_file_in([local.name]) else local)
        if not local.is_dir():
            raise Problem(f"{local} is neither a folder nor a SKILL.md.")
        address = str(local if is_bare_repository(local) else project_levels(local)[0])
        places = [(ref, str(local.relative_to(address)))]
    elif short := _SHORT.fullmatch(address):
        address = f"https://{short[1] or 'github'}.com/{short[2].removesuffix('.git')}.git"
        places, skill = [(ref, short[3] or "")], skill or short[4]
    elif page := _PAGE.fullmatch(address):
        address, parts = page[1], unquote(page[2]).strip("/").split("/")
        parts = parts[:-1] if skill_file_in(parts[-1:]) else parts
        # A branch's name may hold slashes, so the address does not say where the path starts.
        places = [(ref or "/".join(parts[:at]), "/".join(parts[at:])) for at in range(1, min(len(parts), 4) + 1)]
    else:
        address = typed_source(address or "#", cwd)["url"]
    sources = list(_readings(address, *places[0]))
    for place in places[1:]:
        with_slash = re.fullmatch(r"[\w./+-]+", place[0])
        sources += _readings(address, *place) if with_slash else ()
    return sources, [skill] if skill else []


def _locked_sources(entry: LockEntry, shelf: SkillShelf, *, pinned: bool) -> list[Source]:
    """Where the entry's own commit is if `pinned`, and otherwise where its successor would be."""
    is_local = entry.source.startswith((".", "/"))
    address = os.path.normpath(shelf.top / entry.source) if is_local else entry.source
    if is_local and not os.path.isdir(address):
        raise Problem(f"Its source is the folder {address}, which is not on this machine. Add it from a git URL.")
    sources = list(_readings(address, entry.ref, entry.path))
    return [replace(sources[0], sha=entry.commit)] if pinned else sources


def _readings(address: str, ref: str, path: str) -> Iterator[Source]:
    path = os.path.normpath(path.strip("/") or ".")
    source = parse_source({"source": "url", "url": address, "ref": ref, "path": "" if path == "." else path})
    if not re.fullmatch("[0-9a-fA-F]{40}", ref):  # a short one may be a tag
        yield source
    if re.fullmatch("[0-9a-fA-F]{7,40}", ref):
        yield replace(source, sha=ref.lower())


@dataclass
class SkillFetcher:
    transaction: StoreTransaction
    git: StoreGit
    shelf: SkillShelf
    copies: Path  # outlasts the transaction
    _checkouts: dict[tuple[str, str, str], tuple[Path, str] | Problem] = field(default_factory=dict)

    def fetch(self, sources: Sequence[Source], names: Sequence[str]) -> list[FetchedSkill]:
        """The skills that are there, or those of them that are named."""
        source, tree, commit = self._first_of(sources)
        found = self._find(tree, folder_inside(tree, source.path))
        if not found:
            raise Problem(f"There is no SKILL.md in {source}.")
        wanted = [folder_name(name) for name in names]
        by_folder = {folders[0].name: name for name, folders in found.items()} | {name: name for name in found}
        if unknown := [name for name in wanted if name not in by_folder]:
            raise Problem(f"{source} has no skill called {listed(unknown)}. It has {listed(sorted(found), 30)}.")
        chosen = sorted({by_folder[name] for name in wanted} or found)
        skills = []
        for name in chosen:
            first, *others = found[name]
            skill = self._skill(name, source, tree, first, commit)
            if rivals := [str(each.relative_to(tree)) for each in others if files_in(each) != files_in(first)]:
                passed = f"Others have its name: {listed(rivals)}. To add one of those, give its folder as the source."
                skill = replace(skill, warnings=(*skill.warnings, passed))
            skills.append(skill)
        return skills

    def fetch_again(self, name: str, entry: LockEntry, *, pinned: bool) -> FetchedSkill:
        source, tree, commit = self._first_of(_locked_sources(entry, self.shelf, pinned=pinned))
        folder = folder_inside(tree, source.path) if os.path.lexists(tree / source.path) else None
        if folder is None or not skill_file_in(os.listdir(folder)):
            raise Problem(f"There is no SKILL.md in {source} any more. If it has moved, add it again.")
        return self._skill(name, source, tree, folder, commit)

    def _first_of(self, sources: Sequence[Source]) -> tuple[Source, Path, str]:
        """The first that can be had, the top of its files, and their commit unless they are read as they lie."""
        failures = []
        for source in sources:
            is_folder = source.url.startswith("/") and not is_bare_repository(Path(source.url))
            if is_folder and not (source.ref or source.sha):
                return source, real(source.url), ""
            try:
                return source, *self._tree(source)
            except Problem as error:
                failures.append(error)
        raise failures[0]

    def _tree(self, source: Source) -> tuple[Path, str]:
        """Each commit is fetched once, or fails once."""
        if (key := (source.url, source.ref, source.sha)) not in self._checkouts:
            tree = real(self.transaction.scratch()) / "checkout"
            try:
                self._checkouts[key] = tree, self.git.check_out(replace(source, path=""), tree, as_stored=True)
            except Problem as error:
                self._checkouts[key] = error
        if isinstance(result := self._checkouts[key], Problem):
            raise result
        return result

    def _find(self, tree: Path, top: Path) -> dict[str, list[Path]]:
        """The folders that have each name. Repositories keep a copy for each agent, so the least hidden is first."""
        found, links, shelf = set[Path](), list[Path](), real(self.shelf.folder)
        for count, (parent, folders, files) in enumerate(os.walk(top)):
            if count > _MOST_FOLDERS:
                raise Problem(f"The source has over {_MOST_FOLDERS:,} folders. Give the one that holds the skills.")
            file = skill_file_in(files)
            if file and not Path(parent).is_relative_to(shelf):
                found.add(Path(parent, file))
            folders[:] = [name for name in folders if not file and not is_ignored(name)]
            for link in filter(os.path.islink, (Path(parent, name) for name in folders)):
                if os.path.isfile(link / SKILL_FILE) and not real(link).is_relative_to(shelf):
                    try:
                        found.add(folder_inside(tree, str(link)) / SKILL_FILE)
                    except Problem:
                        links.append(link)
        by_name = defaultdict(list)
        for path in sorted(found, key=lambda path: ("/." in f"/{os.path.relpath(path, top)}", len(path.parts), path)):
            declared = read_skill(str(path)).info.name if real(path).is_relative_to(path.parent) else path.parent.name
            by_name[folder_name(declared)].append(path.parent)
        return {folder_name(link.name): [link] for link in links} | by_name  # those are refused, by name

    def _skill(self, name: str, source: Source, tree: Path, folder: Path, commit: str) -> FetchedSkill:
        path, copy = folder.relative_to(tree), self.copies / name
        warnings: list[str] = []
        try:
            if printable(str(folder)) != str(folder):
                raise Problem("Its path holds control characters, or is not in UTF-8.")
            if folder.is_symlink():
                raise Problem("It is a link that leads out of the source. Give the folder that it leads to.")
            if real(self.shelf.folder).is_relative_to(folder):
                raise Problem("It would be copied into itself. Move the skill into a folder of its own.")
            contents = list_contents(folder, "It")
            if file_name := skill_file_in(list(contents.left_out)):
                raise Problem(f"Its {file_name} cannot be copied: {contents.left_out[file_name]}.")
            if not commit:
                contents, commit = self._as_committed(source, path, contents, warnings)
            else:
                inside = (each for each in self.git.submodules(tree) if each.is_relative_to(folder))
                warnings += [f"{each.relative_to(folder)} is left out: it is a submodule." for each in inside]
            copy_files(contents, copy)
            copied = list_contents(copy, "It")
        except (Problem, OSError) as error:
            return FetchedSkill(name, problem=str(error))
        file = read_skill(str(copy / (skill_file_in([each.name for each in copied.files]) or "SKILL.md")))
        if fault := next((each for each in file.diagnostics if not each.advisory), None):
            return FetchedSkill(name, problem=f"It would not load: {fault.message}")
        warnings += [f"{each} is left out: {why}." for each, why in contents.left_out.items()]
        if commit and (unused := [each for each in contents.ignored if each != ".git"]):
            warnings.append(f"Left out, as made by tools: {listed(unused)}.")
        if pointers := [each.name for each in copied.files if each.size < 200 and each.read().startswith(_LFS_POINTER)]:
            warnings.append(f"Git LFS is not used, so these are only pointers: {listed(pointers)}.")
        entry = LockEntry(
            commit=commit,
            digest=exact_digest(copied),
            files=file_digests(copied),
            path="/".join(path.parts),
            ref=source.ref,
            source=self._as_locked(source.url),
        )
        return FetchedSkill(name, entry, copy, tuple(warnings))

    def _as_committed(
        self, source: Source, path: Path, contents: SkillContents, warnings: list[str]
    ) -> tuple[SkillContents, str]:
        """A local folder is taken as it lies. If that is what its repository's HEAD has, the commit is pinned."""
        committed, commit, top = SkillContents([], [], {}), "", real(source.url)
        ignored: set[Path] = set()
        if self.git.head(top):
            ignored = set(self.git.ignored(top, path))
            tree, commit = self._tree(Source(source.url))
            if (tree / path).is_dir():
                committed = list_contents(folder_inside(tree, str(path)), "It")
        # What git does not have may be the author's own keys, and a project's skills get committed.
        shared = {each.name for each in committed.files}
        private = {each.name for each in contents.files if any(map(_may_hold_keys, (Path(each.name), each.path)))}
        kept_out = {each.name for each in contents.files if not ignored.isdisjoint((each.path, *each.path.parents))}
        if not skill_file_in(list(kept_out)):  # where git ignores the skill itself, that says nothing of its files
            private |= kept_out
        private -= shared
        warnings += [f"{name} is left out: it may hold secrets." for name in sorted(private)]
        contents.files[:] = [each for each in contents.files if each.name not in private]
        if not (changes := changed_files(file_digests(committed), file_digests(contents))):
            return committed, commit
        since = f" ({listed(changes, 3)} since the last one)" if committed.files else ""
        warnings.append(f"No commit is pinned{since}, so `sync` works only while its source stays as it is.")
        return contents, ""

    def _as_locked(self, address: str) -> str:
        if self.shelf.scope == "project" and Path(address).is_relative_to(top := real(self.shelf.top)):
            return "/".join((".", *Path(address).relative_to(top).parts))
        return without_credentials(address)


def _may_hold_keys(path: Path) -> bool:
    return is_secrets_file(path.name) and path.suffix not in (".example", ".sample", ".template")


def copy_files(contents: SkillContents, folder: Path) -> None:
    """Into a new folder, with the modes that git would give."""
    for file in contents.files:
        (folder / file.name).parent.mkdir(parents=True, exist_ok=True)
        (folder / file.name).touch(0o777 if file.runnable else 0o666, exist_ok=False)
        (folder / file.name).write_bytes(file.read())
