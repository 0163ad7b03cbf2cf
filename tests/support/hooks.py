"""Writing hook files, and running with them."""

import json

from evener_tui.cli.main import main
from tests.support.agent import MODEL
from tests.support.files import write
from tests.support.model_server import ModelStub, Reply


def hook(command, matcher=None, **more):
    """One group, with one hook."""
    return {"hooks": [{"type": "command", "command": command, **more}]} | ({"matcher": matcher} if matcher else {})


def hooks_table(**events):
    """Each value is a command, a group or a list of groups."""
    groups = {event: hook(each) if isinstance(each, str) else each for event, each in events.items()}
    return {"hooks": {event: each if isinstance(each, list) else [each] for event, each in groups.items()}}


def write_hooks(path, **events):
    return write(path, json.dumps(hooks_table(**events)))


def says(**reply):
    """A command that prints this JSON."""
    return f"echo '{json.dumps(reply)}'"


def deciding(decision, **more):
    return says(hookSpecificOutput={"hookEventName": "PreToolUse", "permissionDecision": decision, **more})


def run_headless(project, reply, *flags):
    """The exit code of `run`, and the requests that it made."""
    replies = iter([reply, Reply("ok")])
    with ModelStub(lambda _: next(replies)) as stub:
        code = main(["run", "go", "--dir", str(project), "--model", MODEL, "--base-url", stub.url, *flags])
    return code, stub.requests


def logged(path):
    """What the hook `cat >> PATH` was given, each time."""
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
