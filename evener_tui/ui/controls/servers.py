"""`/mcp`: the state of each MCP server, switching and restarting it, and logging in."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import get_args

from evener_tui.client.draft import Draft
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.servers import ServerList, ServerReport
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.ui.remarks import Clipboard
from evener_tui.widgets.pager import Pager
from evener_tui.widgets.picker import Action, Pick, Picker

_REFRESH_SECONDS = 0.5
_NONE = "There are no MCP servers. Add one with `evener-tui mcp add NAME -- COMMAND` or `--url URL`, then /reload."
_DONE = {
    "on": "{} is on in this project.",
    "off": "{} is off in this project.",
    "restart": "{} is restarting.",
    "logout": "You are logged out of {}.",
}


class ServerControls(ControlGroup):
    clipboard: Clipboard

    async def show(self, arguments: Draft) -> None:
        match arguments.expanded().split():
            case []:
                await self._list()
            case ["login", name]:
                await self._log_in(name)
            case [change, name] if change in _DONE:
                await self._change(name, change)
            case _:
                raise Problem("Type /mcp alone, or with on, off, restart, login or logout and a server's name.")

    async def _list(self) -> None:
        from evener_tui.view.server_rows import cost_remark, server_parts, server_row

        conversation = self.conversation
        reports: dict[str, ServerReport] = {}

        async def read() -> ServerList:
            listed = await conversation.call(wire.MCP_LIST, wire.OnThread(conversation.ref))
            reports.update({each.name: each for each in listed.servers})
            return listed

        def show(listed: ServerList) -> None:
            column = min(30, max((len(each.name) for each in listed.servers), default=0))
            picker.offer([Pick(each.name, server_row(each, column), detail=_detail(each)) for each in listed.servers])
            picker.remark = cost_remark(listed)

        async def change(name: str, how: str) -> None:
            await self._change(name, how)
            show(await read())

        async def keep_fresh() -> None:
            setup = None
            while not picker.closed:
                await asyncio.sleep(_REFRESH_SECONDS)
                if setup is not conversation.setup or any(each.state == "starting" for each in reports.values()):
                    setup = conversation.setup
                    with suppress(wire.WireError):  # the link is down: what is shown stays
                        show(await read())
                        self.current.page.redraw()

        async def toggle(name: str) -> None:
            await change(name, "on" if reports[name].state == "off" else "off")

        if not (first := await read()).servers:
            self.remarks.say(_NONE)
            return
        actions = {
            "enter": Action("details", lambda name: self.dialogs.open(Pager(name, server_parts(reports[name]))), True),
            "tab": self.action("on or off", toggle, stays=True),
            "ctrl+r": self.action("restart", lambda name: change(name, "restart"), stays=True),
            "ctrl+g": self.action("log in", self._log_in, stays=True),
        }
        picker = Picker("MCP servers", [], actions)
        show(first)
        self.dialogs.open(picker)
        self.tasks.start(keep_fresh())

    async def _change(self, name: str, change: str) -> None:
        conversation = self.conversation
        how = next(each for each in get_args(wire.ServerChange) if each == change)
        await conversation.call(wire.MCP_CHANGE, wire.ChangeServer(conversation.ref, name, how))
        self.remarks.say(_DONE[change].format(name))

    async def _log_in(self, name: str) -> None:
        from evener_tui.widgets.login_dialog import LoginDialog

        conversation = self.conversation
        server = wire.Named(conversation.ref, name)

        async def send(address: str) -> None:
            await conversation.call(wire.MCP_LOGIN_PASTE, wire.LoginRedirect(server.ref, name, address))

        async def cancel() -> None:
            await conversation.call(wire.MCP_CHANGE, wire.ChangeServer(server.ref, name, "cancel login"))

        async def wait() -> None:
            try:
                await conversation.call(wire.MCP_LOGIN_WAIT, server)
                self.remarks.say(f"You are logged in to {name}.")
            except wire.WireError:
                if not dialog.closed:  # or the user gave up
                    raise
            finally:
                dialog.closed = True

        self.remarks.say(f"Asking {name} where to log in…")
        url = (await conversation.call(wire.MCP_LOGIN, server)).url
        self.remarks.clear()
        dialog = LoginDialog(
            f"Log in to {name}",
            url,
            f"evener-tui mcp login {name}",
            copy=lambda: self.clipboard.copy(url, "The address"),
            pasted=lambda address: self.tasks.start(send(address)),
            cancel=lambda: self.tasks.start(cancel()),
        )
        self.dialogs.open(dialog)
        self.tasks.start(wait())


def _detail(report: ServerReport) -> tuple[tuple[str, str], ...]:
    advice = "Ctrl+G logs in." if report.state == "needs login" else ""
    said = " ".join((report.detail or advice or "".join(report.errors[-1:])).split())
    return ((said, ""),) if said else ((report.target or f"Its entry in {report.source} has no address yet.", "muted"),)
