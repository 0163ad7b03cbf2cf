"""Inputs, replies and readings that the tests of the runtime share."""

import json
import re
import threading

from evener_tui.protocol import events as ev
from tests.support.agent import skills_in
from tests.support.files import write
from tests.support.model_server import Reply

HIDDEN = "disable-model-invocation: true\n"
MODEL_ONLY = "user-invocable: false\n"
REFUSED = Reply(status=400, error="not today")
TOO_LONG = Reply(status=400, error="This model's maximum context length is exceeded")


def prose(tokens, label="line"):
    """Numbered lines that the budget takes for about `tokens` tokens."""
    line = f"{label} {{:06}} of a long and careful text.\n"
    return "".join(map(line.format, range(int(tokens * 3.5 / len(line.format(0))))))


def block(*names):
    return f"<skill-reload-selection>{json.dumps({'reload_skills': names})}</skill-reload-selection>"


def counted_as(tokens):
    """A reply whose usage says that the context is this full."""
    return Reply(prompt_tokens=tokens)


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def outcomes(events):
    """How each invocation ended: (name, route, its error code or else its status)."""
    last = {event.invocation: event for event in of(ev.SkillOutcome, events)}
    return [(each.name, each.route, each.error_code or each.status) for each in last.values()]


def notices(events):
    return [event.code for event in of(ev.Notice, events)]


def endings(events):
    return [event.error_code or event.status for event in of(ev.TurnFinished, events)]


def results(events):
    return [without_delegates_id(event.result.text) for event in of(ev.ToolFinished, events)]


def without_delegates_id(report):
    return re.sub(r"\n\[To give it more to do: resume d\d+\]", "", report)


def names_in(request):
    return [name for name, _ in skills_in(request)]


def write_plugin(root, name, **commands):
    write(root / name / ".claude-plugin" / "plugin.json", json.dumps({"name": name}))
    for command, body in commands.items():
        write(root / name / "commands" / f"{command}.md", body)
    return root / name


async def talk(agent):
    """A turn so long that a compaction keeps nothing from before it."""
    await agent.send(prose(1000, "talk"))
    await agent.send("and a last word")


async def held_turn(agent, *parts, calls=()):
    """Starts a turn whose answer stops after its first word. Setting the returned event lets it go on."""
    release, heard = threading.Event(), len(agent.live)
    agent.replies(Reply("first, the rest", calls=calls, chunk_chars=5, hold=release))
    await agent.submit(*parts or ["work"])
    await agent.until(lambda: len(agent.live) > heard)
    return release
