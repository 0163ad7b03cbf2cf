"""`/status` and `/cost`: the facts of the session."""

from __future__ import annotations

from evener_tui import __version__
from evener_tui.client.draft import Draft
from evener_tui.protocol import methods as wire
from evener_tui.protocol.events import ModelReplied
from evener_tui.protocol.logins import MANAGE_USAGE, USING_PLAN, Account
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.view.parts import labelled
from evener_tui.widgets.pager import Pager


def _account_rows(account: Account | None) -> dict[str, str]:
    if account is None:
        return {}
    rows = {"Address": account.address, "Key": account.key}
    return rows | {"Cost": f"{USING_PLAN}. {MANAGE_USAGE}"} if account.is_plan else rows


class StatusControls(ControlGroup):
    async def show(self, _: Draft) -> None:
        conversation = self.conversation
        session_id, status, follower = wire.id_of(conversation.ref), conversation.status, conversation.follower
        assert status
        assert follower
        usages = [event.usage for event in follower.events if isinstance(event, ModelReplied) and event.usage]
        sent, cached = sum(each.input_tokens for each in usages), sum(each.cached_tokens for each in usages)
        window = f"{status.window:,}" + (" (assumed: set it with --context-window)" if status.window_assumed else "")
        sandbox: str = status.sandbox
        if status.permissions == "auto" and sandbox == "off":
            sandbox = "on for the model's commands, since the mode is auto"
        added = conversation.options.added_dirs
        rows = {
            "Session": session_id + ("" if status.saved else " (nothing is stored until the first message)"),
            "Directory": f"{conversation.host}:{conversation.cwd}".removeprefix(":"),
            **({"Added": ", ".join(added)} if added else {}),
            "Model": f"{status.model} {status.problem}",
            **_account_rows(status.account),
            "Effort": status.effort or "the model's default",
            "Context": f"{'about ' if status.tokens_estimated else ''}{status.tokens:,} tokens of {window}",
            "Usage": f"{sent:,} tokens in ({cached:,} cached), {sum(each.output_tokens for each in usages):,} out",
            "Skills": f"{status.skills_present} in context, of {len(conversation.setup.diagnostics.skills)} known",
            "Plugins": ", ".join(each.name for each in conversation.setup.plugins if each.enabled) or "none",
            "Permissions": status.permissions,
            "Sandbox": sandbox + (", no network" if conversation.setup.options.sandbox_net is False else ""),
            "Project": "trusted" if status.trusted else "not trusted (/trust)",
            "Version": __version__,
        }
        self.dialogs.open(Pager("Status", labelled(rows.items(), 12)))

    async def show_cost(self, _: Draft) -> None:
        from evener_tui.view.costs import cost_of, cost_parts

        report = await self.conversation.call(wire.COST_READ, wire.OnThread(self.conversation.ref))
        self.dialogs.open(Pager(f"Cost: {cost_of(report.total)}", cost_parts(report, self.dialogs.width - 4)))
