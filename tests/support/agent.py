"""Drives a real session through in-process AppWire, against a `ModelStub`.

async with running(project) as agent:
    agent.replies(calls("use_skill", skill_name="tidy"), "done")
    await agent.send("tidy up", SkillItem("style"))
    await agent.restart()
    assert agent.of(SkillActivated) and skills_in(agent.request)
"""

import asyncio
import contextlib
import dataclasses
from collections import deque

import msgspec

from evener_tui.appwire.server.connection import Connection, new_host
from evener_tui.client.follower import Follower
from evener_tui.config.options import Options
from evener_tui.protocol import methods as wire
from evener_tui.protocol.document import documents_in
from evener_tui.protocol.items import TextItem
from evener_tui.session.compaction.summary import SUMMARY_OPENING
from evener_tui.session.store.journal import journal_path
from tests.support.model_server import ModelStub, Reply

MODEL = "openai-compatible/stub"


def calls(tool, /, **arguments):
    """A reply that makes one tool call."""
    return Reply("", calls=((tool, arguments),))


def texts_in(request):
    """The text of each message of a Chat Completions request, the system prompt first."""
    contents = (message.get("content") or "" for message in request["messages"])
    return [each if isinstance(each, str) else "\n".join(part.get("text", "") for part in each) for each in contents]


def text_in(request):
    return "\n".join(texts_in(request))


def skills_in(request, kind="skill"):
    """(name, body) for each document that is whole in `request`."""
    return [(found.name, found.body) for found in documents_in(text_in(request)) if found.kind == kind]


def tools_in(request):
    return {tool["function"]["name"]: tool["function"] for tool in request.get("tools", ())}


def purpose_of(request):
    """`turn`, `delegate`, or a compaction's question: `summary`, perhaps with the note, or the `note` alone."""
    system, *_, last = texts_in(request)
    if "context is being compacted" in system or last.startswith("[Your context is being compacted"):
        return "summary" if "Summarise the conversation above" in last else "note"
    return "delegate" if "You are a delegate" in system else "turn"


def asks_for_both(request):
    """Whether one answer should have a compaction's note and its summary."""
    return purpose_of(request) == "summary" and SUMMARY_OPENING in texts_in(request)[-1]


def items_of(parts):
    return tuple(TextItem(part) if isinstance(part, str) else part for part in parts)


class Agent:
    """Scripts `stub` by purpose: see `replies` and `usually`. Assign `stub.script` to take that over."""

    def __init__(self, project, stub, **options):
        self.project, self.stub = project, stub
        self.options = Options(**{"model": MODEL, "base_url": stub.url, "permissions": "allow-all", **options})
        self.usually = {"turn": "ok", "delegate": "delegate's answer", "note": "", "summary": "What happened so far."}
        self.live = []  # deltas, retries and notices that no journal keeps
        self.ref = ""
        self.patience = 20  # seconds
        self._scripted = {purpose: deque() for purpose in self.usually}
        self._changed = asyncio.Event()
        self._follower = None
        stub.script = self._reply

    def replies(self, *replies, to="turn"):
        """The next answers to requests of one purpose. Each is a `Reply`, its text, or a function of the request."""
        self._scripted[to] += replies

    def _reply(self, request):
        """A compaction's one answer is made of the next `note` and the next `summary`.

        A summary that is an HTTP error waits for the request that then asks for the summary alone.
        """
        if not asks_for_both(request):
            return self._next(purpose_of(request), request)
        note = self._next("note", request)
        if note.status != 200:
            return note
        summary = self._next("summary", request)
        if summary.status != 200:
            self._scripted["summary"].appendleft(summary)
            return note
        return dataclasses.replace(summary, text=note.text + SUMMARY_OPENING + summary.text)

    def _next(self, purpose, request):
        reply = self._scripted[purpose].popleft() if self._scripted[purpose] else self.usually[purpose]
        reply = reply(request) if callable(reply) else reply
        return Reply(reply, chunk_chars=4096) if isinstance(reply, str) else reply

    async def open(self):
        """Starts a session or, once there is a `ref`, resumes it. Whatever was under way goes on."""
        self.host = new_host()
        self.client = Connection(self.host, self._hear)
        self._follower = None
        if self.ref:
            opened = await self.client.call(wire.THREAD_RESUME, wire.Resume(options=self.options, ref=self.ref))
        else:
            opened = await self.client.call(wire.THREAD_START, wire.Start(str(self.project), self.options))
        self.ref = opened.thread.ref
        self._follower = Follower(self.client, opened.thread, lambda update: self.live.extend(update.live))
        await self._follower.catch_up()

    async def close(self):
        """Stops at once, leaving the journal as a crash would."""
        await self.host.close()
        await self.client.close()

    async def restart(self, **options):
        await self.close()
        self.choose(**options)
        await self.open()
        await self.idle()

    def choose(self, **options):
        """For the next `open`."""
        self.options = msgspec.structs.replace(self.options, **options)

    def _hear(self, update):
        if self._follower:
            self._follower.take(update)
        self._changed.set()

    async def call(self, method, **params):
        """One method on this thread. It does not wait for the turn."""
        result = await self.client.call(method, method.params(self.ref, **params))
        await self.client.call(wire.THREAD_READ, wire.Read(self.ref, limit=0))  # brings the updates that it caused
        return result

    async def submit(self, *parts, method=wire.TURN_START, **params):
        """Returns the input's id. A string is a text item."""
        return (await self.call(method, input=items_of(parts), **params)).client_mutation_id

    async def send(self, *parts):
        """Starts a turn and waits for it. Returns the events that it added."""
        return await self.do(wire.TURN_START, input=items_of(parts))

    async def compact(self, *reload_skills, **params):
        """With no names there is no selection; `reload_skills=()` is the empty one."""
        return await self.do(wire.COMPACT_START, **{"reload_skills": reload_skills or None, **params})

    async def do(self, method, **params):
        before = len(self.events)
        await self.call(method, **params)
        await self.idle()
        return self.events[before:]

    async def answer(self, answer):
        return await self.do(wire.THREAD_ANSWER, question_id=self.status.question.id, answer=answer)

    async def idle(self):
        """Until there is nothing to do, or the session waits for the user."""
        await self.until(lambda: not self.status.busy or self.status.question)

    async def until(self, condition, seconds=None):
        async with asyncio.timeout(seconds or self.patience):
            while not condition():
                self._changed.clear()
                with contextlib.suppress(TimeoutError):  # a condition on the stub or a file sends no update
                    await asyncio.wait_for(self._changed.wait(), 0.01)

    @property
    def events(self):
        return self._follower.events

    @property
    def status(self):
        return self._follower.status

    @property
    def queue(self):
        return self._follower.queue

    @property
    def setup(self):
        return self._follower.setup

    @property
    def journal(self):
        return journal_path(wire.id_of(self.ref))

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def requests(self, purpose="turn"):
        return [
            request
            for request in self.stub.requests
            if purpose_of(request) == purpose or (purpose == "note" and asks_for_both(request))
        ]

    @property
    def request(self):
        """The latest request of a turn."""
        return self.requests()[-1]


@contextlib.asynccontextmanager
async def running(project, window=200_000, **options):
    """An open session in `project`, with a stub of its own. `options` are fields of `Options`."""
    with ModelStub(window=window) as stub:
        agent = Agent(project, stub, **options)
        await agent.open()
        try:
            yield agent
        finally:
            await agent.close()
