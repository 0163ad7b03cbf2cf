"""What a client asks of a session: the session flags, as they travel and are stored."""

from __future__ import annotations

from typing import Annotated, Literal, get_args

import msgspec

from evener_tui.config.option_values import Action as Action
from evener_tui.config.option_values import Effort as Effort
from evener_tui.config.option_values import Permissions as Permissions
from evener_tui.config.option_values import SandboxMode as SandboxMode

Dollars = Annotated[float, msgspec.Meta(ge=0, lt=1e9)]


class Trial(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Makes a session one run of an evaluation: it is never stored, and has no MCP servers.

    Its only hooks are those around a call, and only if it has a `folder`.

    - `trigger`: only loading a skill has an effect, and the turn ends once `skill` is loaded.
    - `with_skill`, `without_skill`: it works in `folder`, with the catalog and settings of its own directory.
    - `plain`: a question, with no tools, catalog or standing instructions.
    """

    kind: Literal["trigger", "with_skill", "without_skill", "plain"]
    skill: str = ""
    folder: str = ""


class Options(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", forbid_unknown_fields=True):
    """`None` and empty mean "not given": the settings decide."""

    model: str | None = None
    base_url: str | None = None
    context_window: Annotated[int, msgspec.Meta(gt=0)] | None = None
    skills_dirs: tuple[str, ...] = ()
    plugin_dirs: tuple[str, ...] = ()
    added_dirs: tuple[str, ...] = ()  # the model works in these as in the project
    disabled_plugins: tuple[str, ...] = ()
    trust: bool = False
    permissions: Permissions | None = None
    sandbox: SandboxMode | None = None
    sandbox_net: bool | None = None
    other_base_urls: dict[str, str] = {}  # by provider, so that a return to one goes to the same server
    allow: tuple[str, ...] = ()  # rules for this run only
    deny: tuple[str, ...] = ()  # rules that stay with the session
    effort: Effort | None = None
    max_cost: Dollars | None = None  # of one turn; 0 lifts the limit
    max_steps: Annotated[int, msgspec.Meta(ge=0)] | None = None  # requests in one turn
    instructions: dict[str, str] = {}  # standing ones, which stay with the session: each text, by its name
    trial: Trial | None = None
    carried: tuple[str, ...] = ()  # the laptops whose carried files it has, the highest in rank last
    # The name of a new git worktree to start in, or of the one whose latest session to resume. No session keeps it.
    worktree: str | None = None

    def over(self, defaults: Options) -> Options:
        """`defaults`, with whatever is given here in their place. Deny rules, folders and instructions add up."""
        blank = Options()
        given = {key: value for key, value in msgspec.structs.asdict(self).items() if value != getattr(blank, key)}
        given["deny"] = tuple(dict.fromkeys((*defaults.deny, *self.deny)))
        given["instructions"] = defaults.instructions | self.instructions
        given["added_dirs"] = tuple(dict.fromkeys((*defaults.added_dirs, *self.added_dirs)))
        return msgspec.structs.replace(defaults, **given)

    def base_urls(self) -> dict[str, str]:
        """Every address that was given, by provider."""
        known = {**self.other_base_urls, provider_of(self.model or ""): self.base_url}
        return {provider: url for provider, url in known.items() if url}

    def switched_to(self, model: str) -> Options:
        """An address belongs to one provider, and a window to one model."""
        others = self.base_urls()
        base_url = others.pop(provider_of(model), None)
        window = self.context_window if model == self.model else None
        return msgspec.structs.replace(
            self, model=model, base_url=base_url, other_base_urls=others, context_window=window
        )


def is_looser(mode: Permissions, than: Permissions) -> bool:
    return get_args(Permissions).index(mode) > get_args(Permissions).index(than)


def provider_of(model: str) -> str:
    return model.partition("/")[0]
