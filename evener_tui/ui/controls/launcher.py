"""`/new`, and the controls that set up the session that it will create."""

from __future__ import annotations

import posixpath

from msgspec.structs import replace

from evener_tui.client.draft import Draft
from evener_tui.config.options import Options
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.ui.switcher import Switcher, limits_of
from evener_tui.widgets.dialog import Field
from evener_tui.widgets.form import Form, FormRow
from evener_tui.widgets.picker import Pick, Picker


class Launcher(ControlGroup):
    switcher: Switcher

    async def open(self, _: Draft) -> None:
        await self._with_options(self.conversation.options)

    async def choose_directory(self, typed: Draft) -> None:
        conversation = self.conversation

        async def choose(name: str) -> None:
            await self.open_at(
                conversation.host, name if name.startswith("~") else posixpath.join(conversation.cwd, name)
            )

        if not typed.is_blank():
            await choose(typed.expanded().strip().removeprefix("@"))
            return
        threads = (await conversation.call(wire.THREAD_LIST, wire.Nothing())).threads
        folders = dict.fromkeys(
            [conversation.cwd, *(thread.checkout or thread.cwd for thread in threads if thread.cwd)]
        )
        actions = {"enter": self.action("choose", choose)}
        picks = [Pick(folder, ((folder, ""),)) for folder in folders]
        self.dialogs.open(Picker("Directory", picks, actions, remark="Or type a path.", takes_typed=True))

    async def choose_host(self, typed: Draft) -> None:
        """With no target, this machine."""
        host = typed.expanded().strip()
        self.remarks.say(f"Connecting to {host}…" if host else "")
        await self._open_on(host, ".")

    async def open_at(self, host: str, folder: str) -> None:
        conversation = self.conversation
        if host != conversation.host:
            await self._open_on(host, folder)
        elif folder == conversation.checkout:
            await self._with_options(conversation.options)
        else:  # `--trust` was given for one project
            options = replace(conversation.target.options, trust=False, worktree=conversation.options.worktree)
            await self.switcher.open_launcher(host, wire.Target(folder, options))

    async def _open_on(self, host: str, folder: str) -> None:
        """Folders and trust mean nothing on another machine, so they are left behind."""
        options = self.conversation.target.options
        await self.switcher.open_launcher(
            host, wire.Target(folder, replace(limits_of(options), sandbox=options.sandbox))
        )

    async def choose_worktree(self, typed: Draft) -> None:
        """With no name it asks for one, or takes back the one that was chosen."""
        options, field = self.conversation.options, Field()

        async def choose() -> None:
            await self._with_options(replace(options, worktree=field.draft.text.strip()))
            form.closed = True

        if not typed.is_blank() or options.worktree:
            await self._with_options(replace(options, worktree=typed.expanded().strip() or None))
            return
        remark = "The session gets its own copy of the files, on the branch evener/NAME, from the last commit."
        rows = [FormRow("Name", field, "such as fix-retry")]
        form = Form("New worktree", rows, remark, lambda: self.typeahead.hold_keys_during(choose()), "choose")
        self.dialogs.open(form)

    async def choose_plugins(self, _: Draft) -> None:
        def picks() -> list[Pick]:
            return [
                Pick(
                    each.name,
                    ((f"[{'x' if each.enabled else ' '}] {each.name}", ""), (f"  {each.description}", "muted")),
                )
                for each in self.conversation.setup.plugins
            ]

        async def toggle(name: str) -> None:
            options = self.conversation.target.options
            await self._with_options(
                replace(options, disabled_plugins=tuple(sorted({*options.disabled_plugins} ^ {name})))
            )
            picker.offer(picks())

        if not picks():
            raise Problem("No plugin is installed or configured. See `evener-tui plugin --help`.")
        picker = Picker("Plugins", picks(), {"enter": self.action("on or off", toggle, stays=True)})
        self.dialogs.open(picker)

    async def _with_options(self, options: Options) -> None:
        conversation = self.conversation
        await self.switcher.open_launcher(conversation.host, wire.Target(conversation.checkout, options))
