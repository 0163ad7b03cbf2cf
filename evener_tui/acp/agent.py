"""What each of ACP's methods does."""

from __future__ import annotations

import asyncio
import os
from datetime import UTC, datetime
from typing import Any

import msgspec

from evener_tui import __version__
from evener_tui.acp import params
from evener_tui.acp.rpc import NOT_FOUND, EditorLink, Json, Rejected
from evener_tui.acp.session import EditorSession
from evener_tui.client.links import Links
from evener_tui.config.options import Options
from evener_tui.protocol import methods as wire

_HELLO = {
    "protocolVersion": 1,
    "agentInfo": {"name": "evener-tui", "version": __version__},
    "authMethods": [],
    "agentCapabilities": {
        "loadSession": True,
        "promptCapabilities": {"image": True, "embeddedContext": True},
        "mcpCapabilities": {"http": True, "sse": True},
        "sessionCapabilities": {"list": {}, "resume": {}, "additionalDirectories": {}, "close": {}},
    },
}
_PARAMS: dict[str, type] = {
    "initialize": params.Initialize,
    "session/new": params.NewSession,
    "session/load": params.LoadSession,
    "session/resume": params.LoadSession,
    "session/list": params.ListSessions,
    "session/prompt": params.SendPrompt,
    "session/set_mode": params.SetSessionMode,
    "session/set_config_option": params.SetOption,
    "session/cancel": params.OnSession,
    "session/close": params.OnSession,
}


class EditorAgent:
    def __init__(self, editor: EditorLink, links: Links, host: str, folder: str, options: Options) -> None:
        """Sessions work in `folder`, or if that is empty in the one that the editor names."""
        self._editor, self._links, self._host, self._folder, self._options = editor, links, host, folder, options
        self._sessions: dict[str, EditorSession] = {}
        self._loading = asyncio.Lock()

    async def answer(self, method: str, raw: Any) -> Json:
        if method not in _PARAMS:
            raise Rejected(wire.METHOD_NOT_FOUND, f"There is no method {method[:100]}.")
        try:
            given: object = msgspec.convert(raw, _PARAMS[method])
        except ValueError as error:
            raise Rejected(wire.INVALID_PARAMS, f"Invalid params: {error}.") from None
        match given:
            case params.Initialize():
                return _HELLO
            case params.LoadSession():
                return await self._load(given, replays=method == "session/load")
            case params.NewSession():
                session = await self._open(wire.Target(self._folder or given.cwd, self._options_for(given)), given)
                return {"sessionId": session.id, **await session.begin(given.mcp_servers)}
            case params.ListSessions():
                return {"sessions": await self._list(given.cwd)}
            case params.SendPrompt():
                return {"stopReason": await self._session(given).prompt(given.prompt)}
            case params.SetSessionMode():
                await self._session(given).set_option("mode", given.mode_id)
            case params.SetOption():
                return {"configOptions": await self._session(given).set_option(given.config_id, given.value)}
            case params.OnSession() if method == "session/cancel":
                await self._session(given).cancel()
            case params.OnSession():
                await self._sessions.pop(self._session(given).id).close()
        return {}

    async def close(self) -> None:
        await asyncio.gather(*(session.close() for session in self._sessions.values()))
        await self._links.close()

    def _session(self, given: params.OnSession) -> EditorSession:
        if given.session_id not in self._sessions:
            raise Rejected(NOT_FOUND, f"The session {given.session_id[:100]} is not open. Load it, or start one.")
        return self._sessions[given.session_id]

    def _options_for(self, given: params.NewSession) -> Options:
        if given.additional_directories and self._host:
            message = (
                f"The editor's other folders are not on {self._host}. Open one folder, and pass --add-dir for more."
            )
            raise Rejected(wire.INVALID_PARAMS, message)
        return Options(added_dirs=given.additional_directories or ()).over(self._options)

    async def _open(self, target: wire.Target, given: params.NewSession) -> EditorSession:
        session = EditorSession(self._editor, self._links, self._host, target, given.cwd)
        await session.open()
        self._sessions[session.id] = session
        return session

    async def _load(self, given: params.LoadSession, *, replays: bool) -> Json:
        # Paused, since editors reopen threads unasked: work that a crash cut short waits for the user.
        target = wire.Resume(self._folder or given.cwd, self._options_for(given), given.session_id, paused=True)
        async with self._loading:
            try:
                session = self._sessions.get(given.session_id) or await self._open(target, given)
            except wire.WireError as error:
                raise Rejected(NOT_FOUND, str(error)) if error.code == wire.INVALID_PARAMS else error from None
        return await session.begin(given.mcp_servers, replays=replays)

    async def _list(self, editors_folder: str | None) -> list[Json]:
        client, folder = self._links.to(self._host), self._folder or editors_folder
        if folder and self._host:  # only the host knows what `~` or a link is there
            folder = (await client.call(wire.CATALOG_READ, wire.Target(folder))).cwd
        names = {folder, os.path.realpath(folder)} if folder else None
        return [
            {
                "sessionId": each.id,
                "cwd": editors_folder or each.cwd,
                "title": each.title or None,
                "updatedAt": datetime.fromtimestamp(each.updated, UTC).isoformat(timespec="seconds"),
            }
            for each in (await client.call(wire.THREAD_LIST, wire.Nothing())).threads
            if not each.problem and (names is None or names & {each.cwd, each.checkout})
        ]
