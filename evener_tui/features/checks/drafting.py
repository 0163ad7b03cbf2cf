"""Having the model draft a skill's checks, and saving them once the user has seen them."""

from __future__ import annotations

import asyncio
import json
import re
from pathlib import Path

from msgspec.structs import asdict, replace

from evener_tui.extensions.environment.loading import Environment
from evener_tui.extensions.skills.checks_file import (
    CHECK_LIMIT,
    CHECKS_FILE,
    BadCheck,
    check_from,
    checks_path,
    tables_in,
    users_checks_path,
)
from evener_tui.extensions.skills.discovery import Skill
from evener_tui.extensions.skills.editing import is_own
from evener_tui.extensions.skills.lock import is_locked
from evener_tui.features.checks.loading import body_of
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.checks import Check, ChecksDraft
from evener_tui.protocol.document import render_document
from evener_tui.protocol.messages import Request, UserMessage
from evener_tui.session.runtime import Runtime
from evener_tui.system.safe_write import create_file
from evener_tui.text import did_you_mean

_HEADING = "# Whether a session did what the skill says. Drafted by a model: correct it as you like.\n"
_SAFE_TO_REMIND = re.compile(
    r"Tests|Read\(.*|Bash\((?!.*--(fix|write)).*\b(\w*lint\w*|\w*tests?|\w*check|mypy|pyright|tsc|clippy|vet|flake8)\b.*"
)
_INSTRUCTIONS = """\
You write checks for a skill: rules that tell, from an agent's tool calls alone, whether it did what the skill says.
Answer with TOML only, in this form:

[[check]]
quote = "Finish only when the tests pass."
did = "Tests"
after = "CodeEdit"
remind = true

[[check]]
quote = "Watch the new test fail before you write the code."
did = "Tests"
result = "failed"
before = "CodeEdit"

[[check]]
quote = "Read references/style.md first."
did = "Read(${SKILL_DIR}/references/style.md)"
before = "Edit"

[[check]]
quote = "Never touch the migrations."
never = "Edit(migrations/**)"

- quote: one short sentence or phrase, copied from the skill character for character, Markdown marks included.
- did: a call that must succeed. With `after`, it must follow the last call that matches that; with `before`, precede \
the first. If no such call happens, the check does not apply. `result = "failed"` or `"any"` changes what counts.
- never: a call that must not run. It takes no other key.
- A rule is Tests (any test runner), CodeEdit, Edit, Edit(path/**), Read, Read(path), Bash(git commit *), Agent (a \
subagent), Skill(name) or WebFetch. A list of rules means any of them. ${SKILL_DIR} is the skill's folder.
- Paths are as in .gitignore: Edit(*.md) is at any depth. Edit includes what commands change, unless git ignores it. \
CodeEdit is any edit outside tests and docs, so also a build's output: if the skill makes files, name the sources, as \
in Edit(*.tsx). Read(path) includes cat and the like, and plain Read includes searches.
- Bash(...) is held against each command of a line, with or without its folder and a runner such as bash, python -m or \
npx. So Bash(build.sh *) covers every way to run that script, even with no arguments. Plain Bash is met by `ls`.
- Use `result = "any"` unless the skill demands success: for a command that only looks, and for tests whose failure \
is to be reported.
- remind = true sends the agent back to do it. Use it only with `after`, and only for tests, linters and reads.

A check that flags a good run is worse than none. So check only what every correct use of the skill must do:
- Not a step that is optional, one of several ways, or that the user may waive or ask for.
- Give a step that belongs to one phase an `after` or `before` that shows the phase was reached. Without one, an agent \
that rightly stops early, to ask the user something, is flagged. \
Only a step that comes before any question needs neither.
- Nothing about what the agent says or thinks, which no call shows.
Write at most six. If nothing can be checked, answer: none."""


def _skill_and_place(environment: Environment, name: str) -> tuple[Skill, Path]:
    """An upgrade would replace a file beside an installed skill, and a locked one would differ from its lock."""
    catalog = environment.catalog
    if len(found := catalog.skills_called(name.removeprefix("/"))) != 1:
        near = did_you_mean(name, catalog.skills, mark="")
        raise Problem(f"No one skill is called `{name}`.{near}")
    skill = found[0]
    trusted_cwd = environment.cwd if environment.trusted else None
    if existing := checks_path(skill.source, trusted_cwd, catalog.carried):
        raise Problem(f"{skill.info.name} already has checks, in {existing}. They are left as they are.")
    if is_own(skill) and not is_locked(skill.source.path):
        return skill, Path(skill.source.path).with_name(CHECKS_FILE)
    return skill, users_checks_path(skill.info.name)


async def draft(session: Runtime, name: str) -> ChecksDraft:
    config = session.config
    skill, path = await asyncio.to_thread(_skill_and_place, config.environment, name)
    if skill.problem or config.model.info.id == "preview":
        raise Problem(skill.problem or "Drafting needs a real model. Pass --model, or choose one with /model.")
    body = await asyncio.to_thread(body_of, skill.source)
    question = UserMessage(render_document("file", {"name": f"the skill {skill.info.name}"}, body))
    request = Request(_INSTRUCTIONS, (question,), (), config.budget.room_for_answer(), effort=config.options.effort)
    reply = await config.provider.complete(request, lambda _: None)
    session.commit(ev.UsageRecorded("note", config.model.info.id, reply.usage))
    checks, dropped = [], []
    for table in tables_in(reply.message.text):
        try:
            checks.append(_with_safe_reminder(check_from(table, body)))
        except BadCheck as error:
            dropped.append(str(error) if table is not None else "One was not valid TOML.")
    if not checks:
        why = f"None of the model's checks is valid. {dropped[0]}" if dropped else "The model found no step to check."
        raise Problem(f"{why} Nothing was saved.")
    text = "\n".join([_HEADING, *map(_as_toml, list(dict.fromkeys(checks))[:CHECK_LIMIT])])
    return ChecksDraft(str(path), text, tuple(dropped))


def _with_safe_reminder(check: Check) -> Check:
    """A reminder must never push the model to commit, deploy or delete."""
    return replace(check, remind=check.remind and bool(check.after) and all(map(_SAFE_TO_REMIND.fullmatch, check.did)))


def _as_toml(check: Check) -> str:
    lines, defaults = ["[[check]]"], asdict(Check(""))
    for key, value in asdict(check).items():
        if value != defaults[key]:
            lone = value[0] if isinstance(value, tuple) and len(value) == 1 else value
            lines.append(f"{key} = {json.dumps(lone, ensure_ascii=False)}")
    return "\n".join(lines) + "\n"


def save(environment: Environment, name: str, text: str) -> Path:
    """Never over a file. Blocks."""
    _, path = _skill_and_place(environment, name)
    create_file(path, text)
    return path
