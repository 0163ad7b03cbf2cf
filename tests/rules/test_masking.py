import pytest

from evener_tui.rules.path_rules import PathRules
from tests.rules.judging import rules
from tests.support.files import write


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        (".env", [".env", "a/b/.env"]),
        ("*.pe[m]", ["a/c.pem"]),
        ("**/keys/**", ["a/keys"]),
        ("keys/", ["a/keys"]),
        ("./a/b", ["a/b"]),
        ("a/*/.e*", ["a/b/.env"]),
    ],
)
def test_the_search_finds_the_topmost_paths_that_a_rule_covers(project, pattern, found):
    for name in (".env", ".envy/x", "a/b/.env", "a/c.pem", "a/keys/one"):
        write(project / name, "")
    closed = PathRules(rules(deny=[f"Read({pattern})"]), project, project)
    expected = [str(project / name) for name in found]
    assert sorted(closed.existing()) == sorted(closed.existing_in(str(project))) == expected
