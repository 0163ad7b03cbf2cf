"""What `/skills` tells an author about each skill, beyond its state in the session."""

from __future__ import annotations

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


class SkillText(Report, frozen=True):
    path: str
    text: str = ""
    digest: str = ""  # sent back with an edit, so that it replaces only this text
