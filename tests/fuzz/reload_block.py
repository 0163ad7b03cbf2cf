"""Only one valid block selects anything or leaves the note, and it names only loaded skills."""

import json

from evener_tui.session.compaction.reload_selection import CLOSING, OPENING, split_note
from evener_tui.session.store.state import State

# `(` and `)` stand for the two tags, which a fuzzer would seldom spell.
SEEDS = [
    b'A note. ({"reload_skills": ["b", "a", "b"]}) More.',
    b'({"reload_skills": []})({"reload_skills": null})',
    b')({"reload_skills": ["c"], "other": [1e999, "\\ud800"]}',
    b'({"reload_skills": null, "why": {"a": [1.5, true]}})',
]


def check(data):
    answer = data.decode(errors="replace").replace("(", OPENING).replace(")", CLOSING)
    note, selection = split_note(State(loaded={"a": None, "b": None}), answer)
    if selection.state == "valid":
        before, block, after = answer.replace(CLOSING, OPENING).split(OPENING)
        assert selection.names == tuple(dict.fromkeys(json.loads(block)["reload_skills"]))
        assert set(selection.names) <= {"a", "b"}
        assert note == (before + after).strip()
    elif selection.state == "invalid" or OPENING not in answer:
        assert note == answer
