"""The plugin commands, as a user runs them."""

import io

import pytest

from evener_tui.config.folders import plugin_store
from evener_tui.config.options import Options
from evener_tui.extensions.environment.loading import load_environment
from tests.extensions.authoring import runner


class Shop:
    """Runs `evener-tui plugin`, and shows what a new session would then find."""

    def __init__(self, capsys, monkeypatch, project):
        self._run, self._monkeypatch, self._project = runner(capsys), monkeypatch, project

    def attempt(self, *arguments, answer=""):
        self._monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        return self._run("plugin", *arguments)

    def do(self, *arguments, answer=""):
        ran = self.attempt(*arguments, answer=answer)
        if ran.code:
            pytest.fail(ran.err)
        return ran

    def install_from(self, source, key="pkg@shop"):
        self.do("marketplace", "add", source)
        return self.do("install", key, "--yes")

    @property
    def catalog(self):
        return load_environment(self._project, Options()).catalog

    @property
    def names(self):
        return [name for name in (*self.catalog.skills, *self.catalog.commands) if ":" in name]

    @property
    def files(self):
        return {path: path.is_file() and path.read_bytes() for path in plugin_store().rglob("*")}
