"""Whatever happens, each instruction is whole in the request or an event said why not, and no receipt is false.

The checks read only the requests that the server got and the events that a client got.
"""

import asyncio
import contextlib
import hashlib
import re
import threading
from itertools import count

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.document import documents_in
from evener_tui.protocol.items import CommandItem, FileItem, SkillItem, text_of
from tests.session.scenes import REFUSED, TOO_LONG, block, of, prose, write_plugin
from tests.support.agent import calls, purpose_of, running, text_in
from tests.support.files import write, write_skill
from tests.support.model_server import Reply

WINDOWS = {"stub": 24_000, "small": 12_000}
CUT = Reply(prompt_tokens=8192)
FILES = {
    "skill": "skills/rules/SKILL.md",
    "command": ".evener/commands/fix.md",
    "template": ".arcturn/skills/notes.md",
    "file": "attached.txt",
    "inlined_file": "inlined.txt",
    "standing_file": "lib/AGENTS.md",
}
SELECTIONS = (SkillItem("rules"), CommandItem("fix"), CommandItem("pkg:show"), FileItem("attached.txt"))
MOVES = (
    calls("read_file", file_path="lib/data.txt"),
    Reply("", calls("read_file", file_path="lib/data.txt").calls * 5),
    calls("skill", name="notes"),
    calls("use_skill", skill_name="rules"),
    calls("compact_context", note_to_self="THE MODEL'S NOTE", reload_skills=["rules"]),
    *(REFUSED, TOO_LONG, CUT),
)
selections = st.lists(st.sampled_from(SELECTIONS), max_size=3, unique=True)
moves = st.lists(st.sampled_from(MOVES), max_size=4)


class Promise(RuleBasedStateMachine):
    def __init__(self, project, seen):
        super().__init__()
        self.project, self.seen = project, seen
        self.serial = count()
        self.bodies = {}  # by the digest that an event gives
        self.exchanges = []  # each request of this step, and its reply
        self.heard = 0
        self.held = {}  # by kind, name and digest: delivered, and not said to be gone
        self.unfinished = {}  # by input id: the texts of the input being worked on
        self.runner, self.stack = asyncio.Runner(), contextlib.AsyncExitStack()

    @initialize()
    def start(self):
        plugin = write_plugin(self.project.parent, "pkg", show="Look: @inlined.txt")
        self.bodies[hashlib.sha256(b"Look: @inlined.txt").hexdigest()] = "Look: "
        write(self.project / "lib/data.txt", prose(2500, "data"))
        for kind in FILES:
            self.write(kind, 600)
        session = running(self.project, trust=True, plugin_dirs=(str(plugin),), context_window=WINDOWS["stub"])
        agent = self.agent = self.runner.run(self.stack.enter_async_context(session))
        agent.stub.pages["/v1/models"] = {"data": [{"id": name, "context_length": n} for name, n in WINDOWS.items()]}
        agent.usually["summary"] = lambda request: text_in(request)[:3000]  # it quotes whatever it is shown
        scripted = agent.stub.script

        def recorded(request):
            self.exchanges.append((request, reply := scripted(request)))
            return reply

        agent.stub.script = recorded

    def teardown(self):
        with self.runner:
            self.runner.run(self.stack.aclose())

    def write(self, kind, size):
        body, path = prose(size, f"BODY{next(self.serial)}").strip(), self.project / FILES[kind]
        write_skill(path.parents[1], "rules", body) if kind == "skill" else write(path, body)
        self.bodies[hashlib.sha256(path.read_bytes()).hexdigest()] = body

    def run(self, action):
        try:
            self.runner.run(action)
        except wire.WireError as error:
            if error.code != wire.CONFLICT:
                raise

    def prompt(self, size=10):
        return prose(size, f"ask{next(self.serial)}") or "go on"

    @rule(kind=st.sampled_from(list(FILES)), size=st.sampled_from([30, 600, 2000]))
    def edit(self, kind, size):
        self.write(kind, size)

    @rule(kind=st.sampled_from(list(FILES)))
    def delete(self, kind):
        (self.project / FILES[kind]).unlink(missing_ok=True)

    @rule(selected=selections, size=st.sampled_from([20, 20, 3000, 7000]), moves=moves, keep=st.booleans())
    def send(self, selected, size, moves, keep):
        self.agent.usually["note"] = block(*["rules"] * keep)
        self.agent.replies(*moves)
        self.run(self.agent.send(self.prompt(size), *selected))

    @rule(
        selected=selections, steering=selections, moves=moves, ending=st.sampled_from(["steer", "interrupt", "crash"])
    )
    def send_and_meanwhile(self, selected, steering, moves, ending):
        async def play(agent):
            waiting, go_on = threading.Event(), threading.Event()
            agent.replies(lambda _: (waiting.set(), go_on.wait(20), MOVES[0])[-1], *moves)
            await agent.submit(self.prompt(20), *selected)
            await agent.until(lambda: waiting.is_set() or not agent.status.busy)
            if ending == "steer":
                await agent.submit(self.prompt(20), *steering, method=wire.TURN_STEER)
            elif ending == "interrupt":
                await agent.call(wire.TURN_INTERRUPT)
            else:
                await agent.close()
            go_on.set()
            if ending == "crash":
                await agent.open()
            await agent.idle()

        self.run(play(self.agent))

    @rule(keep=st.booleans(), pin=st.booleans(), note=st.booleans(), carry=st.booleans())
    def compact(self, keep, pin, note, carry):
        plan = self.runner.run(self.agent.call(wire.COMPACT_PLAN))
        carried = tuple(each.invocation for each in plan.carriable if carry)
        words = f"{plan.note}NOTE {next(self.serial)}." if note else None
        self.run(self.agent.compact(*["rules"] * keep, pinned=("rules",) * pin, note=words, carry=carried))

    @rule(name=st.sampled_from(list(WINDOWS)))
    def switch_window(self, name):
        self.run(self.agent.do(wire.MODEL_SET, name=f"openai-compatible/{name}"))

    @rule(method=st.sampled_from([wire.TURN_CONTINUE, wire.TURN_WITHDRAW, wire.THREAD_RELOAD]), moves=moves)
    def ask(self, method, moves):
        self.agent.replies(*moves * (method is wire.TURN_CONTINUE))
        self.run(self.agent.do(method))

    @rule()
    def restart(self):
        if self.agent.status.saved:
            self.run(self.agent.restart(model=None, context_window=None))

    @invariant()
    def the_promise_holds(self):
        events, self.heard = self.agent.events[self.heard :], len(self.agent.events)
        exchanges, self.exchanges = self.exchanges, []
        assert "internal error" not in repr(self.agent.live)
        for request, _ in exchanges:
            text = text_in(request)
            assert len(re.findall(r"<\w+-[0-9a-f]{32}", text)) == len(list(documents_in(text))), "markers around a part"
        turns = [(text_in(request), reply) for request, reply in exchanges if purpose_of(request) == "turn"]
        self.check_inputs(events, [text for text, _ in turns])
        self.check_receipts(events, turns)
        self.seen.update(type(event) for event in events)

    def check_inputs(self, events, requests):
        """An input is in every request from its first one until its turn ends. Only a failed turn can go on."""
        for event in of(ev.InputAdmitted, events):
            if not event.steering:
                self.unfinished = {}
            files = [
                self.bodies[each.instruction.digest]
                for each in of(ev.InstructionOutcome, events)
                if each.invocation.startswith(f"{event.input_id}/file")
            ]
            self.unfinished[event.input_id] = [text_of(event.items), *(each.text for each in event.expansions), *files]
        failed = {event.input_id for event in of(ev.InputFailed, events)}
        endings = of(ev.TurnFinished, events)
        if len(endings) == 1:  # otherwise the requests cannot be told apart by turn
            for input_id, texts in self.unfinished.items():
                whole = [all(text in request for text in texts) for request in requests]
                assert input_id in failed or whole == sorted(whole), "an input left its own turn"
                assert input_id in failed or endings[0].status != "completed" or whole[-1]
        over = endings and endings[-1].status != "failed"
        self.unfinished = {key: texts for key, texts in self.unfinished.items() if not over and key not in failed}

    def check_receipts(self, events, turns):
        was_cut = "prompt_cut" in [notice.code for notice in of(ev.Notice, events)]
        answered = [
            text
            for text, reply in turns
            if reply.status == 200 and not (reply is CUT and was_cut and len(text) > 40_000)
        ]
        for event in events:
            if isinstance(event, ev.CompactionPublished):
                self.bodies[hashlib.sha256(event.note.encode()).hexdigest()] = event.note
                gone = {(each.kind, each.name) for each in event.dropped_instructions}
                gone |= {("skill", name) for name in event.reloading}
                self.held = {key: body for key, body in self.held.items() if key[:2] not in gone}
            elif isinstance(event, ev.InputFailed):  # all of it is out, and the user is told so
                self.held = {key: body for key, body in self.held.items() if not key[2].startswith(event.input_id)}
            elif isinstance(event, ev.SkillOutcome):  # a newer text takes the place of the older
                self.held = {key: body for key, body in self.held.items() if key[0] != "skill"}
                if event.status in ("delivered", "already_present") and not event.provisional:
                    self.delivered(("skill", event.name, event.invocation), event.skill.file_digest, answered)
            elif isinstance(event, ev.InstructionOutcome) and event.status == "delivered" and not event.instruction.cut:
                each = event.instruction
                self.delivered((each.kind, each.name, event.invocation), each.digest, answered)
        if turns:
            assert [key for key, body in self.held.items() if body not in turns[-1][0]] == [], "dropped in silence"
        if getattr(self.agent.events[-1], "status", "") == "completed":
            last = {each.invocation: each.status for each in self.agent.of(ev.Outcome)}
            assert "pending" not in last.values()

    def delivered(self, key, digest, answered):
        assert any(self.bodies[digest] in request for request in answered), f"a false receipt for {key}"
        self.held[key] = self.bodies[digest]
        self.seen.add(key[0])


def test_the_promise_holds_for_every_kind_of_instruction(tmp_path_factory):
    seen = set()
    run_state_machine_as_test(
        lambda: Promise(tmp_path_factory.mktemp("world") / "project", seen),
        settings=settings(max_examples=25, stateful_step_count=25, phases=[Phase.generate]),
    )
    assert seen >= {*FILES, "note", ev.CompactionPublished, ev.ResultsLeftOut, ev.WindowLearned, ev.InputFailed}
