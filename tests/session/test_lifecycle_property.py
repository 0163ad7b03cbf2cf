"""Any mix of activations, edits, deletions, compactions, failures and restarts keeps the promise."""

import asyncio
import contextlib
import hashlib
import re

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import SkillItem
from tests.session.scenes import HIDDEN, REFUSED, TOO_LONG, block, prose
from tests.support.agent import calls, running, skills_in, text_in
from tests.support.files import write_skill

NAMES = ("a", "b", "c")
name = st.sampled_from(NAMES)
names = st.lists(name, max_size=3)
sizes = st.sampled_from([50, 2500, 6000, 14_000])
# A save that fails some way into a step, or a server that refuses the step's first requests.
troubles = st.none() | st.integers(0, 7) | st.lists(st.sampled_from([REFUSED, TOO_LONG]), min_size=1, max_size=2)


class Lifecycle(RuleBasedStateMachine):
    def __init__(self, project, disk):
        super().__init__()
        self.project, self.disk = project, disk
        self.bodies = {}  # by the digest of the file
        self.loaded = set()
        self.checked_requests = self.checked_events = 0
        self.runner = asyncio.Runner()
        self.stack = contextlib.AsyncExitStack()

    @initialize()
    def start(self):
        for each in NAMES:
            self.edit(each, 2500, hidden=False)
        self.agent = self.runner.run(self.stack.enter_async_context(running(self.project, window=16_000)))

    def teardown(self):
        with self.runner:
            self.runner.run(self.stack.aclose())

    def step(self, action, trouble):
        if isinstance(trouble, int):
            self.disk.fail(skipping=trouble)
        elif trouble:
            self.agent.replies(*trouble)
        try:
            self.runner.run(action)
        except wire.WireError as error:
            if error.code not in (wire.NOT_SAVED, wire.CONFLICT):
                raise
        self.disk.repair()

    @rule(name=name, size=sizes, hidden=st.booleans())
    def edit(self, name, size, hidden):
        body = prose(size, f"BODY{len(self.bodies)}")
        path = write_skill(self.project / "skills", name, body, HIDDEN * hidden)
        self.bodies[hashlib.sha256(path.read_bytes()).hexdigest()] = body

    @rule(name=name)
    def delete(self, name):
        (self.project / "skills" / name / "SKILL.md").unlink(missing_ok=True)

    @rule(names=names, trouble=troubles)
    def select(self, names, trouble):
        self.step(self.agent.send("do it", *map(SkillItem, names)), trouble)

    @rule(name=name, hidden=st.booleans(), trouble=troubles)
    def select_edit_and_select(self, name, hidden, trouble):
        self.step(self.agent.send(SkillItem(name)), trouble)
        self.edit(name, 50, hidden)
        self.step(self.agent.send(SkillItem(name)), None)

    @rule(name=name, trouble=troubles)
    def model_loads(self, name, trouble):
        self.agent.replies(calls("use_skill", skill_name=name))
        self.step(self.agent.send("go on"), trouble)

    @rule(name=name, names=st.none() | names, trouble=troubles)
    def model_loads_and_compacts(self, name, names, trouble):
        reply = calls("use_skill", skill_name=name)
        reply.calls += calls("compact_context", note_to_self="N", reload_skills=names).calls
        self.agent.replies(reply)
        self.step(self.agent.send("go on"), trouble)

    @rule(names=names, trouble=troubles)
    def talk_at_length(self, names, trouble):
        self.agent.usually["note"] = block(*names)
        self.step(self.agent.send(prose(5000, "talk")), trouble)

    @rule(names=names, pinned=names, trouble=troubles)
    def compact(self, names, pinned, trouble):
        self.step(self.agent.compact(*names, pinned=tuple(pinned)), trouble)

    @rule(trouble=troubles)
    def carry_on(self, trouble):
        self.step(self.agent.do(wire.TURN_CONTINUE), trouble)

    @rule()
    def restart(self):
        if self.agent.status.saved:
            self.step(self.agent.restart(), None)

    @invariant()
    def bodies_are_whole_and_single_and_receipts_are_true(self):
        requests = self.agent.stub.requests[self.checked_requests :]
        events = self.agent.events[self.checked_events :]
        self.checked_requests, self.checked_events = len(self.agent.stub.requests), len(self.agent.events)
        sent = set()
        for request in requests:
            whole = skills_in(request)
            assert all(body in self.bodies.values() for _, body in whole)
            assert len(dict(whole)) == len(whole)
            assert len(re.findall("BODY", text_in(request))) == sum(body.count("BODY") for _, body in whole)
            sent.update(whole)
        for event in events:
            settled = isinstance(event, ev.SkillOutcome) and event.status != "pending" and not event.provisional
            if isinstance(event, ev.SkillActivated) or (settled and event.status != "failed"):
                assert (event.name, self.bodies[event.skill.file_digest]) in sent
                self.loaded.add(event.name)
        activations = [event.invocation for event in self.agent.of(ev.SkillActivated)]
        assert len(activations) == len(set(activations))

    @invariant()
    def no_failure_erases_a_record(self):
        plan = self.runner.run(self.agent.call(wire.COMPACT_PLAN))
        assert {skill.name for skill in plan.skills} >= self.loaded

    @invariant()
    def nothing_is_left_owing_after_an_answer_and_nothing_crashes(self):
        assert "internal error" not in repr([live for live in self.agent.live if isinstance(live, ev.Notice)])
        if getattr(self.agent.events[-1], "status", "") == "completed":
            last = {event.invocation: event for event in self.agent.of(ev.SkillOutcome)}
            assert [each for each in last.values() if each.status == "pending" or each.provisional] == []


def test_the_lifecycle_holds(tmp_path_factory, disk):
    run_state_machine_as_test(
        lambda: Lifecycle(tmp_path_factory.mktemp("project"), disk),
        settings=settings(max_examples=20, stateful_step_count=25),
    )
