"""The entry point."""

from __future__ import annotations

import gc
import io
import os
import sys
from importlib import import_module

from evener_tui.cli.arguments import parse
from evener_tui.problem import Problem
from evener_tui.text import printable

_MODULES = {None: "tui", "export": "sessions", "hub": "serve", "schema": "serve"}


def main(argv: list[str] | None = None) -> int:
    """Runs `evener-tui` with these arguments. Returns 0 when done, 1 on failure and 2 on wrong usage."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a locale may lack a character of an answer
    gc.set_threshold(20_000, 20, 20)  # imports and journals make many objects that last, and few cycles
    try:
        arguments = parse(argv)
        name = arguments.subcommand
        code: int = getattr(import_module(f"evener_tui.cli.{_MODULES.get(name, name)}"), name or "tui")(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the interpreter's last flush complains
        return 1
    except (Problem, OSError) as error:
        print(f"evener-tui: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 1
    except Exception as error:
        from evener_tui.config.error_log import explain

        print(f"evener-tui: {printable(explain(error, 'the program'))}", file=sys.stderr)
        return 1
    return code
