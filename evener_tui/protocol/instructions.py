"""An instruction: anything that the user chose to tell the model. A session's ledger is made of these."""

from __future__ import annotations

import hashlib

import msgspec

from evener_tui.protocol.messages import Value


class Instruction(Value, frozen=True):
    """`kind` and `lifetime` are plain strings, so that a client can show one that it does not know.

    Kinds: skill, command, template, file, inlined_file, image, output, note, plan, hook, standing_file,
    supporting_file.
    Lifetimes: `turn` (whole until its turn ends, then until a compaction), `compaction` (until the next one),
    `pinned` (through every compaction) and `permanent` (in the system prompt).
    """

    kind: str
    name: str
    lifetime: str
    source: str = ""  # the file that it was read from, if any
    digest: str = ""  # SHA-256 of that file's bytes, or else of its text
    tokens: int = 0  # an estimate
    remark: str = ""  # for its receipt: "with no arguments"
    cut: str = ""  # what it lacks, if it is not all that was asked for

    @property
    def label(self) -> str:
        """What people call it: `/review`, `src/app.py`, `the note`."""
        return f"/{self.name}" if self.kind in ("skill", "command", "template") else self.name


class LedgerRow(msgspec.Struct, frozen=True):
    instruction: Instruction
    state: str  # pending, present, reloading or dropped


def digest_of(data: bytes | str) -> str:
    return hashlib.sha256(data if isinstance(data, bytes) else data.encode()).hexdigest()
