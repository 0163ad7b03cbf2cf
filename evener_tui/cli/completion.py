"""`evener-tui completion`: scripts made from the parser, so that they cannot fall behind it.

Each script walks the words typed so far to find its place in the grammar: a subcommand, such as
`/plugin/install`, or the value of a flag, such as `/run/--model`. It then offers what that place takes.
"""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from evener_tui.cli.arguments import build_parser

_PATHS = {"DIR": "folders", "PATH": "files", "SOURCE": "folders"}


@dataclass
class _Place:
    key: str
    words: dict[str, str] = field(default_factory=dict)  # each with its help
    flags: dict[str, str] = field(default_factory=dict)
    paths: str = ""
    is_value: bool = False


def completion(arguments: argparse.Namespace) -> int:
    places = list(_places(build_parser(), ""))
    print({"bash": _bash, "zsh": _zsh, "fish": _fish}[arguments.shell](places), end="")
    return 0


def _places(parser: argparse.ArgumentParser, key: str) -> Iterator[_Place]:
    here = _Place(key)
    yield here
    for action in parser._actions:
        words = dict.fromkeys(map(str, action.choices or ()), "")
        paths = _PATHS.get(str(action.metavar), "")
        if isinstance(action, argparse._SubParsersAction):
            for name, child in action.choices.items():
                here.words[name] = child.description or ""
                yield from _places(child, f"{key}/{name}")
        elif action.option_strings:
            here.flags |= dict.fromkeys(action.option_strings, action.help or "")
            if action.nargs != 0:
                yield from (
                    _Place(f"{key}/{flag}", words, paths=paths, is_value=True) for flag in action.option_strings
                )
        else:
            here.words |= words
            here.paths = paths


def _keys(places: list[_Place], separator: str, *, values: bool) -> str:
    return separator.join(place.key for place in places if place.key and place.is_value == values)


def _walk(places: list[_Place]) -> str:
    """The loop's body, which bash and zsh share."""
    return f"""\
        if [[ -n $flag ]]; then
            [[ $word == '=' ]] || flag=
            continue
        fi
        case "$place/$word" in
            {_keys(places, "|", values=True)}) flag=/$word ;;
            {_keys(places, "|", values=False)}) place=$place/$word ;;
        esac"""


def _bash(places: list[_Place]) -> str:
    cases = "\n".join(
        f"        '{place.key}') words='{' '.join(place.words)}' flags='{' '.join(place.flags)}' paths={place.paths} ;;"
        for place in places
    )
    return f"""\
# In ~/.bashrc: eval "$(evener-tui completion bash)"
_evener_tui() {{
    local place= flag= words= flags= paths= word typed=${{COMP_WORDS[COMP_CWORD]}}
    for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
{_walk(places)}
    done
    case "$place$flag" in
{cases}
    esac
    [[ $typed == = ]] && typed=
    [[ $typed == -* ]] && words=$flags paths=
    COMPREPLY=()
    for word in $words; do
        [[ $word == "$typed"* ]] && COMPREPLY+=("$word")
    done
    case $paths in
        files) compopt -o default 2>/dev/null ;;
        folders) compopt -o dirnames 2>/dev/null ;;
    esac
    return 0
}}
complete -F _evener_tui evener-tui
"""


def _zsh(places: list[_Place]) -> str:
    def described(words: dict[str, str]) -> str:
        return " ".join(shlex.quote(f"{word}:{text}" if text else word) for word, text in words.items())

    cases = "\n".join(
        f"        '{place.key}') paths={place.paths} "
        f"offers=({described(place.words)}) flags=({described(place.flags)}) ;;"
        for place in places
    )
    return f"""\
#compdef evener-tui
# In ~/.zshrc, after compinit: eval "$(evener-tui completion zsh)"
_evener_tui() {{
    local place= flag= paths= word
    local -a offers flags
    for word in "${{(@)words[2,CURRENT-1]}}"; do
{_walk(places)}
    done
    if [[ -z $flag && $PREFIX == --*=* ]]; then
        flag=/${{PREFIX%%=*}}
        compset -P 1 '*='
    fi
    case "$place$flag" in
{cases}
    esac
    [[ $PREFIX == -* ]] && offers=("${{flags[@]}}") paths=
    case $paths in
        files) _files ;;
        folders) _files -/ ;;
        *) _describe evener-tui offers ;;
    esac
}}
if [[ $funcstack[1] == _evener-tui ]]; then _evener_tui; else compdef _evener_tui evener-tui; fi
"""


def _fish(places: list[_Place]) -> str:
    def quoted(text: str) -> str:
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"

    def takes(place: _Place) -> str:
        words = f"-a {quoted(' '.join(place.words))}" if place.words else ""
        return {"files": "-r -F", "folders": "-x -a '(__fish_complete_directories)'"}.get(place.paths, f"-x {words}")

    values = {place.key: place for place in places if place.is_value}
    lines = []
    for place in (each for each in places if not each.is_value):
        here = f"complete -c evener-tui -n '__evener_tui_at {place.key}/'"
        lines += [f"{here} -a {word} -d {quoted(text)}" for word, text in place.words.items()]
        if place.paths:
            lines.append(f"{here} {takes(place).removeprefix('-r ').removeprefix('-x ')}")
        for flag, text in place.flags.items():
            value = values.get(f"{place.key}/{flag}")
            name = f"-l {flag[2:]}" if flag.startswith("--") else f"-s {flag[1:]}"
            lines.append(f"{here} {name} -d {quoted(text)} {takes(value) if value else ''}".rstrip())
    completions = "\n".join(lines)
    return f"""\
# evener-tui completion fish > ~/.config/fish/completions/evener-tui.fish
function __evener_tui_at
    set -l place ''
    set -l flag ''
    for word in (commandline -opc)[2..]
        if test -n "$flag"
            set flag ''
        else if contains -- "$place/$word" {_keys(places, " ", values=True)}
            set flag $word
        else if contains -- "$place/$word" {_keys(places, " ", values=False)}
            set place "$place/$word"
        end
    end
    test "$place/" = $argv[1]
end
complete -c evener-tui -f
{completions}
"""
