"""Which model a session talks to."""

from __future__ import annotations

from pathlib import Path

import msgspec

from evener_tui.config.choices import load_choices
from evener_tui.config.gateway import Gateway
from evener_tui.config.options import Options
from evener_tui.config.worktrees import checkout_of
from evener_tui.extensions.environment.settings import Settings, load_settings
from evener_tui.problem import Problem
from evener_tui.protocol.logins import Account
from evener_tui.protocol.messages import ModelInfo
from evener_tui.providers.provider import Provider
from evener_tui.providers.registry import account_of, default_model, open_provider, set_up_advice


class Model(msgspec.Struct, frozen=True):
    info: ModelInfo
    base_url: str | None
    provider: Provider | None
    problem: str = ""  # why there is no provider; the session still opens, so that /model can mend it
    asked_twice: bool = False
    account: Account | None = None


def wanted_model(options: Options, settings: Settings) -> tuple[str, str | None]:
    """The model's name, and the base URL that goes with it."""
    name, base_url = _chosen_model(options, settings)
    return name or default_model(settings.gateway), base_url


def require_choice(cwd: Path, options: Options, *, trusted: bool) -> None:
    """For a session that has `preview`: raises `Problem` if that only stands in for a model that is not set up."""
    if not _chosen_model(options, load_settings(checkout_of(cwd), options, trusted=trusted))[0]:
        raise Problem(f"No model is set up. {set_up_advice()}\nTo see only what would be sent, pass --model preview.")


def _chosen_model(options: Options, settings: Settings) -> tuple[str | None, str | None]:
    if options.model:
        return options.model, options.base_url
    choice = load_choices().model
    if choice and choice.instead_of == settings.model:
        return choice.model, options.base_url or choice.base_url
    return settings.model, options.base_url


async def open_model(name: str, base_url: str | None, window: int | None, gateway: Gateway) -> Model:
    try:
        provider = open_provider(name, base_url, window, gateway)
        account = account_of(name, base_url, gateway)
    except Problem as error:
        return Model(ModelInfo(name, window), base_url, None, str(error))
    info = await provider.describe()
    info = msgspec.structs.replace(info, id=name, window=window or info.window)
    return Model(info, base_url, provider, account=account)
