import stat

from evener_tui.config.error_log import FILE_LIMIT, error_log_path, explain
from evener_tui.config.folders import state_folder
from evener_tui.problem import Problem
from tests.support.files import write

KEY = "sk-test-0123456789abcdef"


def raised(error):
    try:
        raise error
    except Exception as caught:
        return caught


def test_an_internal_error_names_the_file_that_has_its_traceback_and_no_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    said = explain(raised(KeyError(f"{KEY} at http://host/v1?key=in-the-address")), "the turn")
    logged = error_log_path().read_text()
    assert str(error_log_path()) in said
    assert "in raised" in logged
    assert [secret for secret in (KEY, "in-the-address") if secret in said + logged] == []
    assert stat.S_IMODE(error_log_path().stat().st_mode) == 0o600


def test_a_problem_is_told_as_it_is_and_not_logged():
    assert explain(Problem("Do this."), "the turn") == "Do this."
    assert not error_log_path().exists()


def test_the_log_is_bounded_and_keeps_the_newest():
    for number in range(100):
        explain(raised(ValueError(f"{'x' * 100_000} error {number}")), "that")
    assert sum(path.stat().st_size for path in state_folder().iterdir()) <= 2 * FILE_LIMIT
    assert "error 99" in error_log_path().read_text()


def test_a_log_that_cannot_be_written_is_said_so():
    write(state_folder(), "a file where the folder should be")
    assert "could not be written" in explain(raised(ValueError()), "that")
