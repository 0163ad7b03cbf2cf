"""The parts of the editor's requests that we read."""

from __future__ import annotations

from typing import Annotated, Any

import msgspec

from evener_tui.config.options import Permissions


class _Params(msgspec.Struct, frozen=True, rename="camel", kw_only=True):
    pass


class Initialize(_Params, frozen=True):
    protocol_version: int


class _Pair(_Params, frozen=True):
    name: str
    value: str


class EditorsServer(_Params, frozen=True):
    name: str
    type: str | None = None
    command: str | None = None
    args: tuple[str, ...] = ()
    env: tuple[_Pair, ...] = ()
    url: str | None = None
    headers: tuple[_Pair, ...] = ()

    def entry(self) -> dict[str, Any]:
        """As `mcp.json` would have it."""
        env, headers = ({each.name: each.value for each in pairs} for pairs in (self.env, self.headers))
        return msgspec.structs.asdict(self) | {"env": env, "headers": headers}


_Folder = Annotated[str, msgspec.Meta(pattern="^/")]


class NewSession(_Params, frozen=True):
    cwd: _Folder
    additional_directories: tuple[_Folder, ...] | None = None
    mcp_servers: tuple[EditorsServer, ...] = ()


class LoadSession(NewSession, frozen=True, kw_only=True):
    session_id: Annotated[str, msgspec.Meta(min_length=1)]


class ListSessions(_Params, frozen=True):
    cwd: str | None = None


class OnSession(_Params, frozen=True):
    session_id: str


class SetSessionMode(OnSession, frozen=True):
    mode_id: Permissions


class SetOption(OnSession, frozen=True):
    config_id: str
    value: str


class TextBlock(_Params, frozen=True, tag="text"):
    text: str


class ImageBlock(_Params, frozen=True, tag="image"):
    data: bytes
    uri: str | None = None


class AudioBlock(_Params, frozen=True, tag="audio"):
    pass


class LinkBlock(_Params, frozen=True, tag="resource_link"):
    uri: str


class _Embedded(_Params, frozen=True):
    uri: str
    text: str | None = None
    blob: bytes | None = None


class ResourceBlock(_Params, frozen=True, tag="resource"):
    resource: _Embedded


PromptBlock = TextBlock | ImageBlock | AudioBlock | LinkBlock | ResourceBlock


class SendPrompt(OnSession, frozen=True):
    prompt: tuple[PromptBlock, ...]
