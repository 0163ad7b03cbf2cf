"""Logins to providers. A client makes one on the machine that has the browser, and saves it on the session's host."""

from __future__ import annotations

import asyncio

from evener_tui.appwire.server.handlers import Handlers
from evener_tui.config.presets import PRESETS
from evener_tui.config.providers_file import read_providers
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.logins import BegunLogin, Credentials, Logins
from evener_tui.providers.accounts import resolve
from evener_tui.providers.logins import chatgpt, openrouter, saved
from evener_tui.providers.logins.attempt import Login
from evener_tui.providers.logins.browser import find_opener, open_in_browser
from evener_tui.providers.setup import models_at

Attempts = dict[str, Login[Credentials]]  # of one connection, by provider

LOGIN_METHODS = Handlers[Attempts]()


@LOGIN_METHODS.answers(wire.LOGIN_LIST)
async def _list(_: Attempts, __: wire.Nothing) -> Logins:
    return await asyncio.to_thread(saved.list_logins)


@LOGIN_METHODS.answers(wire.LOGIN_START)
async def _start(attempts: Attempts, params: wire.StartLogin) -> BegunLogin:
    account = params.account
    if earlier := attempts.pop(account.provider, None):
        earlier.cancel()
    opener = find_opener()
    if account.provider == "chatgpt":
        login = await chatgpt.begin(account if account.client_id else None)
    else:
        login = await openrouter.begin(has_browser=opener is not None)
    attempts[account.provider] = login
    if opener:
        open_in_browser(opener, login.url)
    return BegunLogin(login.url, login.takes_code)


@LOGIN_METHODS.does(wire.LOGIN_PASTE)
async def _paste(attempts: Attempts, params: wire.PastedLogin) -> None:
    _attempt(attempts, params).take(params.text)


@LOGIN_METHODS.does(wire.LOGIN_CANCEL)
async def _cancel(attempts: Attempts, params: wire.OnLogin) -> None:
    _attempt(attempts, params).cancel()


@LOGIN_METHODS.answers(wire.LOGIN_WAIT)
async def _wait(attempts: Attempts, params: wire.OnLogin) -> Credentials:
    login = _attempt(attempts, params)
    if problem := await login.outcome():
        raise Problem(problem)
    return login.result


@LOGIN_METHODS.answers(wire.LOGIN_SAVE)
async def _save(_: Attempts, params: wire.SaveLogin) -> wire.SavedLogin:
    """What goes wrong once it is saved is only reported."""
    login = params.credentials
    provider, tokens = login.provider, login.access_token + login.refresh_token
    if not (login.access_token and tokens.isascii() and tokens.isprintable()):
        raise Problem("These credentials have no access token, or one that is not a line of ASCII.")
    is_first = await asyncio.to_thread(saved.save_login, login)
    try:
        endpoint = resolve(provider, None, read_providers())
        if endpoint.key != login.access_token and not (endpoint.is_plan and endpoint.at_vendor and not endpoint.key):
            raise Problem(f"It is not used while {endpoint.key_source or endpoint.address_source} is set.")
        models = await models_at(endpoint)
    except Problem as problem:
        return wire.SavedLogin((), (str(problem),), is_first)
    if models and PRESETS[provider].is_plan:
        await asyncio.to_thread(saved.save_default_model, provider, models[0].id.partition("/")[2])
    return wire.SavedLogin(tuple(models), (), is_first)


@LOGIN_METHODS.answers(wire.LOGIN_REMOVE)
async def _remove(_: Attempts, params: wire.OnLogin) -> wire.Lines:
    name = PRESETS[params.provider].login_name
    removed = await asyncio.to_thread(saved.remove_tokens, params.provider)
    if not removed:
        return wire.Lines((f"You were not logged in to {name}.",))
    revoke = chatgpt.revoke if params.provider == "chatgpt" else openrouter.revoke
    left_to_do = await asyncio.gather(*map(revoke, removed))
    return wire.Lines((f"Logged out of {name}.", *filter(None, dict.fromkeys(left_to_do))))


def _attempt(attempts: Attempts, params: wire.OnLogin) -> Login[Credentials]:
    if params.provider not in attempts:
        raise Problem(f"No login to {params.provider} has been begun.")
    return attempts[params.provider]
