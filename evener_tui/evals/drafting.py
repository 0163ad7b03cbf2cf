"""`eval --init`: the model drafts trigger queries, for the author to edit."""

from __future__ import annotations

import json
from pathlib import Path

from evener_tui.config.options import Trial
from evener_tui.evals.answers import objects_in
from evener_tui.evals.files import FOLDER, QUERIES_FILE, TriggerQuery
from evener_tui.evals.runner import Runner
from evener_tui.extensions.skills.skill_file import read_skill
from evener_tui.problem import Problem
from evener_tui.protocol.document import render_document
from evener_tui.protocol.items import TextItem

_BODY_CHARACTERS = 6000
_QUESTION = """\
An agent decides from a skill's description whether to load the skill. Write messages to test that decision.

Name: {name}
Description: {description}
{body}

Write 16 messages as real users would type them, of varied length and tone, with concrete details.
- 8 need this skill. Most of them avoid its name and the words of its description.
- 8 do not, but are near misses: they share words or a subject with it, and ask for something else.

Answer with JSON only: [{{"query": "...", "should_trigger": true}}, {{"query": "...", "should_trigger": false}}]"""


async def draft_queries(runner: Runner, skill_file: Path) -> tuple[Path, list[TriggerQuery]]:
    """Writes a new file, and never over one."""
    skill, path = read_skill(str(skill_file)), skill_file.parent / FOLDER / QUERIES_FILE
    start = skill.markdown.body[:_BODY_CHARACTERS] if skill.markdown else ""
    body = render_document("file", {"name": "the start of its instructions"}, start)
    question = _QUESTION.format(name=skill.info.name, description=skill.info.description, body=body)
    if (run := await runner.run(Trial("plain"), TextItem(question))) is None:
        raise Problem(runner.stopped)
    queries = list(
        {each.query: each for each in objects_in(run.answer, TriggerQuery) if each.query.strip(". ")}.values()
    )
    if not queries:
        raise Problem(f"{run.failure or 'The model drafted no queries that can be read.'} Try again, or write {path}.")
    rows = (json.dumps({"query": q.query, "should_trigger": q.should_trigger}, ensure_ascii=False) for q in queries)
    path.parent.mkdir(exist_ok=True)
    with path.open("x", encoding="utf-8", errors="replace") as file:
        file.write("[\n  " + ",\n  ".join(rows) + "\n]\n")
    return path, queries
