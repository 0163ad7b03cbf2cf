"""What `/skills` tells an author about each skill, beyond its state in the session, and the files that they edit."""

from __future__ import annotations

from typing import Literal

from evener_tui.protocol.catalog import Diagnostic
from evener_tui.protocol.checks import CheckHistory
from evener_tui.protocol.reports import Report


class Uses(Report, frozen=True):
    """Deliveries in the stored sessions of this host. Reloads after a compaction do not count."""

    by_user: int = 0
    by_model: int = 0


class SkillSurvey(Report, frozen=True):
    findings: tuple[Diagnostic, ...] = ()  # those of `check`, beyond the loader's
    uses: dict[str, Uses] = {}  # by name
    checks: dict[str, tuple[CheckHistory, ...]] = {}  # likewise


class MemoryFile(Report, frozen=True):
    """A standing file."""

    path: str
    is_users: bool  # it goes with them to every project
    state: Literal["given", "scoped", "new", "untrusted", "unused"]
    tokens: int = 0


class MemoryFiles(Report, frozen=True):
    files: tuple[MemoryFile, ...]


class SkillText(Report, frozen=True):
    path: str
    text: str = ""
    digest: str = ""  # sent back with an edit, so that it replaces only this text
