"""Which start-up warnings were last shown in a project, so that a resumed session repeats none of them."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from evener_tui.config.folders import state_folder
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.events import Notice
from evener_tui.system.files import StoredRecord, load_record, save_record


class _ShownFile(StoredRecord):
    digests: list[str] = []


def record_shown(project_key: str, notices: Sequence[Notice]) -> tuple[Notice, ...]:
    """Records `notices`, and returns those of them that the last record had too. It blocks.

    If the record cannot be read or written, all of them count as new.
    """
    path = state_folder() / "warnings" / f"{project_key}.json"
    by_digest = {_digest(notice): notice for notice in notices if notice.code != wire.OPTIONS_NOT_APPLIED}
    try:
        earlier = load_record(path, _ShownFile).digests
        if earlier != list(by_digest):
            save_record(path, _ShownFile(list(by_digest)))
    except Problem:
        return ()
    return tuple(notice for digest, notice in by_digest.items() if digest in earlier)


def _digest(notice: Notice) -> str:
    return hashlib.sha256(ascii((notice.message, notice.details)).encode()).hexdigest()[:16]
