"""The providers' tokens, in a file that only the user can read."""

from __future__ import annotations

import uuid
from contextlib import AbstractContextManager

from evener_tui.config.folders import accounts_path
from evener_tui.protocol.logins import Credentials, Logins, Registration
from evener_tui.system.files import StoredRecord, load_record
from evener_tui.system.record_lock import changing_record


class SavedAccounts(StoredRecord):
    host_id: str = ""  # by which OpenAI tells this machine from the user's others
    logins: list[Credentials] = []  # the latest first
    models: dict[str, str] = {}  # by provider: the first that its plan lists

    def find(self, provider: str, client_id: str) -> Credentials | None:
        return next((each for each in self.logins if (each.provider, each.client_id) == (provider, client_id)), None)

    def update(self, login: Credentials) -> None:
        old = self.find(login.provider, login.client_id)
        self.logins = [login if each is old else each for each in self.logins]

    def forget_tokens(self, login: Credentials) -> None:
        self.update(Credentials(login.provider, login.client_id, login.subject, login.email))


def read_accounts() -> SavedAccounts:
    return load_record(accounts_path(), SavedAccounts)


def changing_accounts() -> AbstractContextManager[SavedAccounts]:
    """Blocks while another process refreshes a token."""
    return changing_record(accounts_path(), SavedAccounts)


def active_login(provider: str) -> Credentials | None:
    """If the latest has ended, no earlier account takes its place unasked."""
    latest = next((each for each in read_accounts().logins if each.provider == provider), None)
    return latest if latest and latest.access_token else None


def list_logins() -> Logins:
    logins = read_accounts().logins
    known = {each: Registration(each.provider, each.client_id, each.subject, each.email) for each in logins}
    active = (known[each] for each in logins if each == active_login(each.provider))
    return Logins(tuple(known.values()), tuple(active))


def save_login(login: Credentials) -> bool:
    """Makes it the active one. Says whether it is the first to its provider on this machine."""
    with changing_accounts() as accounts:
        is_first = all(each.provider != login.provider for each in accounts.logins)
        old = accounts.find(login.provider, login.client_id)
        accounts.logins = [login, *(each for each in accounts.logins if each is not old)]
    return is_first


def save_default_model(provider: str, model: str) -> None:
    with changing_accounts() as accounts:
        accounts.models[provider] = model


def remove_tokens(provider: str) -> list[Credentials]:
    """Gives the logins that had some."""
    with changing_accounts() as accounts:
        removed = [each for each in accounts.logins if each.provider == provider and each.access_token]
        for each in removed:
            accounts.forget_tokens(each)
    return removed


def host_id() -> str:
    with changing_accounts() as accounts:
        accounts.host_id = accounts.host_id or uuid.uuid4().urn
    return accounts.host_id
