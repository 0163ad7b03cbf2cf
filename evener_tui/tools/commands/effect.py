"""From a command's text to the effect that `decide` judges. The disk is looked at here, so that it need not."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from itertools import pairwise

from evener_tui.config.worktrees import worktree_at
from evener_tui.rules.effects import Part, Reads, Runs, Writes
from evener_tui.rules.shell.git import git_command
from evener_tui.rules.shell.grammar import NESTING_LIMIT, WORD_LIMIT, Script, SimpleCommand, Word, parse
from evener_tui.rules.shell.mentions import path_words, without_messages
from evener_tui.rules.shell.programs import (
    commands_as_written,
    find_program,
    inner_scripts,
    possible_commands,
    quoted_in_program,
    takes_a_script,
)
from evener_tui.rules.shell.read_only import Reading, reading_of
from evener_tui.rules.shell.suggestions import kind_of_work
from evener_tui.rules.shell.targets import file_use
from evener_tui.sandbox.workspace import Workspace
from evener_tui.tools.commands.footprint import FootprintBuilder
from evener_tui.tools.commands.paths import CommandPaths, mentioned_paths
from evener_tui.tools.commands.reach import Reach

COMMAND_LIMIT = 1 << 17  # characters; the system starts no longer one
_INNER_LIMIT = 1 << 19  # characters of scripts inside it, together
_MOST_FOLDERS = 16
_OWN_OUTPUT = ("/dev/stdout", "/dev/stderr")
_READING_REDIRECTS = ("<", "<&")
_PIPES = ("|", "|&")


def running(workspace: Workspace, command: str) -> Runs:
    if len(command) > COMMAND_LIMIT:
        return Runs(command, f"over {COMMAND_LIMIT:,} characters", cut_short=True, in_auto_sandbox=workspace.is_auto)
    return _Examination(workspace, command).effect()


class _Examination:
    def __init__(self, workspace: Workspace, command: str) -> None:
        self._command, self._workspace = command, workspace
        self._script = parse(command)
        self._paths = CommandPaths(workspace, self._script)
        self._restrictions = [rule for rule in workspace.rules if rule.action != "allow"]
        self._names_matter = any(rule.path for rule in self._restrictions)
        self._visited = set(self._paths.folders)
        self._room = _INNER_LIMIT
        self._wildcard_may_give_flag = False  # to a part in the read-only set
        self._parts: list[Part] = []
        self._redirects: list[Reads | Writes] = []
        self._possible: list[str] = []
        self._named: list[Reads | Writes] = []
        self._maybe_named: list[Reads] = []  # words that are no paths, unless another part takes them for some
        self._footprint = FootprintBuilder(self._paths)
        self._reach = Reach(workspace, self._paths, self._script)

    def effect(self) -> Runs:
        script = self._script
        self._examine(script, 0)
        does_more_than_read = any(part.reads is None for part in self._parts)
        if does_more_than_read:
            self._named += self._maybe_named
        if self._wildcard_may_give_flag and (
            does_more_than_read or any(isinstance(each, Writes) for each in self._redirects)
        ):
            script.doubts("a wildcard that could match a file which the command itself creates")
        return Runs(
            self._command,
            script.doubt or ("" if self._parts else "no command"),
            tuple(self._parts),
            tuple(dict.fromkeys(self._redirects)),
            tuple(dict.fromkeys(self._possible)),
            f" {' '.join(script.tokens)} ",
            tuple(dict.fromkeys(self._named)),
            script.cut_short,
            footprint=self._footprint.finished(self._redirects, is_understood=not script.doubt),
            shown=tuple(dict.fromkeys(self._reach.found)),
            in_auto_sandbox=self._workspace.is_auto,
        )

    def _examine(self, script: Script, depth: int) -> None:
        previous = None
        for command, following in pairwise([*script.commands, SimpleCommand()]):
            if command.after not in ("&&", "|", "|&"):
                self._paths.folders = set(self._visited)
            words = self._one(command, depth)
            self._note_shown(command, words, following)
            if self._restrictions:
                for text in dict.fromkeys(inner_scripts(command, previous)):
                    self._inner(text, depth + 1)
            if words[:1] in (["cd"], ["pushd"]):
                self._change_folder(words, certain=following.after == "&&" and not command.after.startswith("|"))
            previous = command

    def _inner(self, text: str, depth: int) -> None:
        self._room -= len(text) + 100
        if self._room < 0 or depth > NESTING_LIMIT or len(self._script.tokens) > WORD_LIMIT:
            self._script.gives_up("too much nesting")
            return
        inner, doubt, folders = parse(text), self._script.doubt, self._paths.folders
        self._examine(inner, depth)
        self._paths.folders = folders
        self._script.tokens += [";", *inner.tokens]
        self._script.cut_short |= inner.cut_short
        self._script.doubt = doubt  # it may be no script at all, and only deny and ask rules look at it

    def _one(self, command: SimpleCommand, depth: int) -> list[str]:
        """Notes what one simple command does. Returns its words from the program on."""
        program = find_program(command.words)
        self._script.doubts(program.doubt)
        expanded = [self._paths.expand(word) for word in command.words]
        words = [each for several in expanded for each in several]
        leading = command.words[: program.start + 1]
        if any(map(_has_wildcard, leading)) and words[: len(leading)] != [word.text for word in leading]:
            self._script.doubts("a wildcard before its program")
        own = words[program.start :]
        if own[:1] == ["cd"] and (program.start or not _is_plain_cd(own)):
            self._script.doubts("a cd whose folder is not known")
        if command.inputs and takes_a_script(own):
            self._script.doubts("a script in a here-document")
        if self._changes_shared_stash(own):
            self._script.doubts("a change to the stash, which the checkout and all its worktrees share")
        self._note_redirects(command)
        reading = None if program.variable else _reading(own)
        reads = self._reads(reading) if reading else None
        if reading and any(map(_may_become_flag, command.words)):
            self._wildcard_may_give_flag = True
        if not depth:
            # Rules are written with `~`, as commands are.
            written = [
                each
                for word, several in zip(command.words, expanded, strict=True)
                for each in (map(_with_tilde, several) if word.source.startswith("~") else several)
            ]
            plainly = self._plainly(own, written[program.start :])
            far_paths = self._far_paths(own, plainly) if reads is None else ()
            has_document, writes_git = bool(command.inputs), self._writes_git(own)
            self._parts.append(
                Part(
                    tuple(written), program.start, program.variable, reads, plainly, far_paths, has_document, writes_git
                )
            )
            self._footprint.add(own, reading)
        if self._restrictions:
            self._note_for_restrictions(command, words, reading)
        return own

    def _writes_git(self, words: Sequence[str]) -> bool:
        git, paths = git_command(words), self._paths
        if not (git and git.writes_repository):
            return False
        return any(paths.in_repository(each.path) for each in paths.reads(git.folder))

    def _changes_shared_stash(self, words: Sequence[str]) -> bool:
        """A task's `git stash pop` takes the latest entry, which may be the user's or another task's."""
        git = git_command(words)
        return bool(git and git.name == "stash" and self._writes_git(words) and worktree_at(self._workspace.project))

    def _plainly(self, words: Sequence[str], written: Sequence[str]) -> tuple[str, ...]:
        """`written`, less `--no-pager` and a `-C` that stays in the project's own repository."""
        git, paths = git_command(words), self._paths
        if git and git.is_plain:
            stays = all(paths.in_repository(each.path) for each in paths.reads(git.folder))
            if git.folder == "." or (stays and paths.git_obeys_only_project(git.folder)):
                return ("git", *written[-len(git.arguments) - 1 :])
        return tuple(written)

    def _far_paths(self, words: Sequence[str], plainly: Sequence[str]) -> tuple[Reads, ...]:
        """Those after the words that name its kind of work, which a rule for that kind spells out."""
        kind = kind_of_work(plainly)
        if not kind:
            return ()
        arguments = set(words[len(words) - len(plainly) + len(kind) :])
        return self._paths.far_paths([word for word in without_messages(words) if word in arguments])

    def _note_shown(self, command: SimpleCommand, words: Sequence[str], following: SimpleCommand) -> None:
        has_input = command.after in _PIPES or any(operator == "<" for operator, _ in command.redirects)
        piped_to = [word.text for word in following.words] if following.after in _PIPES else []
        is_fed = has_input or bool(command.inputs)
        for each in commands_as_written(words):
            self._reach.add(each, has_input=is_fed, piped_to=piped_to)

    def _note_redirects(self, command: SimpleCommand) -> None:
        # After `1<file`, /dev/stdout is that file, and opening it again would write to it.
        opens_for_reading = any(operator in _READING_REDIRECTS for operator, _ in command.redirects)
        harmless = ("/dev/null", *(() if opens_for_reading else _OWN_OUTPUT))
        for operator, word in command.redirects:
            for target in self._paths.expand(word):
                if target in harmless:
                    continue
                effects = self._paths.reads(target) if operator in _READING_REDIRECTS else self._paths.writes(target)
                if _has_wildcard(word) or not effects or any(map(_is_special, effects)):
                    self._script.doubts("a redirect to what may not be a plain file")
                self._redirects += effects

    def _reads(self, reading: Reading) -> tuple[Reads, ...] | None:
        """None if it could do more than read these, which takes it out of the read-only set."""
        paths = self._paths
        named = [each for path in reading.paths for each in paths.reads(path)]
        reads = (*paths.reads("."), *named)
        if reading.git_folder and not paths.git_obeys_only_project(reading.git_folder):
            return None
        # Outside its repository, `git diff` is `diff`.
        from_history = reading.git_folder and all(paths.in_repository(each.path) for each in named)
        if reading.compares and not from_history and any(each.is_folder for each in named):
            return None
        return None if any(map(_is_special, reads)) else reads

    def _note_for_restrictions(self, command: SimpleCommand, words: list[str], reading: Reading | None) -> None:
        spellings = (words, [word.text for word in command.words], [_with_tilde(word) for word in words])
        possible = [each for spelling in dict.fromkeys(map(tuple, spellings)) for each in possible_commands(spelling)]
        self._room -= sum(map(len, possible))
        if self._room < 0:
            self._script.gives_up("too many words")
            return
        self._possible += map(" ".join, possible)
        if not self._names_matter:
            return
        mentioned = path_words(words, self._paths.names_file)
        paths = reading.paths if reading else [*mentioned, *quoted_in_program(command)]
        self._named += [each for text in mentioned_paths(paths) for each in self._paths.reads(text)]
        others = [word for word in mentioned if word not in paths and not word.startswith("-")] if reading else []
        self._maybe_named += [each for text in mentioned_paths(others) for each in self._paths.reads(text)]
        uses = filter(None, (file_use(each, self._paths.is_folder) for each in possible_commands(words)))
        changed = dict.fromkeys(text for use in uses for text in (*use.files, *use.trees))
        self._named += [each for text in changed for each in self._paths.writes(text)]

    def _change_folder(self, words: Sequence[str], *, certain: bool) -> None:
        target = words[-1] if len(words) > 1 else "~"
        reached = self._paths.after_cd(next(mentioned_paths([target]), ".") if target[:1] in "~$" else target)
        if len(self._visited | reached) > _MOST_FOLDERS:
            self._script.gives_up("too many changes of folder")
            return
        self._visited |= reached
        self._paths.folders = reached if certain and reached else self._paths.folders | reached


def _reading(words: Sequence[str]) -> Reading | None:
    return Reading(tuple(words[1:])) if words[:1] == ["cd"] else reading_of(words)


def _has_wildcard(word: Word) -> bool:
    return any(each in word.bare for each in "*?[")


def _is_plain_cd(words: Sequence[str]) -> bool:
    if len(words) != 2 or not words[1] or words[1].startswith(("-", "~", "$")):
        return False
    return not os.environ.get("CDPATH") or words[1].startswith(("/", "./", "../"))


def _may_become_flag(word: Word) -> bool:
    wildcard = re.search(r"[*?\[]", word.bare)
    return wildcard is not None and (wildcard.start() == 0 or word.text.startswith("-"))


def _is_special(effect: Reads | Writes) -> bool:
    """bash opens a connection for /dev/tcp, and what /proc/self leads to depends on who looks."""
    return any(name.startswith(("/dev/", "/proc/")) for name in effect.names if name != "/dev/null")


def _with_tilde(word: str) -> str:
    home = os.path.expanduser("~")
    return "~" + word.removeprefix(home) if f"{word}/".startswith(f"{home}/") else word
