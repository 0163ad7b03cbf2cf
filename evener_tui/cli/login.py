"""`evener-tui login` and `logout`. With `--host` the browser is here, and the tokens are kept only there."""

from __future__ import annotations

import argparse
import asyncio

from evener_tui.cli.link import link
from evener_tui.cli.output import say, tell
from evener_tui.cli.pasting import showing_login
from evener_tui.config.presets import PRESETS
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.logins import CONTINUE_WITH_CHATGPT, MANAGE_USAGE, PLAN_TERMS, PLAN_WELCOME, Registration
from evener_tui.text import listed


def login(arguments: argparse.Namespace) -> int:
    asyncio.run(_log_in(arguments))
    return 0


def logout(arguments: argparse.Namespace) -> int:
    asyncio.run(_log_out(arguments))
    return 0


async def _log_in(arguments: argparse.Namespace) -> None:
    provider, preset = arguments.provider, PRESETS[arguments.provider]
    async with link(arguments.host, "logins") as host, link(None, "logins") as here:
        account = _chosen(arguments, (await host.call(wire.LOGIN_LIST, wire.Nothing())).known)
        if preset.is_plan:
            tell(CONTINUE_WITH_CHATGPT + (f", as {account.label}." if account.client_id else "."))
            tell(f"{PLAN_TERMS}\n")
        begun = await here.call(wire.LOGIN_START, wire.StartLogin(account))

        async def take(text: str) -> None:
            await here.call(wire.LOGIN_PASTE, wire.PastedLogin(provider, text))

        async with showing_login(preset.login_name, begun.url, take, takes_code=begun.takes_code):
            credentials = await here.call(wire.LOGIN_WAIT, wire.OnLogin(provider))
        saved = await host.call(wire.LOGIN_SAVE, wire.SaveLogin(credentials))
    who = f" as {credentials.label}" if preset.is_plan else ""
    where = f" on {arguments.host}" if arguments.host else ""
    say(f"Logged in to {preset.login_name}{who}{where}.")
    if preset.is_plan and saved.is_first:
        say(f"{PLAN_WELCOME}. {MANAGE_USAGE}")
    for problem in saved.problems:
        tell(f"warning: {problem}")
    if saved.models:
        say(f"Choose a model with /model, or pass one such as --model {saved.models[0].id}.")


def _chosen(arguments: argparse.Namespace, known: tuple[Registration, ...]) -> Registration:
    """By default the account that was used last."""
    own = [each for each in known if each.provider == arguments.provider and each.client_id]
    if arguments.account is None:
        return own[0] if own and not arguments.new else Registration(arguments.provider)
    matching = [each for each in own if arguments.account.lower() in each.label.lower()]
    if len(matching) != 1:
        labels = listed([each.label for each in own], 20) if own else "none"
        raise Problem(f"--account must match exactly one saved account. Saved: {labels}. --new adds one.")
    return matching[0]


async def _log_out(arguments: argparse.Namespace) -> None:
    async with link(arguments.host, "logins") as host:
        known = (await host.call(wire.LOGIN_LIST, wire.Nothing())).known
        providers = [arguments.provider] if arguments.provider else sorted({each.provider for each in known})
        for provider in providers:
            for line in (await host.call(wire.LOGIN_REMOVE, wire.OnLogin(provider))).lines:
                say(line)
    if not providers:
        say("You were not logged in.")
