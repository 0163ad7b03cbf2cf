"""`/plugin`: the host's plugin store. It takes the words of `evener-tui plugin`, and with none it lists everything."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from evener_tui.client.draft import Draft
from evener_tui.client.tasks import Work
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.plugins import MarketplaceRow, PluginList, PluginReview, PluginRow, matching
from evener_tui.ui.controls.project import ProjectControls, listing
from evener_tui.ui.controls.store_progress import StoreControls
from evener_tui.view.parts import Part, Text
from evener_tui.view.plugin_rows import ADD_ROW, about_marketplace, about_plugin, plugin_rows, review_parts
from evener_tui.widgets.dialog import Dialog, Field
from evener_tui.widgets.form import Form, FormRow
from evener_tui.widgets.pager import Choice, Pager
from evener_tui.widgets.picker import Action, Pick, Picker

_OTHER_WORDS = {"update": "upgrade", "uninstall": "remove"}  # Claude Code's, which plugins' READMEs use


class PluginControls(StoreControls):
    project: ProjectControls
    _picker: Picker | None = None
    _found: PluginList = PluginList()

    async def show(self, arguments: Draft) -> None:
        await self._read_list()
        words = arguments.expanded().split(maxsplit=2 if arguments.text.startswith("marketplace") else 1)
        match [_OTHER_WORDS.get(word, word) for word in words[:-1]] + words[-1:]:
            case ["install", name]:
                self.tasks.start(self._offer(name.strip()))
            case ["upgrade", name]:
                self.tasks.start(self._offer(name.strip(), upgrade=True))
            case ["upgrade" | "update"]:
                self.tasks.start(self._upgrade_all())
            case ["enable" | "disable" as action, name]:
                self.tasks.start(self._change("enable" if action == "enable" else "disable", name.strip()))
            case ["remove", name]:
                self._confirm_removal(name.strip())
            case ["marketplace", "add"]:
                self._ask_for_marketplace()
            case ["marketplace", "add", source]:
                self.tasks.start(self._add_marketplace(source.strip()))
            case ["marketplace", "refresh" | "upgrade" | "update", *names]:
                self.tasks.start(self._refresh(names or [each.name for each in self._found.marketplaces]))
            case ["marketplace", "remove", name]:
                self.tasks.start(self._change("marketplace remove", name.strip()))
            case ["marketplace", "browse", name]:
                self._open_list(f"@{name}")
            case ["marketplace"] | ["marketplace", "list"]:
                self._open_list("marketplace:")
            case ["search" | "list" | "install" | "enable" | "disable" | "remove"] | ["marketplace", "browse"]:
                self._open_list("")
            case ["search", text]:
                self._open_list(text)
            case _:
                self._open_list(arguments.expanded())

    async def _read_list(self) -> None:
        self._found = await self.conversation.call(wire.PLUGIN_LIST, wire.Nothing())
        if self._picker:
            self._picker.offer(self._picks())

    def _picks(self) -> list[Pick]:
        return [Pick(*row) for row in plugin_rows(self._found, self.dialogs.width)]

    def _open_list(self, search: str) -> None:
        def choose(value: str) -> None:
            plugin = next((each for each in self._found.plugins if each.id == value), None)
            if value == ADD_ROW:
                self._ask_for_marketplace()
            elif plugin is None:
                self._read_marketplace(
                    next(each for each in self._found.marketplaces if value.endswith(f":{each.name}"))
                )
            else:
                self.tasks.start(self._offer(value) if plugin.status == "available" else self._read_installed(plugin))

        actions = {
            "enter": Action("open", choose, stays=True),
            "ctrl+o": Action("add a marketplace", lambda _: self._ask_for_marketplace(), stays=True, needs_row=False),
        }
        self._close_list()
        host = self.conversation.host
        self._picker = Picker(f"Plugins on {host}" if host else "Plugins", self._picks(), actions, find=matching)
        self._picker.paste(search)
        self.dialogs.open(self._picker)

    def _close_list(self) -> None:
        if self._picker:
            self._picker.closed = True

    def _choice(self, label: str, work: Callable[[], Work]) -> Choice:
        return label, lambda: self.tasks.start(work())

    async def _offer(self, name: str, *, upgrade: bool = False) -> None:
        request = wire.ReviewPlugin(name, "upgrade" if upgrade else "offer")
        review = await self._watching(f"Fetching {name}", wire.PLUGIN_REVIEW, request)
        if review.digest:
            self._ask_to_install(review)
        else:
            self.dialogs.open(Pager(review.id, [Text.of("It is installed, and up to date.")]))

    def _ask_to_install(self, review: PluginReview) -> None:
        async def install() -> None:
            await self._change("install", review.id, review.digest)
            if not installed:  # its skills are what the user wants next
                self._close_list()

        installed = any(each.id == review.id and each.status != "available" for each in self._found.plugins)
        verb = "upgrade" if installed else "install"
        parts = _review_parts(review)
        self.dialogs.open(Pager(f"{verb.capitalize()} {review.id}?", parts, {"y": self._choice(verb, install)}))

    async def _upgrade_all(self) -> None:
        """Each upgrade is asked about in its turn. One that cannot be fetched does not stop the rest."""
        reviews, failures = [], []
        installed = [each.id for each in self._found.plugins if each.status != "available"]
        for key in installed:
            try:
                reviews.append(
                    await self._watching(f"Fetching {key}", wire.PLUGIN_REVIEW, wire.ReviewPlugin(key, "upgrade"))
                )
            except wire.WireError as error:
                failures.append(Text.of(f"{key}: {error}", "warning"))
        if failures:
            self.dialogs.open(Pager("Not upgraded", failures))
        for review in reversed(newer := [each for each in reviews if each.digest]):
            self._ask_to_install(review)
        if not (newer or failures):
            self.remarks.say("Every plugin is up to date." if installed else "No plugin is installed.")

    async def _read_installed(self, plugin: PluginRow) -> None:
        parts: list[Part] = about_plugin(plugin)
        try:
            review = await self._watching(plugin.id, wire.PLUGIN_REVIEW, wire.ReviewPlugin(plugin.id, "installed"))
            parts = _review_parts(review)
        except wire.WireError as error:  # a broken one must still be removable
            parts.append(Text.of(str(error), "warning"))
        switch: wire.PluginAction = "enable" if plugin.status == "disabled" else "disable"
        choices: dict[str, Choice] = {
            "u": self._choice("upgrade", partial(self._offer, plugin.id, upgrade=True)),
            switch[0]: self._choice(switch, partial(self._change, switch, plugin.id)),
            "r": ("remove", partial(self._confirm_removal, plugin.id)),
        }
        self.dialogs.open(Pager(f"{plugin.id} · {plugin.status}", parts, choices))

    def _confirm_removal(self, name: str) -> None:
        text = "Its files are deleted, so no session can load its skills again. Disabling it would keep them."
        yes = self._choice("remove", partial(self._change, "remove", name))
        self.dialogs.open(Pager(f"Remove {name}?", [Text.of(text)], {"y": yes}))

    def _read_marketplace(self, market: MarketplaceRow) -> None:
        choices: dict[str, Choice] = {
            "b": ("browse", partial(self._open_list, f"@{market.name}")),
            "u": self._choice("refresh", partial(self._refresh, [market.name])),
            "r": self._choice("remove", partial(self._change, "marketplace remove", market.name)),
        }
        self.dialogs.open(Pager(f"The marketplace {market.name}", about_marketplace(market), choices))

    def _ask_for_marketplace(self) -> None:
        def submit() -> None:
            if text := source.draft.text.strip():
                self.tasks.start(self._add_marketplace(text, form))

        source, host = Field(), self.conversation.host
        row = FormRow("Source", source, "owner/repo, a git URL, or a folder" + (f" on {host}" if host else ""))
        form = Form("Add a marketplace", [row], "Adding one installs nothing and runs nothing.", submit, "add")
        self.dialogs.open(form)

    async def _add_marketplace(self, source: str, form: Dialog | None = None) -> None:
        """If it fails the form stays open, so that a mistake can be mended."""
        await self._change("marketplace add", source)
        if form:
            form.closed = True
        self._open_list("")

    async def _refresh(self, names: list[str]) -> None:
        if not names:
            raise Problem("There is no marketplace yet. /plugin marketplace add adds one.")
        for name in names:
            with self.tasks.reporting_errors():
                await self._change("marketplace refresh", name.strip())

    async def _change(self, action: wire.PluginAction, target: str, digest: str = "") -> None:
        conversation = self.conversation
        request = wire.ChangePlugins(action, target, digest, conversation.cwd)
        said = " ".join((await self._watching(f"{action.capitalize()} {target}", wire.PLUGIN_CHANGE, request)).lines)
        self.current.transcript.note("plugin", said)
        await self._read_list()
        if action.startswith("marketplace"):
            return
        if conversation.launching:
            await conversation.preview()
        else:
            await self.project.take_up_changes()


def _review_parts(review: PluginReview) -> list[Part]:
    has_items = any(line.startswith(" ") for line in review.runnables)
    return review_parts(
        review, listing(review.runnables) if has_items else (Text.of(each) for each in review.runnables)
    )
