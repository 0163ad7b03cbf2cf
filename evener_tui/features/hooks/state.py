"""What the journal says of hooks."""

from __future__ import annotations

from evener_tui.protocol import events as ev
from evener_tui.session.store.slices import Slice


def hook_id(run: ev.HookFinished) -> str:
    return run.run_id.rpartition("/")[2]


class HookRuns(Slice):
    """The session's own journal has them all, its delegates' too."""

    def __init__(self) -> None:
        self.by_run_id: dict[str, ev.HookStarted | ev.HookFinished] = {}  # since the last turn ended
        self.latest: dict[str, ev.HookFinished] = {}  # by the hook's id
        self.start_contexts: dict[str, ev.HookFinished] = {}  # likewise: what SessionStart hooks had for the model
        self.stopped_by = ""  # the name of a hook that ended this turn

    def fold(self, event: ev.Event) -> None:
        match event:
            case ev.HookStarted():
                self.by_run_id[event.run_id] = event
            case ev.HookFinished():
                self.by_run_id[event.run_id] = self.latest[hook_id(event)] = event
                if event.event == "SessionStart" and event.reply.context:
                    self.start_contexts[hook_id(event)] = event
                if event.reply.outcome == "stopped" and event.event != "UserPromptSubmit":
                    self.stopped_by = event.name
            case ev.TurnStarted():
                self.stopped_by = ""
            case ev.TurnFinished():
                for run_id in [key for key, run in self.by_run_id.items() if isinstance(run, ev.HookFinished)]:
                    del self.by_run_id[run_id]


class ContextsGiven(Slice):
    """The runs whose context the model has. One that a rewind takes back goes again."""

    is_conversation = True

    def __init__(self) -> None:
        self.run_ids: set[str] = set()

    def fold(self, event: ev.Event) -> None:
        if isinstance(event, ev.InstructionOutcome) and event.instruction.kind == "hook":
            self.run_ids.add(event.invocation)
