"""What every step of the loop works with, and the one way in which it changes anything."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from msgspec.structs import replace

from evener_tui.config.folders import project_levels
from evener_tui.config.keys import KEY_MASK, secret_values, secret_variables
from evener_tui.config.options import Options
from evener_tui.extensions.roots import BUNDLED
from evener_tui.protocol import events as ev
from evener_tui.protocol.messages import Request, Retrying
from evener_tui.providers.provider import Provider, ProviderError
from evener_tui.sandbox.workspace import Workspace
from evener_tui.session.compaction.budget import ASSUMED_WINDOW, Budget
from evener_tui.session.environment import Environment
from evener_tui.session.model import Model
from evener_tui.session.prompt import build_prompt
from evener_tui.session.store.store import Store
from evener_tui.session.turn.questions import Questions
from evener_tui.tools.tool import Tool

Tools = dict[str, Tool[Any]]


class Observer(Protocol):
    def committed(self, events: Sequence[ev.Event]) -> None: ...

    def announced(self, live: ev.Live) -> None: ...

    def changed(self) -> None:
        """Something that only the status shows is different."""


class Runtime:
    def __init__(
        self,
        store: Store,
        observer: Observer,
        toolbox: Callable[[Runtime], tuple[Tools, Tools]],
        parent: Runtime | None = None,
    ) -> None:
        self.store = store
        self.state = store.state
        self.observer = observer
        self.toolbox = toolbox
        self.parent = parent
        self.root: Runtime = parent.root if parent else self
        self.depth: int = parent.depth + 1 if parent else 0
        self.questions: Questions = parent.questions if parent else Questions(observer.changed)
        self.activity = ""
        self.unsaved: list[ev.Live] = []  # of the step under way, for an interrupt and for late clients
        self.workspaces: list[Workspace] = []

    def equip(self, environment: Environment, model: Model, options: Options) -> None:
        """Sets, or replaces, all that the journal does not hold."""
        settings = environment.settings
        workspace = Workspace(
            cwd=environment.cwd,
            project=project_levels(environment.cwd)[0],
            permissions=settings.permissions,
            sandbox=settings.sandbox,
            network=options.sandbox_net is not False,
            readable_roots=(*settings.readable_roots, BUNDLED),
            hidden_variables=secret_variables(),
        )
        if not self.workspaces or workspace != self.workspace:
            workspace.check()
            self.workspaces.append(workspace)  # a running call may still be using the last one
        self.environment, self.model, self.options = environment, model, options
        self._secrets = sorted(secret_values(), key=len, reverse=True)  # one may be the start of another
        self.tools, self.unlisted_tools = self.toolbox(self)
        specs = [tool.spec for tool in self.tools.values()]
        window = model.info.window or ASSUMED_WINDOW
        self.prompt = build_prompt(environment, self.state.role, specs, model.info.id, window)
        remote = bool(model.provider and model.provider.remote)
        self.budget = Budget(self.state, self.prompt, model.info, may_download=remote)

    @property
    def workspace(self) -> Workspace:
        return self.workspaces[-1]

    @property
    def provider(self) -> Provider:
        if self.model.provider is None:
            raise ProviderError(self.model.problem)
        return self.model.provider

    async def learn_window(self) -> None:
        """Asks once more: a server that was down, or had not loaded the model, could not tell at first."""
        if self.model.info.window is None and not self.model.asked_twice:
            info = replace(await self.provider.describe(), id=self.model.info.id)
            self.equip(
                self.environment, Model(info, self.model.base_url, self.provider, asked_twice=True), self.options
            )

    def next_request(self) -> Request:
        messages = tuple(entry.message for entry in self.state.context.projected())
        return Request(self.prompt.system, messages, self.prompt.tools, self.budget.reserve)

    def fresh_id(self, kind: str) -> str:
        """Unique in this journal, provided that it is committed before the next is taken."""
        return f"{kind}-{len(self.store.events)}"

    def commit(self, *events: ev.Event) -> None:
        """Write, fsync, apply, publish. It never awaits, so nothing sees half a transaction."""
        self.store.commit(events)
        if any(isinstance(event, ev.ModelReplied | ev.ToolFinished | ev.TurnFinished) for event in events):
            self.unsaved.clear()
        self.observer.committed(events)

    def announce(self, live: ev.Live) -> None:
        if isinstance(live, Retrying | ev.ToolOutput):
            self.unsaved.clear()
        if not isinstance(live, Retrying | ev.Notice):
            self.unsaved.append(live)
        self.observer.announced(live)

    def doing(self, activity: str) -> None:
        if activity != self.activity:
            self.activity = activity
            self.observer.changed()

    def without_keys(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, KEY_MASK)
        return text

    def close(self) -> None:
        self.store.journal.close()
        for workspace in self.workspaces:
            workspace.close()
