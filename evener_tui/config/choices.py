"""Choices made in the TUI that later runs start from."""

from __future__ import annotations

import msgspec

from evener_tui.config.folders import state_folder
from evener_tui.system.files import StoredRecord, load_record, save_record


class ModelChoice(msgspec.Struct, frozen=True):
    model: str
    base_url: str | None
    instead_of: str | None  # `launch.toml`'s model then; once that differs, it is the newer wish


class Choices(StoredRecord):
    model: ModelChoice | None = None
    detail: str | None = None
    theme: str | None = None
    knows_auto: bool = False  # the user has been told what that mode is


def load_choices() -> Choices:
    return load_record(state_folder() / "choices.json", Choices)


def remember(**changes: ModelChoice | str | bool) -> None:
    save_record(state_folder() / "choices.json", msgspec.structs.replace(load_choices(), **changes))
