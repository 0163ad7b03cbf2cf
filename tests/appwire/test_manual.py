"""docs/appwire.md against the real server."""

import asyncio
import json
import re
from pathlib import Path

import pytest

from evener_tui.protocol.methods import METHODS
from tests.support.program import started

MANUAL = (Path(__file__).parents[2] / "docs/appwire.md").read_text()


def shortens(short, whole):
    if isinstance(short, dict):
        return all(key in whole and shortens(value, whole[key]) for key, value in short.items())
    if isinstance(short, list):
        return all(any(shortens(item, each) for each in whole) for item in short)
    return short == whole


@pytest.mark.anyio
async def test_the_example_exchange_runs(project):
    example, received, ref = re.search(r"```appwire\n(.*?)```", MANUAL, re.S)[1].splitlines(), [], "REF"
    assert example
    async with started("--dir", str(project), "serve", "--stdio") as server, asyncio.timeout(30):
        for line in example:
            if line.startswith(">"):
                server.stdin.write(line[2:].replace("REF", ref).encode() + b"\n")
                continue
            expected = json.loads(line[2:])
            while not any(shortens(expected, message) for message in received):
                text = (await server.stdout.readline()).decode()
                ref = found[0] if (found := re.search(r"local:\w+", text)) else ref
                received.append(json.loads(text.replace(ref, "REF")))
                assert "id" not in received[-1] or shortens(expected, received[-1])


def test_every_method_is_described():
    assert [name for name in METHODS if f"`{name}`" not in MANUAL] == []
