import json
from dataclasses import dataclass, field

import pytest

from evener_tui.sandbox.workspace import Workspace
from evener_tui.tools.builtin import BUILTIN
from evener_tui.tools.tool import Call, ToolError

TOOLS = {tool.name: tool for tool in BUILTIN}


@dataclass
class Agent:
    """Calls tools as a session does, with a user who gives `answer`: once, session or deny."""

    workspace: Workspace
    answer: str = "once"
    meanwhile: object = None  # happens while the user decides
    output_limit: int = 30_000
    grants: set = field(default_factory=set)
    asked: list = field(default_factory=list)
    progress: list = field(default_factory=list)

    async def __call__(self, tool, **arguments):
        asked_before = len(self.asked)
        call = Call("id", self.workspace, self.grants, self._ask, self.progress.append, self.output_limit)
        result = await TOOLS[tool].invoke(json.dumps(arguments), call)
        assert len(self.asked) - asked_before <= 1
        (result.text + result.diff).encode()  # the journal takes no lone surrogates
        return result

    async def _ask(self, approval):
        self.asked.append(approval)
        if self.meanwhile:
            self.meanwhile()
        if self.answer == "deny":
            raise ToolError("The user denied this.")
        if self.answer == "session":
            self.grants.add(approval.grant)


@pytest.fixture
def workspace(project):
    workspace = Workspace(project, project, permissions="allow-all")
    yield workspace
    workspace.close()


@pytest.fixture
def agent(workspace):
    return Agent(workspace)
