import json
from dataclasses import dataclass, field

import pytest

from evener_tui.protocol.results import Result, seen_after
from evener_tui.rules.decide import decide
from evener_tui.sandbox.jobs import Jobs
from evener_tui.sandbox.workspace import Workspace
from evener_tui.tools.builtin import BUILTIN
from evener_tui.tools.files.access import rules_of
from evener_tui.tools.tool import Call, ToolError

TOOLS = {tool.name: tool for tool in BUILTIN}


async def all_covered():
    return ()


@dataclass
class Agent:
    """Calls tools as a session does, with a user who gives `answer`: once, session or deny."""

    workspace: Workspace
    answer: str = "once"
    meanwhile: object = None  # happens while the user decides
    output_limit: int = 30_000
    grants: set = field(default_factory=set)
    seen: dict = field(default_factory=dict)
    asked: list = field(default_factory=list)
    progress: list = field(default_factory=list)

    async def __call__(self, tool, **arguments):
        rules, mode = rules_of(self.workspace, self.grants), self.workspace.permissions

        def allows(effect):
            return decide([effect], rules, mode).allowed

        jobs = Jobs({}, lambda *_: None, self.workspace.temp_folder)
        call = Call("id", self.workspace, self.seen, allows, self.progress.append, self.output_limit, jobs, all_covered)
        try:
            plan = TOOLS[tool].plan(json.dumps(arguments), call)
            verdict = decide(plan.effects, rules, mode, tool)
            if verdict.refusal:
                return verdict.refusal
            for approval in verdict.approvals:
                self._ask(approval)
            result = await plan.run()
        except ToolError as error:
            result = Result(str(error), is_error=True)
        self.seen |= seen_after(result, self.seen)
        (result.text + result.diff).encode()  # the journal takes no lone surrogates
        return result

    def _ask(self, approval):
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
    workspace.temp_folder.remove()


@pytest.fixture
def agent(workspace):
    return Agent(workspace)
