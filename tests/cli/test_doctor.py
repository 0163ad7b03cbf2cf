"""`evener-tui doctor`, on a healthy machine and on broken ones."""

import argparse
import json

import pytest

from evener_tui.cli.doctor import doctor
from evener_tui.config.folders import config_folder, state_folder
from evener_tui.config.options import Options
from tests.support.files import write
from tests.support.model_server import ModelStub


@pytest.fixture
def examine(project, capsys):
    def examine(**options):
        code = doctor(argparse.Namespace(cwd=str(project), options=Options(**options), json=True))
        checks = json.loads(capsys.readouterr().out)["checks"]
        assert all(each["fix"] for each in checks if each["status"] != "ok")
        return code, {each["check"]: (each["status"], each["message"]) for each in checks}

    return examine


def test_an_empty_home_is_not_broken_and_stays_empty(examine, home):
    code, found = examine()
    assert (code, found["model"][0]) == (0, "warning")
    assert {"terminal", "git", "sandbox", "config", "state", "cache"} <= found.keys()
    assert list(home.iterdir()) == []


def test_a_server_is_asked_for_its_models_and_never_for_an_answer(examine):
    with ModelStub(window=32_000) as stub:
        code, found = examine(model="openai-compatible/stub", base_url=stub.url)
        assert (code, found["model"][0], found["window"]) == (0, "ok", ("ok", "32,000 tokens."))
        assert examine(model="openai-compatible/other", base_url=stub.url)[1]["model"][0] == "warning"
        assert stub.requests == []


def test_a_vendor_with_no_key_is_broken(examine):
    code, found = examine(model="anthropic/any")
    assert (code, found["model"][0]) == (1, "broken")
    assert "ANTHROPIC_API_KEY" in found["model"][1]


def test_bad_settings_do_not_hide_a_state_folder_that_cannot_be_made(examine):
    write(config_folder() / "launch.toml", "model = [")
    write(state_folder().parent, "a file in the folder's place")
    code, found = examine()
    assert (code, found["settings"][0], found["state"][0]) == (1, "broken", "broken")
