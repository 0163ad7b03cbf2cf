"""Logins to providers, and the account that a session uses."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

LoginProvider = Literal["chatgpt", "openrouter"]

# OpenAI prescribes these words.
CONTINUE_WITH_CHATGPT = "Continue with ChatGPT"
PLAN_WELCOME = "You're using your ChatGPT plan"
USING_PLAN = "Using ChatGPT plan"
MANAGE_USAGE = "Manage usage: https://chatgpt.com/settings/usage"
PLAN_TERMS = (
    "By continuing you let evener-tui use your Plus or Pro plan for the work that you start, also when that goes on "
    "in the background. Its tokens stay on your machines, and go only to OpenAI."
)


class Account(Struct, frozen=True, rename="camel"):
    """Where a session's requests go, on whose key, and which settings decided that."""

    address: str
    key: str
    is_plan: bool = False  # a subscription pays, so there is no cost in dollars


class Registration(Struct, frozen=True, rename="camel"):
    """One account at a provider. It outlasts a logout, since OpenAI issues a client id for each only once."""

    provider: LoginProvider
    client_id: str = ""
    subject: str = ""  # of the ID token
    email: str = ""

    @property
    def label(self) -> str:
        """One address can have several workspaces."""
        return f"{self.email or 'account'} ({self.client_id[-6:]})"


class Credentials(Registration, frozen=True):
    access_token: str = ""  # OpenRouter's is a key, which does not expire
    refresh_token: str = ""
    id_token: str = ""
    expires: float = 0  # in seconds since 1970

    def __repr__(self) -> str:
        return f"Credentials({self.provider!r})"


class Logins(Struct, frozen=True, rename="camel"):
    known: tuple[Registration, ...]  # the latest first
    active: tuple[Registration, ...]  # those that new sessions use


class BegunLogin(Struct, frozen=True, rename="camel"):
    url: str  # for the user's browser
    takes_code: bool  # the page ends by showing a code to paste, and not with a redirect
