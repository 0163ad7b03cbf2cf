"""Adding a provider from `/model`: which kind, then its key or address. The host tests it and saves it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from evener_tui.config.presets import PRESETS
from evener_tui.protocol import methods as wire
from evener_tui.protocol.messages import ModelInfo
from evener_tui.protocol.reports import LocalServer
from evener_tui.text import counted
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.ui.provider_login import ProviderLogin
from evener_tui.ui.remarks import Clipboard
from evener_tui.widgets.dialog import Field
from evener_tui.widgets.form import Form, FormRow, SecretField
from evener_tui.widgets.picker import Action, Pick, Picker

_SERVERS = {  # by preset: what it is for, and an address of that kind
    "openai-compatible": ("llama-server, LM Studio, vLLM", "http://127.0.0.1:8080/v1"),
    "ollama": ("Ollama", "http://127.0.0.1:11434"),
    "openai-responses": ("OpenAI's Responses API", "https://example.com/v1"),
    "anthropic-compatible": ("Anthropic's Messages API", "https://example.com"),
}
_NAME_COLUMN = 23


class ProviderSetup(ControlGroup):
    clipboard: Clipboard
    added: Callable[[str, Sequence[ModelInfo]], Awaitable[None]]  # given the provider's name and models

    async def begin(self) -> None:
        self.remarks.say(f"Looking for model servers on {self._machine}…")
        servers = (await self.conversation.call(wire.PROVIDER_FIND, wire.Nothing())).servers
        self.remarks.clear()
        steps: dict[str, Callable[[], None]] = {}
        picks = []

        def offer(name: str, about: str, role: str, step: Callable[[], None]) -> None:
            steps[f"{name} {about}"] = step
            picks.append(Pick(f"{name} {about}", ((f"{name:{_NAME_COLUMN}}", ""), (about, role))))

        for server in servers:
            about = f"running at {server.base_url} · {counted(len(server.models), 'model')}"
            offer(server.name, about, "good", partial(self._take_found, server))
        for name, about, step in await ProviderLogin(*self.common, self.clipboard, self.added).choices():
            offer(name, about, "muted", step)
        for name in (name for name, preset in PRESETS.items() if preset.is_vendor):
            offer(name, "with an API key", "muted", partial(self._ask_for_key, name))
        for name, (about, _) in _SERVERS.items():
            offer(name, f"by address: {about}", "muted", partial(self._ask_for_address, name))
        remark = "" if servers else f"No Ollama, llama-server or LM Studio is running on {self._machine}."
        self.dialogs.open(
            Picker("Add a provider", picks, {"enter": Action("choose", lambda row: steps[row]())}, remark=remark)
        )

    @property
    def _machine(self) -> str:
        return self.conversation.host or "this machine"

    @property
    def _where_kept(self) -> str:
        return f"It is tested, then saved in providers.toml on {self._machine}, which only you can read."

    def _take_found(self, server: LocalServer) -> None:
        self._add(wire.NewProvider(server.name, server.base, server.base_url), None)

    def _ask_for_key(self, vendor: str) -> None:
        key = SecretField()
        form: Form = Form(
            f"Add {vendor}",
            [FormRow("API key", key, "type or paste it; it stays hidden")],
            self._where_kept,
            lambda: self._add(wire.NewProvider(vendor, vendor, key=key.secret), form),
        )
        self.dialogs.open(form)

    def _ask_for_address(self, base: str) -> None:
        address, key, name = Field(), SecretField(), Field("ollama" if base == "ollama" else "local")
        form: Form = Form(
            f"Add a server: {base}",
            [
                FormRow("Address", address, f"such as {_SERVERS[base][1]}"),
                FormRow("API key", key, "only if it needs one; it stays hidden"),
                FormRow("Name", name, "what comes before the / in its models' names"),
            ],
            self._where_kept,
            lambda: self._add(wire.NewProvider(name.draft.text.strip(), base, address.draft.text, key.secret), form),
        )
        self.dialogs.open(form)

    def _add(self, provider: wire.NewProvider, form: Form | None) -> None:
        """If it fails the form stays open, so that a mistake can be mended and no key goes to the composer."""

        async def add() -> None:
            self.remarks.say("Asking it for its models…")
            found = await self.conversation.call(wire.PROVIDER_ADD, provider)
            self.remarks.clear()
            if form:
                form.closed = True
            await self.added(provider.name, found.models)

        self.typeahead.hold_keys_during(add(), secret=True)
