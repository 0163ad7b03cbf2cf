"""A few kills of the soak, which is otherwise run by hand."""

import random

import pytest

from benchmarks.soak.scenario import soak
from benchmarks.soak.served import Served
from benchmarks.soak.typed import Typed


@pytest.mark.parametrize("kind", [Served, Typed])
def test_a_session_with_hooks_and_a_server_survives_two_kills(kind, tmp_path):
    totals = soak(kind, tmp_path, 2, random.Random(1))
    assert (totals["kills"], totals["rewinds"]) == (2, 2)
    assert totals["hook runs"]
    assert totals["MCP calls"]
