"""Tasks' worktrees, in words."""

from __future__ import annotations

from evener_tui.protocol.worktrees import WorktreeRow
from evener_tui.text import counted


def holdings(row: WorktreeRow) -> str:
    if row.problem:
        return row.problem
    facts = [f"{counted(row.changed_files, 'file')} changed" if row.changed_files else "no changes"]
    if row.commits:
        facts.append(counted(row.commits, "commit"))
    if row.can_undo:
        facts.append("was applied")
    if row.state == "missing":
        facts.append("its folder was deleted")
    facts.append("has work of its own" if row.own_work else "nothing of its own")
    return " · ".join(facts)
