"""The programs that are measured side by side, and how to point each at a model on loopback."""

from __future__ import annotations

import json
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from tests.support import released

_SCRIPT = str(Path(sys.executable).with_name("evener-tui"))
BARE_TEXTUAL = (sys.executable, str(Path(__file__).with_name("bare.py")))


@dataclass(frozen=True)
class Agent:
    tui: tuple[str, ...]
    headless: tuple[str, ...]  # sends one prompt, and asks before no tool
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def environment(self) -> dict[str, str]:
        return {**os.environ, **self.variables}


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def ours(url: str, permissions: str = "allow-all", **variables: str) -> Agent:
    """The TUI has its default settings. `permissions` is for `run`, whose commands are confined only in `auto`."""
    command = (_SCRIPT, "--model", "openai-compatible/stub", "--base-url", url)
    return Agent(command, (*command, "run", "--permissions", permissions, "go"), variables)


def ours_without_scans(url: str) -> Agent:
    config = Path.home() / "without-scans"
    write(config / "evener/launch.toml", "[rewind]\ncommands = false\n")
    return ours(url, XDG_CONFIG_HOME=str(config))


def last_release(url: str) -> Agent:
    source = released.unpack(Path.home() / "released", "0.2.0")
    return ours(url, PYTHONPATH=str(source), XDG_STATE_HOME=str(Path.home() / "released-state"))


def codex(program: str, url: str, project: Path) -> Agent:
    settings = f"""model = "stub"
model_provider = "stub"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.stub = {{ name = "stub", base_url = "{url}", wire_api = "responses" }}
projects."{project}".trust_level = "trusted"
"""
    write(Path.home() / ".codex/config.toml", settings)
    return Agent((program,), (program, "exec", "go"))


def pi(program: str, url: str, project: Path) -> Agent:
    stub = {"baseUrl": url, "api": "openai-completions", "apiKey": "x", "models": [{"id": "stub"}]}
    write(Path.home() / ".pi/agent/models.json", json.dumps({"providers": {"stub": stub}}))
    command = (program, "--provider", "stub", "--model", "stub")
    return Agent(command, (*command, "-p", "go"), {"PI_OFFLINE": "1"})


PEERS = {"codex": codex, "pi": pi}
