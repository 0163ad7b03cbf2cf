"""A gateway in Claude Code's settings: the `ANTHROPIC_` variables of `env`, and `apiKeyHelper`."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.config.gateway import BASE_URL, Gateway, KeyCommand, Setting
from evener_tui.config.keys import keys_in_variable, secret_variables
from evener_tui.extensions.claude.setup import SETTINGS_FILES, ClaudeSetup, SettingsFile
from evener_tui.extensions.hooks.scripts import scripts_named
from evener_tui.extensions.runnables import Offer
from evener_tui.protocol.instructions import digest_of
from evener_tui.protocol.review import Runnable
from evener_tui.system.secret_patterns import Secret, secrets_in_variable
from evener_tui.system.secrets import Secrets


class GatewayVariable(Struct, frozen=True):
    name: str
    setting: Setting


def gateway_offers(setup: ClaudeSetup, name: Callable[[Path], str]) -> Iterator[Offer]:
    """A key in a personal file is not shown. What others wrote is shown whole."""
    for file in setup.settings:
        source = name(file.path)
        is_personal = setup.scope == "user" or file.path.name == SETTINGS_FILES[1]
        for variable, value in file.gateway_variables.items():
            shown = Secrets(_secrets_in(variable, value)).hide(value) if is_personal else value
            runnable = Runnable("gateway", source, _exact(f"{variable}={shown}"), content=digest_of(value))
            yield Offer(runnable, GatewayVariable(variable, Setting(value, f"{variable} in {source}")))
        if file.key_helper:
            yield _helper_offer(setup, file, source)


def _helper_offer(setup: ClaudeSetup, file: SettingsFile, source: str) -> Offer:
    """The user's own runs in the home folder, so that no project can supply a file that it names."""
    scripts = scripts_named(file.key_helper, setup.base, None) if setup.scope == "project" else ()
    command = KeyCommand(file.key_helper, f"apiKeyHelper in {source}", setup.base, {s.path: s.digest for s in scripts})
    content = digest_of(ascii([(each.name, each.digest) for each in scripts]))
    return Offer(Runnable("gateway", source, _exact(f"apiKeyHelper: {file.key_helper}"), content=content), command)


def _exact(text: str) -> str:
    return text if text.isprintable() else json.dumps(text)


def _secrets_in(name: str, value: str) -> list[Secret]:
    return keys_in_variable(name, value) if name in secret_variables() else list(secrets_in_variable(name, value))


def gateway_secrets(setups: Iterable[ClaudeSetup]) -> Iterator[Secret]:
    """Not those of a project that is not adopted, which could have any text hidden that way."""
    for file in (file for each in setups if each.adopted or each.scope == "user" for file in each.settings):
        for name, value in file.gateway_variables.items():
            yield from _secrets_in(name, value)


def confirmed_gateway(scopes: Iterable[list[Offer]], variables: dict[str, str]) -> Gateway:
    """`scopes` has the user's offers, then the project's. `variables` are for the helper.

    A scope counts only once all of it and of the one before is confirmed: without its address, a gateway's key
    would go to the vendor.
    """
    settings: dict[str, Setting] = {}
    waiting: dict[str, Setting] = {}
    helper, counts = None, True
    for offers in scopes:
        own = [each for each in offers if each.runnable.kind == "gateway"]
        counts = counts and all(each.runnable.confirmed for each in own)
        for subject in (each.subject for each in own):
            if isinstance(subject, GatewayVariable):
                (settings if counts else waiting)[subject.name] = subject.setting
            elif isinstance(subject, KeyCommand) and counts:
                helper = replace(subject, variables=variables)
    address = waiting.get(BASE_URL)
    return Gateway(settings, helper, address.source if address and address.value else "")
