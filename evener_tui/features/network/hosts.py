"""Whether a command may reach a host: by the `WebFetch(domain:…)` rules, or else by asking while it waits."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import partial
from uuid import uuid4

from evener_tui.config.secrets import hide, known_secrets
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.reports import ApprovalAnswer, ApprovalQuestion
from evener_tui.protocol.results import DENIED_BY, NEEDS_APPROVAL, Approval
from evener_tui.rules.language.rule import Rule
from evener_tui.rules.rule_lists import RULE_GRANT, Rules
from evener_tui.sandbox.network.destination import Destination
from evener_tui.sandbox.network.gate import Judge
from evener_tui.session.runtime import Runtime
from evener_tui.session.turn.remembering import remember
from evener_tui.tools.files.access import rules_of

_LOCAL_NAMES = ("localhost", "127.0.0.1", "::1")
_ADVICE = "Do not try another way to reach it; tell the user if you need it."


class Hosts:
    def __init__(self, session: Runtime) -> None:
        self._session = session
        self._asking: set[asyncio.Task[str]] = set()

    def judge_for(self, command: str) -> Judge:
        return partial(self._judge, command, {})

    def local_ports(self) -> set[int]:
        rules = self._rules()
        named = (rule.host for rule in rules.allow.host_rules if rule.host)
        ports = {host.port for host in named if host.port and host.port < 1 << 16}
        found = {port: _deciding_rule(Destination("localhost", port), rules) for port in ports}
        return {port for port, rule in found.items() if rule and rule.action == "allow"}

    def only_jobs_run(self) -> bool:
        return not any(report.foreground for report in self._session.jobs.reports())

    def tell(self, code: str, text: str) -> None:
        with suppress(Problem):  # the disk is full, and the turn will say so
            self._session.commit(ev.Notice(code, text))

    def take_back_questions(self) -> None:
        """A job outlives the turn, but Esc must still end its question."""
        for task in self._asking:
            task.cancel()

    def _rules(self) -> Rules:
        return rules_of(self._session.workspace, frozenset(self._session.state.grants))

    async def _judge(self, command: str, answered: dict[str, str], to: Destination) -> str:
        """`answered` has the refusal, or nothing, for each host that this command has asked about."""
        if known_secrets().occurs_in_any_case(to.host):
            return "Its name holds a key or another secret, which is never sent."
        rule = _deciding_rule(to, await asyncio.to_thread(self._rules))
        if rule and rule.action == "deny":
            self._session.announce(ev.CallDenied("network", str(to), f"{DENIED_BY}{rule.text}"))
        if rule and rule.action != "ask":
            return _refusal_by(rule)
        self._asking.add(asking := asyncio.create_task(self._ask(command, answered, to)))
        try:
            await asyncio.wait([asking])
        finally:
            asking.cancel()
            self._asking.discard(asking)
        return "The user interrupted, and did not answer." if asking.cancelled() else asking.result()

    async def _ask(self, command: str, answered: dict[str, str], to: Destination) -> str:
        session = self._session
        async with session.questions.turn():
            # Decided afresh, since an answer that came meanwhile may have settled it.
            rule = _deciding_rule(to, await asyncio.to_thread(self._rules))
            if rule and rule.action != "ask":
                return _refusal_by(rule)
            if str(to) in answered:
                return answered[str(to)]
            approval = _approval(command, to, rule)
            answer = await session.questions.ask_now(ApprovalQuestion(uuid4().hex, approval))
            assert isinstance(answer, ApprovalAnswer)
            answered[str(to)] = ""
            if answer.decision == "deny":
                answered[str(to)] = f"It was denied. {answer.message or _ADVICE}"
                session.announce(ev.CallDenied("network", str(to), approval.reason or NEEDS_APPROVAL, approval.rules))
            else:
                with suppress(Problem):  # it then holds for this command only
                    kept = remember(approval, answer, session.workspace.project) if answer.decision == "session" else []
                    session.commit(ev.Notice("host_allowed", f"You allowed a connection to {to}.", "info"), *kept)
            return answered[str(to)]


def _deciding_rule(to: Destination, rules: Rules) -> Rule | None:
    """Only one that names hosts: a bare `WebFetch` is about the tool, which can only read pages."""
    names = (to.host, *_LOCAL_NAMES) if to.is_local else (to.host,)
    for rule in (*rules.deny.host_rules, *rules.ask.host_rules, *rules.allow.host_rules):
        if rule.host and any(rule.host.covers(name, to.port) for name in names):
            return rule
    return None


def _refusal_by(rule: Rule) -> str:
    return f"It is denied by {rule}. {_ADVICE}" if rule.action == "deny" else ""


def _approval(command: str, to: Destination, ask_rule: Rule | None) -> Approval:
    title = f"Connect to {to}, outside the sandbox?" if to.is_local else f"Connect to {to}?"
    if ask_rule:
        reason = f"It asks each time, because of {ask_rule}."
        return Approval(title, "command", hide(command), "", "only this command", reason=reason)
    rule = f"WebFetch(domain:{to})"
    return Approval(title, "command", hide(command), RULE_GRANT + rule, f"connections to {to}", (rule,))
