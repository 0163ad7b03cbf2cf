"""`evener-tui completion`: scripts made from the parser, so that they cannot fall behind it."""

from __future__ import annotations

import argparse

import shtab

from evener_tui.cli.arguments import build_parser

_PATHS = {"DIR": shtab.DIRECTORY, "PATH": shtab.FILE, "SOURCE": shtab.DIRECTORY}  # by metavar
# Where an argument has no completer at all, zsh completes no flag either.
_FREE_TEXT = {"zsh": "()"}


def completion(arguments: argparse.Namespace) -> int:
    parser = build_parser()
    _add_completers(parser)
    print(shtab.complete(parser, arguments.shell))
    return 0


def _add_completers(parser: argparse.ArgumentParser) -> None:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for child in action.choices.values():
                _add_completers(child)
        elif action.metavar in _PATHS:
            vars(action)["complete"] = _PATHS[action.metavar]
        elif not (action.option_strings or action.choices):
            vars(action).update(complete=_FREE_TEXT, help=None)  # shtab gives a hidden one no completer
