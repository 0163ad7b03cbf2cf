"""Each harness on its seeds, without atheris."""

from importlib import import_module

import pytest

from tests.fuzz import HARNESSES, journal


@pytest.mark.parametrize("name", HARNESSES)
def test_the_seeds_pass_whole_and_cut_short(name):
    harness = import_module(f"tests.fuzz.{name}")
    assert harness.SEEDS
    for seed in harness.SEEDS:
        harness.check(seed)
        harness.check(seed[: len(seed) * 2 // 3])


def test_a_journal_with_any_line_missing_or_doubled_opens_or_is_refused():
    lines = max(journal.SEEDS, key=len).splitlines(keepends=True)
    for at in range(len(lines)):
        journal.check(b"".join(lines[:at] + lines[at + 1 :]))
        journal.check(b"".join(lines[: at + 1] + lines[at:]))
