"""A model that works through lists of calls. After a kill it looks at the files, and asks only for what is missing."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

from tests.support import recovery
from tests.support.model_server import Reply


class Step(NamedTuple):
    tool: str
    arguments: dict[str, Any]
    file: str = ""  # what it leaves in the project, if it must not be done twice
    text: str = ""


def appending(file: str) -> Step:
    return Step("shell", {"command": f"echo once >> {file}; sleep 0.03"}, file, "once\n")


def writing(file: str) -> Step:
    return Step("write_file", {"file_path": file, "content": "written\n"}, file, "written\n")


def running(command: str) -> Step:
    return Step("shell", {"command": command})


def delegating(task: str, **more: str) -> Step:
    return Step("delegate", {"task": task, "background": True, **more})


def report_of(task: str) -> str:
    return f"The report on {task.upper()}."


def task_of(request: dict[str, Any]) -> str:
    """A delegate's latest. The session itself has none."""
    said = (str(each["content"]) for each in reversed(request["messages"]) if each["role"] == "user")
    return next((text for text in said if text.startswith("Chore ")), "")


class ChoreModel:
    def __init__(self, chores: dict[str, list[Step]]) -> None:
        """`chores` are by the message that asks for each. A delegate's begins with "Chore"."""
        self.folder = Path()
        self._chores, self._current = chores, ""
        self._answered: list[tuple[str, Any]] = []
        self._cut: dict[str, tuple[str, Any]] = {}  # by the call's id
        # The tasks whose next step has been cut twice. A few more times, and the session would rightly end the turn.
        self.struggling: set[str] = set()

    def __call__(self, request: dict[str, Any]) -> Reply:
        if recovery.is_compaction(request):
            return Reply("A summary.")
        self._note_results(request["messages"])
        if not (task := task_of(request)):
            said = "".join(str(each["content"]) for each in request["messages"] if each["role"] == "user")
            asked = [words for words in self._chores if words in said and not words.startswith("Chore")]
            self._current = asked[-1] if asked else self._current
        self.struggling.discard(task)
        for step in self._chores[task or self._current]:
            if not self._is_done(step):
                if list(self._cut.values()).count(call := (step.tool, step.arguments)) >= 2:
                    self.struggling.add(task)
                return Reply("", (call,))
        return Reply(report_of(task) if task else "Done.")

    def _note_results(self, messages: list[dict[str, Any]]) -> None:
        calls = {call["id"]: call["function"] for each in messages for call in each.get("tool_calls", ())}
        for result in (each for each in messages if each["role"] == "tool"):
            call = calls[result["tool_call_id"]]
            made = call["name"], json.loads(call["arguments"])
            if any(words in result["content"] for words in ("outcome unknown", "did not run")):
                self._cut[result["tool_call_id"]] = made
            elif made not in self._answered:
                self._answered.append(made)

    def _is_done(self, step: Step) -> bool:
        path = self.folder / step.file
        return (step.tool, step.arguments) in self._answered or (path.is_file() and step.text in path.read_text())
