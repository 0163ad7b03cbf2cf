"""What a tool is, and what it is given for one call."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from evener_tui.problem import Problem
from evener_tui.protocol.messages import ToolSpec
from evener_tui.protocol.results import Result, Seen
from evener_tui.rules.effects import Effect
from evener_tui.sandbox.jobs import Jobs
from evener_tui.sandbox.workspace import Workspace


class ToolError(Problem):
    """The call failed. The message is for the model, and says how to correct the call."""


class Call(msgspec.Struct, frozen=True):
    id: str
    workspace: Workspace
    seen_files: Mapping[str, Seen]  # by URI
    allows: Callable[[Effect], bool]  # for an effect found only while running: whether it needs no approval
    progress: Callable[[str], None]  # output so far, for the transcript
    output_limit: int  # bytes of text that one result may hold
    jobs: Jobs  # the session's; `jobs.output` keeps what a result has no room for
    uncovered: Callable[[], Awaitable[tuple[Path, ...] | None]]  # while a command runs: see `Workspace.uncovered`


class Plan(msgspec.Struct, frozen=True):
    """A call that is ready. `run` does no more than `effects` says, and is awaited only if they are allowed."""

    effects: tuple[Effect, ...]
    run: Callable[[], Awaitable[Result]]

    @classmethod
    def answering(cls, result: Result, *effects: Effect) -> Plan:
        """For a result that is known already, but may be told only if `effects` are allowed."""

        async def run() -> Result:
            return result

        return cls(effects, run)


class Arguments(msgspec.Struct, forbid_unknown_fields=True):
    """A tool's arguments. The schema and the validation both come from the subclass."""

    # Other agents' tools take these, only to say why a call is made. Any other unknown one might change its meaning.
    remarks: ClassVar[frozenset[str]] = frozenset(
        ("description", "explanation", "justification", "reason", "reasoning", "rationale", "purpose", "thought")
    )


A = TypeVar("A", bound=Arguments)
C = TypeVar("C", bound=Call)


class Tool(msgspec.Struct, Generic[A, C], frozen=True, dict=True):
    """`prepare` may read, but changes nothing and asks nobody. It runs on a worker thread."""

    name: str
    description: str
    arguments: type[A]
    prepare: Callable[[A, C], Plan]
    schema: dict[str, Any] | None = None  # in place of that of `arguments`, which cannot describe nested objects
    # Its calls may run beside each other. Their effects cannot say so: those are known only once a call is prepared,
    # and an edit must not even be prepared before the calls ahead of it have ended.
    side_by_side: bool = False

    @cached_property
    def spec(self) -> ToolSpec:
        if self.schema:
            return ToolSpec(self.name, self.description, self.schema)
        schema: dict[str, Any] = msgspec.json.schema(self.arguments)["$defs"][self.arguments.__name__]
        del schema["title"]
        return ToolSpec(self.name, self.description, schema)

    def plan(self, raw_arguments: str, call: C) -> Plan:
        """Checks the arguments as the model wrote them, and prepares the call."""
        try:
            given = msgspec.json.decode(raw_arguments.strip() or "{}", type=dict[str, Any])
            # Many models write null for an argument that they mean to leave out.
            ignored = self.arguments.remarks.difference(self.arguments.__struct_fields__)
            present = {name: value for name, value in given.items() if value is not None and name not in ignored}
            arguments = msgspec.convert(present, self.arguments, strict=False)  # small models write "2" for 2
        except (ValueError, RecursionError) as error:
            takes = ", ".join(self.arguments.__struct_fields__)
            text = f"Invalid arguments: {error}. {self.name} takes one JSON object with: {takes}."
            return Plan.answering(Result(text, is_error=True, brief="invalid arguments"))
        return self.prepare(arguments, call)
