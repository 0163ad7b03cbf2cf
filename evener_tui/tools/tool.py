"""What a tool is, and what it is given for one call."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import msgspec

from evener_tui.problem import Problem
from evener_tui.protocol.messages import ToolSpec
from evener_tui.protocol.results import Approval, Result
from evener_tui.sandbox.workspace import Workspace


class ToolError(Problem):
    """The call failed. The message is for the model, and says how to correct the call."""


@dataclass(frozen=True)
class Call:
    id: str
    workspace: Workspace
    grants: Set[str]  # every `Approval.grant` that the user allowed for this session
    ask: Callable[[Approval], Awaitable[None]]  # returns if allowed; raises `ToolError` if not
    progress: Callable[[str], None]  # output so far, for the transcript
    output_limit: int  # bytes of text that one result may hold
    unasked: Callable[[], None] = lambda: None  # told before a change or a command that needs no approval


class Arguments(msgspec.Struct, forbid_unknown_fields=True):
    """A tool's arguments. The schema and the validation both come from the subclass."""


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    description: str
    arguments: type[A]
    run: Callable[[A, Call], Awaitable[Result]]

    @cached_property
    def spec(self) -> ToolSpec:
        schema: dict[str, Any] = msgspec.json.schema(self.arguments)["$defs"][self.arguments.__name__]
        del schema["title"]
        return ToolSpec(self.name, self.description, schema)

    async def invoke(self, raw_arguments: str, call: Call) -> Result:
        """Runs the call. What the model got wrong comes back as an error that it can read."""
        try:
            given = msgspec.json.decode(raw_arguments.strip() or "{}", type=dict[str, Any])
            # Many models write null for an argument that they mean to leave out.
            present = {name: value for name, value in given.items() if value is not None}
            arguments = msgspec.convert(present, self.arguments)
        except (ValueError, RecursionError) as error:
            takes = ", ".join(self.arguments.__struct_fields__)
            text = f"Invalid arguments: {error}. {self.name} takes one JSON object with: {takes}."
            return Result(text, is_error=True, brief="invalid arguments")
        try:
            return await self.run(arguments, call)
        except ToolError as error:
            return Result(str(error), is_error=True)
