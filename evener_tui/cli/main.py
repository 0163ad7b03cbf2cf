"""The entry point."""

from __future__ import annotations

import argparse
import gc
import io
import os
import sys
from importlib import import_module

from evener_tui.cli.arguments import parse
from evener_tui.cli.shell_job import ShellJob
from evener_tui.text import printable

_MODULES = {None: "tui", "export": "sessions", "diff": "rewind", "logout": "login", "hub": "serve", "schema": "serve"}
_OBJECTS_OF_THE_START = 200_000


def main(argv: list[str] | None = None) -> int:
    """Runs `evener-tui` with these arguments. Returns 0 when done, 1 on failure and 2 on wrong usage.

    With no `argv` it takes the process to be its own, and the TUI forks once as it starts. Given `argv` it never
    forks, so after `/detach` it returns only when the session's work is done.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a locale may lack a character of an answer
    _collect_garbage_rarely()
    job, code = None, 1
    try:
        arguments = parse(argv)
        job = arguments.shell_job = ShellJob() if argv is None and arguments.subcommand is None else None
        code = _run(arguments)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the interpreter's last flush complains
    except KeyboardInterrupt:
        pass
    except Exception as error:
        from evener_tui.config.error_log import explain

        cause = str(error) if isinstance(error, OSError) else explain(error, "the program")
        print(f"evener-tui: {printable(cause)}", file=sys.stderr)
    finally:
        if job:
            job.exits_with(code)
    return code


def _collect_garbage_rarely() -> None:
    """Imports and journals make many objects that last, and few cycles. Those of the start are not even looked at."""

    def started(*_: object) -> None:
        gc.callbacks.remove(started)
        gc.freeze()
        gc.unfreeze()  # which puts them all in the oldest generation
        gc.set_threshold(20_000, 20, 20)

    gc.set_threshold(_OBJECTS_OF_THE_START)
    gc.callbacks.append(started)


def _run(arguments: argparse.Namespace) -> int:
    name = arguments.subcommand
    code: int = getattr(import_module(f"evener_tui.cli.{_MODULES.get(name, name)}"), name or "tui")(arguments)
    sys.stdout.flush()
    return code
