"""How often each skill was used, from the stored journals. Only the lines that tell of a use are decoded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from evener_tui.extensions.skills.switches import lasting_name
from evener_tui.protocol.authoring import Uses
from evener_tui.protocol.catalog import SkillSource
from evener_tui.session.store.journal import sessions_folder


class _SkillVersion(msgspec.Struct):
    source: SkillSource


class _SkillEvent(msgspec.Struct):
    type: str
    route: str = ""
    skill: _SkillVersion | None = None
    at: float = 0.0


def skill_uses() -> dict[str, Uses]:
    """By `lasting_name`. A fork repeats its original's lines, and a line with a time counts once."""
    counts, seen = Counter[tuple[str, bool]](), set[int]()
    for _, line in lines_with("skill_activated"):
        with suppress(ValueError):  # a damaged journal is reported when it is opened
            events = msgspec.json.decode(line, type=list[_SkillEvent])
            if events[0].at and hash(line) in seen:
                continue
            seen.add(hash(line))
            for each in events:
                if each.type == "skill_activated" and each.skill and each.route != "compaction_reload":
                    counts[lasting_name(each.skill.source), each.route.startswith("user")] += 1
    return {name: Uses(counts[name, True], counts[name, False]) for name, _ in counts}


def lines_with(event_type: str) -> Iterator[tuple[str, bytes]]:
    """Of all stored sessions, each with its session's id."""
    mark = f'"type":"{event_type}"'.encode()  # a quote inside a string is escaped, so no message can hold this
    for path in sessions_folder().glob("*.jsonl"):
        with suppress(OSError):
            data, end = path.read_bytes(), 0
            while (at := data.find(mark, end)) >= 0 and (end := data.find(b"\n", at)) >= 0:
                yield path.stem, data[data.rfind(b"\n", 0, at) + 1 : end]
