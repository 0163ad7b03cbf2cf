"""Which hosts the user has agreed to carry to, and what this machine is called there."""

from __future__ import annotations

import os
import re
import socket
from pathlib import Path

from evener_tui.config.folders import state_folder
from evener_tui.system.files import StoredRecord, load_record
from evener_tui.system.record_lock import changing_record


class CarryAnswers(StoredRecord):
    laptop: str = ""  # a random id, a hyphen and a name. It never changes, since paths on the hosts hold it.
    hosts: dict[str, bool] = {}  # by ssh target


def _path() -> Path:
    return state_folder() / "carry.json"


def load_answers() -> CarryAnswers:
    return load_record(_path(), CarryAnswers)


def remember_answer(host: str, *, carries: bool) -> None:
    with changing_record(_path(), CarryAnswers) as answers:
        answers.hosts[host] = carries


def name_laptop() -> str:
    with changing_record(_path(), CarryAnswers) as answers:
        name = re.sub(r"[^A-Za-z0-9]+", "-", socket.gethostname().partition(".")[0])[:24].strip("-")
        answers.laptop = answers.laptop or f"{os.urandom(6).hex()}-{name or 'laptop'}"
        return answers.laptop
