"""What a session works with that its journal does not hold. `/reload` and `/model` replace it whole."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from evener_tui.config.folders import project_levels, shared_skills_folder
from evener_tui.config.keys import secret_variables
from evener_tui.config.options import Options
from evener_tui.extensions.environment.loading import Environment
from evener_tui.extensions.roots import BUNDLED
from evener_tui.protocol.messages import Request, ToolSpec
from evener_tui.providers.provider import Provider, ProviderError
from evener_tui.sandbox.workspace import TempFolder, Workspace
from evener_tui.session.compaction.budget import ASSUMED_WINDOW, Budget
from evener_tui.session.model import Model
from evener_tui.session.prompt import build_prompt
from evener_tui.session.store.state import State
from evener_tui.tools.apply_patch import prefers_patches
from evener_tui.tools.tool import Tool


class ToolSet(Protocol):
    """Tools that a feature offers. It never changes, so neither does the prompt of a turn."""

    @property
    def offered(self) -> Mapping[str, Tool[Any, Any]]: ...

    def find(self, name: str) -> Tool[Any, Any] | None:
        """Also one that is not offered, but answers."""

    def only(self, wanted: Callable[[str], bool]) -> ToolSet:
        """For a delegate."""


class Toolbox(Struct, frozen=True):
    offered: Mapping[str, Tool[Any, Any]]
    unlisted: Mapping[str, Tool[Any, Any]]  # not offered, but they answer if the model calls them anyway
    added: Mapping[str, ToolSet] = {}  # by feature
    web_search: bool = False  # the provider's own tool, which it runs itself

    @property
    def can_patch(self) -> bool:
        """A patch does the work of both other tools, so it is no way round the loss of either."""
        return {"apply_patch", "edit_file", "write_file"} <= self.offered.keys()

    def specs_for(self, model: str) -> list[ToolSpec]:
        """It is told of one tool to edit with. The other answers too, since it may be in the history."""
        untold = "edit_file" if self.can_patch and prefers_patches(model) else "apply_patch"
        tables = (self.offered, *(each.offered for each in self.added.values()))
        return [tool.spec for tools in tables for tool in tools.values() if tool.name != untold]

    def find(self, name: str) -> Tool[Any, Any] | None:
        if name == "apply_patch" and not self.can_patch:
            return None
        added = filter(None, (each.find(name) for each in self.added.values()))
        return self.offered.get(name) or self.unlisted.get(name) or next(added, None)


def workspace_of(environment: Environment, options: Options, temp_folder: TempFolder) -> Workspace:
    settings = environment.settings
    carried = (each.folder for each in environment.catalog.carried)
    return Workspace(
        cwd=environment.cwd,
        project=environment.cwd if options.trial else project_levels(environment.cwd)[0],
        permissions=settings.permissions,
        sandbox=settings.sandbox,
        network=options.sandbox_net is not False,
        readable_roots=(*settings.readable_roots, BUNDLED, *_skills_in_checkout(environment), *carried),
        added_folders=tuple(settings.added_folders),
        skill_roots=(shared_skills_folder(), *settings.user_skills_dirs),
        hidden_variables=secret_variables(),
        temp_folder=temp_folder,
        rules=tuple(settings.rules),
        held_spans=settings.held_spans,
        guard_files=environment.guard_files,
        variables=settings.variables,
        scans_commands=settings.scan_commands,
    )


def _skills_in_checkout(environment: Environment) -> list[Path]:
    """A session in a worktree reads their files as its project's own. So none may be a link that leads elsewhere."""
    if environment.checkout == environment.cwd:
        return []
    checkout = project_levels(environment.checkout)[0]
    roots = (root.path for root in environment.catalog.skill_roots)
    return [path for path in roots if checkout in path.parents and path.is_dir() and checkout in path.resolve().parents]


class Configuration:
    def __init__(
        self,
        state: State,
        environment: Environment,
        workspace: Workspace,
        tools: Toolbox,
        model: Model,
        options: Options,
    ) -> None:
        self._state = state
        self.environment = environment
        self.workspace = workspace
        self.tools = tools
        self.model = model
        self.options = options
        shown = state.learned_window
        learned = shown.tokens if shown and shown.instead_of == model.info.window else None
        self.known_window = min(filter(None, (model.info.window, learned)), default=None)
        window = self.known_window or ASSUMED_WINDOW
        self.prompt = build_prompt(environment, state, tools.specs_for(model.info.id), model.info.id, window)
        remote = bool(model.provider and model.provider.remote)
        self.budget = Budget(state, self.prompt, model.info, window, remote=remote)

    def with_model(self, model: Model, options: Options | None = None) -> Configuration:
        return Configuration(self._state, self.environment, self.workspace, self.tools, model, options or self.options)

    def with_tools(self, tools: Toolbox) -> Configuration:
        return Configuration(self._state, self.environment, self.workspace, tools, self.model, self.options)

    @property
    def problem(self) -> str:
        """Why no input can be taken until the model is changed."""
        if self.environment.settings.max_cost and self.model.account and self.model.account.is_plan:
            return (
                "The limit on cost cannot apply to a ChatGPT plan, which has no price. Pass --max-cost none, "
                "with --max-steps if you want a limit, or choose another model."
            )
        if self.environment.settings.max_cost and not (self.model.problem or self.model.info.priced):
            return (
                f"The limit on cost cannot be kept, because no price is known for {self.model.info.id}. Set its "
                "input_price and output_price in providers.toml, choose another model, or pass --max-cost none."
            )
        return self.model.problem

    @property
    def provider(self) -> Provider:
        if self.model.provider is None:
            raise ProviderError(self.model.problem)
        return self.model.provider

    @property
    def searches_web(self) -> bool:
        return self.tools.web_search and self.options.sandbox_net is not False and not self.options.trial

    def next_request(self) -> Request:
        messages, room = tuple(self._state.context.messages), self.budget.room_for_answer()
        return Request(
            self.prompt.system,
            messages,
            self.prompt.tools,
            room,
            effort=self.options.effort,
            web_search=self.searches_web,
        )
