"""The one kind of error that is shown to people as it is."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path


class Problem(Exception):
    """Something the user can act on. The message names the cause and what to do next."""


@contextmanager
def failing_as(lead: str) -> Iterator[None]:
    """Turns an `OSError` into a `Problem` that starts with `lead`."""
    try:
        yield
    except OSError as error:
        raise Problem(f"{lead}: {error.strerror}.") from None


def too_new(path: Path) -> Problem:
    return Problem(f"{path} was written by a newer evener-tui. Upgrade to use it.")


class SaveFailed(Problem):
    """Nothing was written to the journal, so the same thing can be tried again."""


class Unreadable(Problem):
    """What is wrong with a file. The message completes a sentence that starts with the file's name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(f"{cause} (line {line})" if line else cause)
        self.cause, self.line = cause, line


class BadFile(Problem):
    """An `Unreadable`, as a whole sentence that names the file and the line."""

    def __init__(self, path: Path, fault: Unreadable, advice: str = "") -> None:
        subject = f"{path}:{fault.line}: it" if fault.line else str(path)
        super().__init__(f"{subject} {fault.cause}. {advice}".rstrip())
        self.path, self.fault = path, fault
