"""The allow rules that the user chose to keep for a project. They are in the state folder, out of its reach."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from evener_tui.config.folders import state_folder
from evener_tui.config.trust import repository_of
from evener_tui.rules.language.rule import Rule, parse_rule
from evener_tui.system.files import StoredRecord, load_record
from evener_tui.system.record_lock import changing_record


class _SavedRules(StoredRecord):
    allow: dict[str, list[str]] = {}  # by repository


def _path() -> Path:
    return state_folder() / "rules.json"


def saved_rules(project: Path) -> tuple[Rule, ...]:
    """Read each time, so that what one session saves or removes holds in the others at once."""
    path = _path()
    projects = load_record(path, _SavedRules).allow
    texts = projects.get(str(repository_of(project)), ()) if projects else ()
    return tuple(parse_rule("allow", text, str(path), from_approval=True) for text in texts)


def change_saved_rules(project: Path, *, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
    key, unwanted = str(repository_of(project)), set(remove)
    with changing_record(_path(), _SavedRules) as record:
        if kept := [text for text in dict.fromkeys([*record.allow.pop(key, ()), *add]) if text not in unwanted]:
            record.allow[key] = kept
