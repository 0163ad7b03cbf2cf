"""Finding the program in a command's words, behind variables, wrappers and other programs that run it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from os.path import basename

from msgspec import Struct

from evener_tui.rules.shell.git import git_command
from evener_tui.rules.shell.grammar import SimpleCommand, Word, names_in

QUOTED_TEXT = re.compile(r"""['"]([^'"\s]+)['"]""")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=", re.ASCII)
# These choose among a program's own ways to work or report. None can name a program, a library or a file of settings.
_HARMLESS_VARIABLE = re.compile(
    r"(CI|LANG|LANGUAGE|LC_[A-Z]+|TZ|TERM|COLUMNS|LINES|NO_COLOR|FORCE_COLOR|CLICOLOR|CARGO_TERM_COLOR|PORT|SEED"
    r"|(APP|NODE|BABEL|RAILS|RACK|MIX|FLASK|DJANGO|GO)_ENV|([A-Z]+_)*(DEBUG|VERBOSE|LOG_?LEVEL)|COVERAGE|HEADLESS"
    r"|RUST_(BACKTRACE|LOG|TEST_THREADS)|CGO_ENABLED|GO(OS|ARCH|MAXPROCS|111MODULE)|NODE_NO_WARNINGS"
    r"|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|UTF8|FAULTHANDLER)|(OMP|MKL)_NUM_THREADS|CUDA_VISIBLE_DEVICES)"
    r"=[\w.,:=+-]*",
    re.ASCII,
)
# Each runs the words that follow its own arguments, which the pattern matches with a space after each.
_WRAPPERS = {
    "timeout": r"((-[ks] ?\w+|--(kill-after|signal)=\w+|--foreground|--preserve-status) )*[\d.]+[smhd]? ",
    "time": r"(-p )?",
    "nice": r"((-n ?-?|--adjustment=-?|-)\d+ )?",
    "nohup": "",
    "stdbuf": r"(-[ioe] ?\w+ )+",
    "command": "",
    "builtin": "",
    "env": "",
}
_KEYWORDS = names_in("! { } [[ ]] if then elif else fi for select while until do done case esac function coproc")
# Builtins that run their arguments as code, or change what a later command's words mean.
_SHELL_CHANGERS = names_in(
    "eval exec trap alias unalias export declare typeset local readonly unset set shopt enable hash let read "
    "mapfile readarray getopts pushd popd bind complete compgen fc history jobs wait"
)
_SHELLS = names_in("sh bash dash zsh ksh ash fish csh tcsh")
_TAKES_A_SCRIPT = _SHELLS | {"eval", "trap", "alias", "su", "ssh", "watch", "script", "flock", "parallel"}
_RUNS_ITS_ARGUMENTS = {
    *_WRAPPERS,
    *_KEYWORDS,
    *names_in(
        "sudo doas xargs exec setsid watch ssh flock chroot unshare nsenter strace ltrace taskset ionice chrt busybox "
        "parallel bunx uvx"
    ),
}
INTERPRETER = re.compile(r"(python|node|ruby|perl|php|bash|sh)[\d.]*")
WITH_TASKS = names_in("git cargo go npm pnpm yarn bun deno make just ruff mvn gradle gradlew dotnet mix swift")
RUNNERS = (
    *(("uv", "run"), ("poetry", "run"), ("pipenv", "run")),
    *(("bundle", "exec"), ("npm", "exec"), ("pnpm", "exec"), ("npx",)),
)
_RUNNING_WORDS = frozenset(("-exec", "-execdir", "-ok", "-okdir"))
_MOST_OPTIONS = 40  # words between a program and the one that it runs


class Invocation(Struct, frozen=True):
    start: int  # the index of its name; past the end if there is none
    variable: str = ""  # one that is set for it, and can change what runs
    doubt: str = ""


def find_program(words: Sequence[Word]) -> Invocation:
    """Looks through variables and wrappers."""
    at, variable, may_assign = 0, "", True
    while at < len(words):
        word = words[at]
        if may_assign and _ASSIGNMENT.match(word.source):
            if not _HARMLESS_VARIABLE.fullmatch(word.text):
                variable = variable or word.text.partition("=")[0]
            at += 1
        elif word.text in _WRAPPERS:
            following = "".join(each.text.replace(" ", "\0") + " " for each in words[at + 1 : at + 9])
            own = re.match(_WRAPPERS[word.text], following, re.ASCII)
            if own is None or not following[own.end() :] or following.startswith("-", own.end()):
                if word.text == "command" and following.startswith(("-v ", "-V ")):  # it only looks a name up
                    break
                return Invocation(at, variable, f"a use of {word.text} that is not understood" if following else "")
            at, may_assign = at + 1 + own[0].count(" "), word.text == "env"
        else:
            break
    return Invocation(at, variable, _doubt(words[at:]))


def _doubt(words: Sequence[Word]) -> str:
    if not words:
        return "a variable or redirect with no command"
    name, arguments = words[0].text, [word.text for word in words[1:]]
    if name in _KEYWORDS:
        return f"the keyword {name}"
    if name != "[" and (not name or re.search(r"[*?\[=]|^%", name)):
        return "a program whose name is not plain"
    # With -v these take a variable's name, and bash runs what it finds in the name's subscript.
    if name in _SHELL_CHANGERS or (name in ("printf", "test", "[") and any(map(_names_variable, arguments))):
        return f"the builtin {name}"
    if basename(name) in _SHELLS and (not arguments or any(re.match(r"[-+]\w*[cs]|-$", each) for each in arguments)):
        return f"a script for {basename(name)}"
    if basename(name) == "find" and _RUNNING_WORDS.intersection(arguments):
        return "a command for find to run"
    return ""


def _names_variable(argument: str) -> bool:
    return argument.startswith(("-v", "-R"))


def commands_as_written(words: Sequence[str]) -> list[Sequence[str]]:
    """Every command that these words may run. It errs on the side of too many."""
    first = next((at for at, word in enumerate(words) if not _ASSIGNMENT.match(word)), len(words))
    starts = {0, first}
    if first < len(words) and (basename(words[first]) in _RUNS_ITS_ARGUMENTS or _has_runner(words[first:])):
        starts.update(range(first, first + _MOST_OPTIONS))
    starts.update([at + 1 for at, word in enumerate(words) if word in _RUNNING_WORDS][:_MOST_OPTIONS])
    return [words[start:] for start in sorted(starts) if start < len(words)]


def possible_commands(words: Sequence[str]) -> Iterator[Sequence[str]]:
    """For deny and ask rules: each as it is written, and without its program's folder and git's own options."""
    for command in commands_as_written(words):
        yield command
        git = git_command(command)
        plain = ("git", git.name, *git.arguments) if git else (basename(command[0]), *command[1:])
        if plain != tuple(command):
            yield plain


def _has_runner(words: Sequence[str]) -> bool:
    return any((basename(words[0]), *words[1 : len(runner)]) == runner for runner in RUNNERS)


def takes_a_script(words: Sequence[str]) -> bool:
    return any(basename(each[0]) in _TAKES_A_SCRIPT for each in possible_commands(words))


def inner_scripts(command: SimpleCommand, previous: SimpleCommand | None) -> Iterator[str]:
    """The texts that `command` may hand to a shell: `sh -c`, `eval`, and what is piped or written to one."""
    for words in possible_commands([word.text for word in command.words]):
        if basename(words[0]) in _TAKES_A_SCRIPT:
            yield from (" ".join(words[1:]), *words[1:], *command.inputs)
            if previous and command.after.startswith("|") and command.after != "||":
                yield from (*(word.text for word in previous.words[1:]), *previous.inputs)
            return


def quoted_in_program(command: SimpleCommand) -> Iterator[str]:
    """The strings in a program that an interpreter gets as a here-document. Any of them may be a path."""
    words = [word.text for word in command.words]
    if command.inputs and any(INTERPRETER.fullmatch(basename(each[0])) for each in possible_commands(words)):
        for text in command.inputs:
            yield from QUOTED_TEXT.findall(text)
