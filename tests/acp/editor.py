"""An editor made of the official SDK. Every message that it gets is held against the SDK's types."""

import asyncio
import os
import socket
from contextlib import asynccontextmanager

import acp
from acp import schema

from evener_tui.acp.agent import EditorAgent
from evener_tui.acp.rpc import EditorLink
from evener_tui.cli.arguments import parse
from evener_tui.client.links import Links
from tests.support.program import PROGRAM, started, until
from tests.support.tui import model_flags

_SENT = {
    "session/update": schema.SessionNotification,
    "session/request_permission": schema.RequestPermissionRequest,
    "$/cancel_request": schema.CancelRequestNotification,
}
_RESULTS = {
    "initialize": schema.InitializeResponse,
    "session/new": schema.NewSessionResponse,
    "session/load": schema.LoadSessionResponse,
    "session/resume": schema.ResumeSessionResponse,
    "session/list": schema.ListSessionsResponse,
    "session/close": schema.CloseSessionResponse,
    "session/prompt": schema.PromptResponse,
    "session/set_mode": schema.SetSessionModeResponse,
    "session/set_config_option": schema.SetSessionConfigOptionResponse,
}


def _survives(sent, parsed):
    """The SDK drops a part that it cannot read, so validating without an error proves too little."""
    if isinstance(sent, dict):
        return all(value is None or _survives(value, parsed[key]) for key, value in sent.items())
    if isinstance(sent, list):
        return all(_survives(*pair) for pair in zip(sent, parsed, strict=True))
    return sent == parsed


class SdkEditor:
    def __init__(self, folder, reader, writer):
        self.folder, self.id = folder, None
        self.received, self.asked = [], []
        self.choices = []  # for each permission request: the start of an option's name, or a function that answers
        self._methods = {}
        self.agent = acp.connect_to_agent(self, writer, reader, observers=[self._observe])

    def _observe(self, event):
        if event.direction == "incoming":
            self.received.append(event.message)
        elif "method" in event.message:
            self._methods[event.message.get("id")] = event.message["method"]

    def validate(self):
        for message in self.received:
            if "method" in message:
                kind, sent = _SENT[message["method"]], message["params"]
            elif "error" in message:
                kind, sent = schema.Error, message["error"]
            else:
                kind, sent = _RESULTS[self._methods[message["id"]]], message["result"]
            assert _survives(sent, kind.model_validate(sent).model_dump(by_alias=True, mode="json")), message

    async def session_update(self, session_id, update, **_):
        pass

    async def request_permission(self, options, session_id, tool_call, **_):
        self.asked.append((tool_call, options))
        choice = self.choices.pop(0)
        if callable(choice):
            return await choice()
        chosen = next(each for each in options if each.name.startswith(choice))
        return {"outcome": {"outcome": "selected", "optionId": chosen.option_id}}

    async def new(self, **more):
        opened = await self.agent.new_session(str(self.folder), **more)
        self.id = opened.session_id
        return opened

    async def load(self, session_id):
        self.id = session_id
        return await self.agent.load_session(cwd=str(self.folder), session_id=session_id)

    async def prompt(self, *blocks):
        prompt = [schema.TextContentBlock(text=each) if isinstance(each, str) else each for each in blocks]
        return (await self.agent.prompt(session_id=self.id, prompt=prompt)).stop_reason

    def updates(self, *kinds):
        updates = (each["params"]["update"] for each in self.received if each.get("method") == "session/update")
        return [each for each in updates if each["sessionUpdate"] in kinds]

    def text(self, kind="agent_message_chunk"):
        return "".join(each["content"].get("text", "") for each in self.updates(kind))

    async def shows(self, words):
        await until(lambda: words in self.text())

    def calls(self):
        """Each as it stands after all its updates."""
        calls = {}
        for each in self.updates("tool_call", "tool_call_update"):
            assert (each["toolCallId"] in calls) == (each["sessionUpdate"] == "tool_call_update")
            calls[each["toolCallId"]] = calls.get(each["toolCallId"], {}) | each
        return list(calls.values())


@asynccontextmanager
async def _greeted(folder, reader, writer):
    editor = SdkEditor(folder, reader, writer)
    try:
        async with asyncio.timeout(60):
            await editor.agent.initialize(protocol_version=1)
            yield editor
        editor.validate()
    finally:
        await editor.agent.close()


@asynccontextmanager
async def editing(project, stub, *flags):
    """With a new session, and the agent in this process, which is quicker to start."""
    ours, theirs = [await asyncio.open_unix_connection(sock=each, limit=1 << 26) for each in socket.socketpair()]
    links, peer = Links(), EditorLink(theirs[1])
    agent = EditorAgent(peer, links, "", "", parse([*model_flags(stub), *flags]).options)
    serving = asyncio.create_task(peer.serve(theirs[0], agent.answer))
    try:
        async with _greeted(project, *ours) as editor:
            editor.opened = await editor.new()
            yield editor
    finally:
        ours[1].close()
        await serving
        await agent.close()
        theirs[1].close()
        await asyncio.to_thread(links.local.finish, wait=False)


@asynccontextmanager
async def editing_by_program(folder, stub, *flags, program=PROGRAM):
    async with (
        started("acp", *model_flags(stub), *map(os.fspath, flags), program=program) as process,
        _greeted(folder, process.stdout, process.stdin) as editor,
    ):
        editor.process = process
        yield editor
