"""A few kills of the soak, which is otherwise run by hand."""

import random
from collections import Counter

import pytest

from benchmarks.soak.scenario import play
from benchmarks.soak.served import Served
from benchmarks.soak.tasked import Tasked
from benchmarks.soak.typed import Typed
from tests.support.files import needs


@pytest.mark.parametrize("kind", [Served, Typed])
def test_a_session_with_hooks_and_a_server_survives_two_kills(kind, tmp_path):
    play(kind, tmp_path, 2, random.Random(1), totals := Counter())
    assert (totals["kills"], totals["rewinds"]) == (2, 2)
    assert totals["hook runs"]
    assert totals["MCP calls"]


def test_a_task_in_a_worktree_in_auto_survives_a_few_kills(tmp_path):
    needs("bwrap")
    play(Tasked, tmp_path, 6, random.Random(1), totals := Counter())
    assert (totals["kills"], totals["background delegates"], totals["resumed delegates"]) == (6, 3, 1)
