import shutil
import stat
from pathlib import Path

import pytest

from evener_tui.config.choices import ModelChoice, load_choices, remember
from evener_tui.config.folders import state_folder
from evener_tui.config.trust import Trust, set_trust, trust_of
from evener_tui.problem import Problem
from tests.support.files import write


def test_the_first_format_is_still_read_and_added_to(project):
    shutil.copytree(Path(__file__).parents[1] / "formats/state-1", state_folder())
    remember(theme="dark")
    set_trust(project, Trust())
    choices = load_choices()
    assert (choices.model, choices.detail, choices.theme) == (ModelChoice("ollama/qwen3", None, None), "full", "dark")
    assert trust_of(Path("/srv/app")) == Trust("5d41402a")


def test_records_are_the_users_alone(project):
    set_trust(project, Trust())
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (state_folder(), *state_folder().iterdir())]
    assert modes == [0o700, 0o600]


@pytest.mark.parametrize(("text", "words"), [('{"version": 99}', "newer"), ('{"projects": ', "Repair")])
def test_a_record_that_is_not_understood_is_never_replaced(project, text, words):
    path = write(state_folder() / "trust.json", text)
    with pytest.raises(Problem, match=words):
        set_trust(project, Trust())
    assert path.read_text() == text
