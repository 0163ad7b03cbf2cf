"""The ledger as a table: every instruction that the model has, is about to get, or has lost."""

from __future__ import annotations

from collections.abc import Sequence

from evener_tui.protocol.instructions import LedgerRow
from evener_tui.text import short_number
from evener_tui.view.parts import GAP, Clipped, Part, Text
from evener_tui.view.styled import padded

_STATE_ROLES = {"present": "good", "pending": "accent", "reloading": "accent", "dropped": "warning"}
_LIFETIMES = {"turn": "its turn, then until a compaction", "compaction": "until a compaction"}


def ledger_parts(rows: Sequence[LedgerRow], cwd: str, home: str, width: int) -> list[Part]:
    def short(path: str) -> str:
        path = path.removeprefix(f"{cwd}/")
        return f"~{path.removeprefix(home)}" if home and path.startswith(f"{home}/") else path

    labels = [
        each.instruction.label if each.instruction.label != each.instruction.source else short(each.instruction.source)
        for each in rows
    ]
    column = min(width // 3, max(map(len, labels), default=0))
    parts: list[Part] = [GAP, Clipped((("Instructions", "heading"),))] if rows else []
    for label, row in zip(labels, rows, strict=True):
        each = row.instruction
        state = (f"  {row.state:9}  ", _STATE_ROLES.get(row.state, ""))
        lifetime = "" if row.state == "dropped" else _LIFETIMES.get(each.lifetime, each.lifetime)
        kind = " · ".join(filter(None, (each.kind.replace("_", " "), lifetime)))
        size = f"~{short_number(each.tokens)} tokens" if each.tokens else ""
        facts = (short(each.source), each.digest and f"sha256 {each.digest[:12]}", size, each.cut)
        parts.append(Clipped((*padded([(label, "bold")], column), state, (kind, ""))))
        parts.append(Text(((" · ".join(filter(None, facts)), "muted"),), (("  ", ""),)))
    return parts
