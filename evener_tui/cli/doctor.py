"""`evener-tui doctor`: whether this machine and this project are ready, and how to mend what is not."""

from __future__ import annotations

import argparse
import asyncio
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec

from evener_tui.cli.output import print_json, say
from evener_tui.config import folders
from evener_tui.config.gateway import Gateway
from evener_tui.config.options import Options
from evener_tui.config.presets import PRESETS, PREVIEW
from evener_tui.config.providers_file import providers_path, read_providers
from evener_tui.extensions.environment.loading import Environment, load_environment, project_folder
from evener_tui.problem import Problem
from evener_tui.providers.accounts import gateway_address, resolve
from evener_tui.providers.endpoint import Endpoint
from evener_tui.providers.listing import check_key, served_models
from evener_tui.providers.transport.failures import Failure
from evener_tui.sandbox.bubblewrap import try_out
from evener_tui.sandbox.programs import git_in
from evener_tui.sandbox.workspace import TempFolder, Workspace
from evener_tui.session.auto import obstacle
from evener_tui.session.compaction.budget import ASSUMED_WINDOW
from evener_tui.session.configuration import workspace_of
from evener_tui.session.model import open_model, wanted_model

_MARKS = {"ok": "✓", "warning": "!", "broken": "✗"}
_SMALL_WINDOW = 8000
_SET_WINDOW = "Pass --context-window, or set context_window for the model in providers.toml."
_CHOOSE_MODEL = "Choose a model, log in or add a provider with /model in the TUI; or pass --model."


class Finding(msgspec.Struct, frozen=True):
    check: str
    status: Literal["ok", "warning", "broken"]
    message: str
    fix: str = ""


def doctor(arguments: argparse.Namespace) -> int:
    findings = [*_project(arguments.cwd, arguments.options), _terminal(), *_folders()]
    if arguments.json:
        print_json({"checks": findings})
    else:
        for each in findings:
            say(f"{_MARKS[each.status]} {each.check:9} {each.message}")
            if each.fix:
                say(f"{'':11} Fix: {each.fix}")
    return int(any(each.status == "broken" for each in findings))


def _project(folder: str, options: Options) -> Iterator[Finding]:
    try:
        environment = load_environment(project_folder(folder), options)
    except Problem as error:
        yield Finding("settings", "broken", str(error), "Mend that first: the model, git and the sandbox depend on it.")
        return
    yield from asyncio.run(_model(environment, options))
    for notice in environment.notices:
        if notice.code == "unconfirmed_gateway":
            yield Finding("gateway", "warning", notice.message)
    temp = TempFolder()
    try:
        workspace = workspace_of(environment, options, temp)
        workspace.cache_root = temp.path
        yield _git(workspace)
        yield _sandbox(workspace)
    finally:
        temp.remove()


async def _model(environment: Environment, options: Options) -> list[Finding]:
    """It asks the server only for what it knows of its models, so the check costs nothing."""
    try:
        name, base_url = wanted_model(options, environment.settings)
        if name == PREVIEW:
            return [Finding("model", "warning", "None is set up, so `preview` answers.", _CHOOSE_MODEL)]
        gateway = environment.settings.gateway
        model = await open_model(name, base_url, options.context_window, gateway)
        if model.problem:
            raise Problem(model.problem)
        assert model.account
        return [
            await _served(name, resolve(name.partition("/")[0], base_url, read_providers(), gateway), gateway),
            Finding("address", "ok", model.account.address),
            Finding("key", "ok", model.account.key),
            _window(model.info.window),
        ]
    except Problem as error:
        return [Finding("model", "broken", str(error), _CHOOSE_MODEL)]


async def _served(name: str, endpoint: Endpoint, gateway: Gateway) -> Finding:
    model = name.partition("/")[2]
    try:
        served = await served_models(endpoint)
        await check_key(endpoint)
    except Problem as error:
        if (
            isinstance(error, Failure)
            and error.status in (404, 405)
            and gateway_address(PRESETS[endpoint.preset], gateway)
        ):
            return Finding("model", "warning", f"{endpoint.address} lists no models, as many gateways do not.")
        fix = "Start the server, or correct its address or key; /model in the TUI sets up another."
        return Finding("model", "broken", f"{name}: {error}", fix)
    if model in served or f"{model}:latest" in served:
        return Finding("model", "ok", f"{name} is served at {endpoint.address}.")
    fix = "If it refuses that name, choose one that it lists with /model in the TUI."
    return Finding("model", "warning", f"{endpoint.address} answers, but does not list {model}.", fix)


def _window(window: int | None) -> Finding:
    if window is None:
        return Finding("window", "warning", f"Unknown, so {ASSUMED_WINDOW:,} tokens are assumed.", _SET_WINDOW)
    if window < _SMALL_WINDOW:
        fix = "Start the server with a larger context, or choose another model."
        return Finding("window", "warning", f"{window:,} tokens leave little room for skills and files.", fix)
    return Finding("window", "ok", f"{window:,} tokens.")


def _git(workspace: Workspace) -> Finding:
    git = git_in(workspace, workspace.cwd, seconds=10)
    if git.program is None:
        return Finding("git", "warning", "Not installed, so plugins cannot be fetched.", "Install git.")
    try:
        version, inside = git.run("--version", highest_code=255), git.run("rev-parse", "--git-dir", highest_code=255)
    except Problem as error:
        return Finding("git", "broken", f"{git.program} does not run: {error}", "Install git again.")
    name = version.stdout.decode(errors="replace").strip()
    if inside.returncode == 0:
        return Finding("git", "ok", f"{name}; the repository is {workspace.project}.")
    if (workspace.project / ".git").exists() or version.returncode:
        reason = inside.stderr.decode(errors="replace").strip().partition("\n")[0]
        return Finding("git", "broken", f"It fails here: {reason}", "Run `git status` here, and follow its advice.")
    return Finding("git", "ok", f"{name}; this folder is not in a repository.")


def _sandbox(workspace: Workspace) -> Finding:
    """One that is off is tried all the same, since `auto` needs it."""
    try:
        try_out(workspace.outside_auto())
    except Problem as error:
        return Finding("sandbox", "broken", str(error), "Mend that first: no session starts with these settings.")
    if why_not := obstacle(workspace):
        cause, _, fix = why_not.rpartition(". ")
        level: Literal["broken", "warning"] = "broken" if workspace.is_auto else "warning"
        return Finding("sandbox", level, f"The auto mode is not available. {cause or fix}.", fix if cause else "")
    if workspace.sandbox == "off" and workspace.network:
        return Finding("sandbox", "ok", "It works, so the auto mode and --sandbox are available.")
    return Finding("sandbox", "ok", f"{workspace.sandbox}{'' if workspace.network else ', with no network,'} works.")


def _terminal() -> Finding:
    term, terminal = os.environ.get("TERM", ""), next(filter(os.isatty, (1, 2, 0)), None)
    if terminal is None:
        return Finding(
            "terminal", "warning", "There is none, so `run` works and the TUI does not.", "Over ssh, add -t."
        )
    if term in ("", "dumb"):
        return Finding("terminal", "broken", f"TERM is {term or 'not set'}.", "Set it, as in TERM=xterm-256color.")
    columns, rows = os.get_terminal_size(terminal)
    if columns < 40 or rows < 10:
        return Finding("terminal", "warning", f"{columns}x{rows} is too small.", "Make it at least 40x10.")
    if sys.stdout.encoding.lower() != "utf-8":
        return Finding("terminal", "warning", f"Its encoding is {sys.stdout.encoding}.", "Set LANG=C.UTF-8.")
    colour = "no colour (NO_COLOR)" if os.environ.get("NO_COLOR") else "colour"
    return Finding("terminal", "ok", f"{term}, {columns}x{rows}, UTF-8, {colour}.")


def _folders() -> Iterator[Finding]:
    yield _folder("config", folders.config_folder(), "XDG_CONFIG_HOME")
    yield _folder("state", folders.state_folder(), "XDG_STATE_HOME")
    yield _folder("cache", folders.cache_folder(), "XDG_CACHE_HOME")
    for check, path, mode in (("config", providers_path(), 600), ("state", folders.state_folder(), 700)):
        if os.path.exists(path) and path.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH):
            yield Finding(check, "warning", f"Others may read {path}.", f"chmod {mode} {path}")


def _folder(check: str, folder: Path, variable: str) -> Finding:
    """Creates nothing: for a folder that is not there yet, it tries the nearest one above."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"x")
    except OSError as error:
        # Sessions cannot be kept without the state folder. The others are only read, or can be done without.
        status: Literal["broken", "warning"] = "broken" if check == "state" else "warning"
        fix = f"Make it a folder that you can write to, or set {variable}."
        return Finding(check, status, f"{nearest} cannot be written to: {error.strerror}.", fix)
    return Finding(check, "ok", str(folder))
