"""A scenario that writes every kind of event, and what must hold however often it is cut short."""

import asyncio
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from evener_tui.config.options import Options
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import CommandItem, FileItem, Mention, SkillItem, TextItem, text_of
from evener_tui.protocol.reports import ApprovalAnswer, ApprovalQuestion, PlanAnswer
from evener_tui.session.store.journal import journal_path, read_events
from tests.support.files import write, write_skill
from tests.support.hooks import hook, write_hooks
from tests.support.model_server import Reply

BODIES = {"rules": "The body of the rules.", "notes": "The body of the notes."}
EFFECTS = "effects.log"


def prepare(project, url):
    """Writes the scenario's skills and plugin. Each effect adds a line of its own to `EFFECTS`."""
    for name, body in BODIES.items():
        write_skill(project / "skills", name, f"{body}\n")
    write(project / "skills/notes/checks.toml", f'[[check]]\nquote = "{BODIES["notes"]}"\ndid = "Edit"\n')
    write(project / "pkg/.claude-plugin/plugin.json", '{"name": "pkg"}')
    for name, ending in (("one", ""), ("two", ""), ("three", "; false")):
        write(project / f"pkg/commands/{name}.md", f"Output: !`echo span-{name} >> {EFFECTS}{ending}`\n")
    write(project / ".evener/agents/reader.md", "---\nname: reader\ndescription: Reads.\nskills: notes\n---\nRead.\n")
    write(project / "big.txt", "A line of the big file.\n" * 1000)
    write(project / EFFECTS, "")
    return Options("openai-compatible/stub", url, 100_000, plugin_dirs=(str(project / "pkg"),), trust=True)


def model(request):
    """Answers from the request alone, so that it behaves the same after any restart."""
    messages = request["messages"]
    if is_compaction(request):
        return Reply(status=400) if "Also: refuse" in str(messages[-1]) else Reply("A summary.")
    answered = max((at for at, message in enumerate(messages) if message["role"] == "assistant"), default=0)
    asked = re.sub(r"\(delegate: .*?\)", "", str(messages[answered + 1 :]))  # a report names its task
    if asked.count("A line of the big file") > 100:
        return Reply(status=400, error="This model's maximum context length is 60000 tokens")
    calls = [("read_file", {"file_path": "big.txt"})] * ("read too much" in asked and answered != _read_at(messages))
    if "use the tools" in asked:
        calls += [("shell", {"command": f"echo call-{uuid4().hex[:8]} >> {EFFECTS}"}) for _ in range(2)]
        calls += [("use_skill", {"skill_name": "notes"}), ("write_file", {"file_path": "new.txt", "content": "x\n"})]
    if "work in parallel" in asked:
        calls += [("shell", {"command": f"echo job-{uuid4().hex[:8]} >> {EFFECTS}", "background": True})]
        calls += [("delegate", {"task": "look around"}), ("glob", {"pattern": "*.txt"})] * 2
        calls += [("todo", {"items": [{"text": "Go on.", "status": "pending"}]})]
    if "take a note" in asked:
        calls += [("write_file", {"file_path": f"note-{n}.txt", "content": "A note.\n"}) for n in range(3)]
    if "look around" in asked:
        calls += [("read_file", {"file_path": "big.txt", "limit": 1}), ("glob", {"pattern": "*.log"})]
    if "hand it over" in asked:
        calls += [("delegate", {"task": "read along", "agent_type": "reader"})]
    if "leave it running" in asked:
        calls += [("delegate", {"task": "look around", "background": True})]
        calls += [("delegate", {"task": "read on", "resume": "d1"})]
        calls += [("write_file", {"file_path": "checked.txt", "content": "x\n"})]
    if "think it over" in asked:
        calls += [("present_plan", {"plan": "The plan."})]
    if "make room" in asked:
        calls += [("compact_context", {"note_to_self": "A note.", "reload_skills": ["rules"]})]
    if "JSON Schema" in asked:
        return Reply("[]" if "is not valid" in asked else "Not JSON yet.")
    return Reply("", tuple(calls)) if calls else Reply("Done. " * 20)


def is_compaction(request):
    return not request.get("tools") or "Your context is being compacted" in str(request["messages"][-1])


def _read_at(messages):
    return next((at for at, message in enumerate(messages) if "big.txt" in str(message.get("tool_calls"))), None)


class Player:
    """Every mutation has a fixed id, so playing again after a crash is what a careful client would do."""

    def __init__(self, client, ref, acknowledged, poll_seconds=0.005):
        self.client, self.ref, self.acknowledged, self.poll_seconds = client, ref, acknowledged, poll_seconds

    async def play(self):
        first = TextItem("/rules and use the tools", (Mention("skill", "rules", 0),))
        await self.send(wire.TURN_QUEUE, "first", first, SkillItem("rules"), CommandItem("pkg:one"))
        await self.pause()
        await self.send(wire.TURN_QUEUE, "delegating", TextItem("hand it over"), CommandItem("pkg:two"))
        for method, name in ((wire.TURN_CANCEL, "cancelled"), (wire.TURN_PROMOTE, "promoted")):
            await self.send(wire.TURN_QUEUE, name, TextItem(f"this one is {name}"))
            await self.attempt(method, wire.OnQueued(self.ref, f"{name}-now", input_id=name))
        await self.send(wire.TURN_STEER, "steering", TextItem("a change of course"), CommandItem("pkg:three"))
        await self.send(wire.TURN_QUEUE, "misspelt", TextItem("no such skill"), SkillItem("rulez"))
        await self.send(wire.TURN_QUEUE, "compacting", TextItem("make room"))
        await self.settle()
        await self.attempt(wire.SKILL_PIN, wire.Pin(self.ref, "rules", True))
        for instructions in ("refuse", "be brief"):
            await self.client.call(wire.COMPACT_START, wire.Compact(self.ref, instructions, instructions))
            await self.settle()
        await self.play_the_rest()
        await self.send(wire.TURN_QUEUE, "last", TextItem("the last word"))
        await self.settle()

    async def play_the_rest(self):
        cwd = (await self.client.call(wire.THREAD_READ, wire.Read(self.ref, limit=0))).thread.cwd
        noting = f"""grep -o '"tool_use_id":"[^"]*"' >> {EFFECTS}"""
        write_hooks(Path(cwd, ".evener/hooks.json"), PreToolUse=hook(noting, "TodoWrite"))
        review = await self.client.call(wire.REVIEW_READ, wire.ReadReview(self.ref))
        await self.client.call(wire.TRUST_SET, wire.SetTrust(self.ref, True, review_digest=review.digest))
        await self.client.call(wire.SHELL_RUN, wire.RunShell(self.ref, "own", command=f"echo own >> {EFFECTS}"))
        await self.send(wire.TURN_QUEUE, "serving", TextItem("work in parallel"))
        await self.settle()
        await self.send(wire.TURN_QUEUE, "backgrounding", TextItem("leave it running"))
        await self.settle()
        await self.attempt(wire.OUTPUT_SET, wire.SetOutput(self.ref, {"type": "array"}, "structured"))
        await self.send(wire.TURN_QUEUE, "structured", TextItem("give a list"))
        await self.send(wire.TURN_QUEUE, "attaching", TextItem("see this file"), FileItem("big.txt", (1, 2)))
        await self.settle()
        write_skill(Path(cwd, "skills"), "rules", f"{BODIES['rules']}\nEdited.\n")
        await self.client.call(wire.THREAD_RELOAD, wire.OnThread(self.ref))
        for entry in (await self.client.call(wire.PERMISSIONS_READ, wire.OnThread(self.ref))).entries:
            await self.attempt(wire.PERMISSIONS_REMOVE, wire.Named(self.ref, entry.id))
        await self.client.call(wire.MODE_SET, wire.SetMode(self.ref, "plan"))
        await self.send(wire.TURN_QUEUE, "planning", TextItem("think it over"))
        await self.settle()
        await self.send(wire.TURN_QUEUE, "overflowing", TextItem("read too much"))
        await self.settle()
        await self.undo_and_redo()

    async def undo_and_redo(self):
        for redo in (False, True):
            choice = wire.RewindChoice(redo=redo)
            await self.client.call(wire.REWIND_START, wire.StartRewind(self.ref, f"rewind-{redo}", choice))

    async def send(self, method, mutation_id, *items):
        await self.client.call(method, wire.Input(self.ref, mutation_id, items))
        self.acknowledged.add(mutation_id)

    async def attempt(self, method, params):
        with suppress(wire.WireError):  # after a restart, the moment for it may have passed
            await self.client.call(method, params)

    async def pause(self):
        """Waits until the session and its jobs are idle, or it asks something. Returns the question."""
        async with asyncio.timeout(60):
            while True:
                status = (await self.client.call(wire.THREAD_READ, wire.Read(self.ref, limit=0))).thread.evener.status
                if status is None:
                    raise wire.WireError(wire.UNREACHABLE, "The session has ended.")
                if status.question or not (status.busy or status.jobs):
                    return status.question
                await asyncio.sleep(self.poll_seconds)

    async def settle(self):
        while question := await self.pause():
            answer = PlanAnswer("ask")
            if isinstance(question, ApprovalQuestion):
                answer = ApprovalAnswer("session" if question.approval.kind == "diff" else "once")
            await self.client.call(wire.THREAD_ANSWER, wire.Reply(self.ref, question.id, answer))


def of_kind(events, kind):
    return [event for event in events if isinstance(event, kind)]


def assert_once(things, what):
    repeated = [thing for thing, times in Counter(things).items() if times > 1]
    assert not repeated, f"repeated {what}: {repeated}"


def check_recovery(events, acknowledged, effects, requests):
    """`events` are the journal's once the session is idle, and `requests` are all that the model ever got."""
    _check_inputs(events, acknowledged, str(requests))
    assert_once(effects.split(), "effect")
    calls = [call.id for event in of_kind(events, ev.ModelReplied) for call in event.message.calls]
    assert [event.call_id for event in of_kind(events, ev.ToolFinished)] == calls

    began, ended = ([event.run_id for event in of_kind(events, kind)] for kind in (ev.HookStarted, ev.HookFinished))
    assert_once(began, "hook")
    assert sorted(ended) == sorted(began)

    started, over = ([event.job_id for event in of_kind(events, kind)] for kind in (ev.JobStarted, ev.JobEnded))
    assert_once(started, "job")
    assert sorted(over) == sorted(started)
    assert_once((job for event in of_kind(events, ev.ContextAdded) for job in event.jobs), "news of a job")
    _check_usage(events)

    activated = [event.invocation for event in of_kind(events, ev.SkillActivated)]
    assert_once(activated, "activation")
    outcomes = {event.invocation: event for event in of_kind(events, ev.SkillOutcome)}.values()
    others = {event.invocation: event.status for event in of_kind(events, ev.InstructionOutcome)}
    assert set(others.values()) <= {"delivered"}
    assert not [outcome for outcome in outcomes if outcome.status == "pending" or outcome.provisional]
    assert {outcome.invocation for outcome in outcomes if outcome.status == "delivered"} == set(activated)

    ended = [event.request_id for event in of_kind(events, ev.CompactionPublished | ev.CompactionCancelled)]
    assert sorted(ended) == sorted(event.request_id for event in of_kind(events, ev.CompactionRequested))
    assert_once((each for event in of_kind(events, ev.HandoffDelivered) for each in event.request_ids), "reload")
    for request in requests:
        check_request(request)


def _check_usage(events):
    """The session has recorded each request of its delegates, and none twice."""
    delegates = {event.session_id for event in of_kind(events, ev.DelegateStarted)}
    theirs = [event for each in delegates for event in read_events(journal_path(each))]
    spent = Counter(event.usage for event in of_kind(theirs, ev.ModelReplied | ev.UsageRecorded))
    recorded = Counter(event.usage for event in of_kind(events, ev.UsageRecorded) if event.call_id)
    assert recorded == spent, f"usage counted twice: {recorded - spent}; not counted: {spent - recorded}"


def _check_inputs(events, acknowledged, sent):
    accepted = [event.input_id for event in of_kind(events, ev.InputAccepted)]
    assert_once(accepted, "input")
    assert set(accepted) >= acknowledged, f"lost: {acknowledged - set(accepted)}"
    ends = of_kind(events, ev.InputAdmitted | ev.InputFailed | ev.InputCancelled)
    assert sorted(event.input_id for event in ends) == sorted(accepted)
    for event in of_kind(events, ev.InputAdmitted):
        assert text_of(event.items) in sent
    for event in of_kind(events, ev.InputFailed):
        assert event.error_code == ("source_missing" if event.input_id == "misspelt" else "uncertain_expansion")


def check_request(request):
    """The rules by which providers reject a conversation, and no body twice."""
    owed = []
    for message in request["messages"]:
        if message["role"] == "tool":
            assert owed[:1] == [message["tool_call_id"]], "a result without its call"
            del owed[0]
        else:
            assert not owed, "a call without its result"
            owed = [call["id"] for call in message.get("tool_calls", ())]
            assert owed or message["content"], "an empty message"
    assert request["messages"][-1]["role"] != "assistant"
    assert not owed, "a call without its result"
    for body in BODIES.values():
        assert str(request["messages"]).count(body) <= 1, f"twice in one request: {body}"
