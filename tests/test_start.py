"""What is not used costs nothing at the start."""

import ast
import os
import re
import subprocess
import sys
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path

import pytest

import evener_tui
from evener_tui.appwire.server import connection
from evener_tui.appwire.server.handlers import handlers_for
from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol import methods as wire
from tests.support.model_server import ModelStub
from tests.support.terminal import Terminal
from tests.support.tui import READY, model_flags

PACKAGE = Path(evener_tui.__file__).parent
# Patterns of modules. Ours are written without the package's name.
NOT_AT_ANY_START = """
    bs4 jsonschema jwt mcp pypdf tiktoken tomlkit yaml
    acp api evals client.result cli.run_files
    appwire.server.carry_methods appwire.server.job_methods appwire.server.login_methods appwire.server.memory_methods
    appwire.server.plugin_methods appwire.server.rewind_methods appwire.server.script_methods
    appwire.server.skill_methods appwire.server.skill_store_methods appwire.server.worktree_methods
    appwire.transport.ssh
    appwire.server.task_watch client.overview ui.controls.overview
    sandbox.network.namespace sandbox.network.network sandbox.network.proxy
    extensions.lint extensions.skill_store extensions.plugins.plugins
    features.checks.judging features.hooks.* features.mcp.sdk features.output_schema.* features.worktrees.*
    session.instructions.given session.turn.denials
""".split()  # noqa: SIM905
NOT_IN_RUN = ["markdown_it", "pygments", "rich.console", "textual", "tomllib", "ui", "rules.shell", "changes.recorder"]


@pytest.fixture
def program(tmp_path):
    """The words that start it. As it exits, it lists its modules in `modules`."""
    listing = f"open({str(tmp_path / 'modules')!r}, 'w').write(' '.join(sys.modules))"
    with ModelStub() as stub:
        code = f"import sys; from evener_tui.cli.main import main; main(sys.argv[1:]); {listing}"
        yield [sys.executable, "-c", code, *model_flags(stub)]


def imported(tmp_path, patterns):
    names = [each.removeprefix("evener_tui.") for each in (tmp_path / "modules").read_text().split()]
    assert "session.session" in names
    return [name for name in names if any(fnmatch(name, pattern) for pattern in patterns)]


def test_a_plain_run_imports_only_what_it_uses(program, project, tmp_path):
    done = subprocess.run([*program, "run", "go"], cwd=project, input="", capture_output=True, text=True)
    assert done.stdout == "ok\n"
    assert imported(tmp_path, NOT_AT_ANY_START + NOT_IN_RUN) == []


def test_an_idle_tui_imports_only_what_it_uses(program, project, tmp_path):
    with Terminal(program, project, os.environ, 80, 24) as terminal:
        terminal.wait_for(READY)
        terminal.send("/quit\r")
        terminal.wait_for_exit()
    assert imported(tmp_path, NOT_AT_ANY_START) == []


def test_each_method_on_a_thread_finds_its_handler():
    loaded = (connection.THREAD_METHODS, connection.STORED_METHODS, connection._FOLLOWING_METHODS)
    others = [
        method
        for name, method in wire.METHODS.items()
        if name.startswith(("thread/", "turn/")) and not any(method in table for table in loaded)
    ]
    assert wire.SHELL_RUN in others
    assert [method.name for method in others if method not in handlers_for(method)] == []


def test_a_lazy_regex_is_compiled_at_its_first_use():
    assert lazy_regex("a+", re.IGNORECASE).sub("-", "bAab") == "b-b"
    broken = lazy_regex("(")
    with pytest.raises(re.error):
        broken.match("")


def test_every_lazy_regex_compiles_and_none_is_given_to_a_function_of_re():
    for path in PACKAGE.rglob("*.py"):
        if "= lazy_regex(" not in (source := path.read_text()):
            continue
        module = import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
        lazy = {name: each for name, each in vars(module).items() if type(each) is type(lazy_regex(""))}
        assert all(each.pattern for each in lazy.values())
        calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call) and node.args)
        given = {ast.unparse(call.args[0]) for call in calls if ast.unparse(call.func).startswith("re.")}
        assert not given & lazy.keys(), path
