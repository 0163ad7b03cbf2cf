"""`evener-tui sessions` and `export`."""

import json
import os
from pathlib import Path

import pytest

from evener_tui.appwire.server.connection import Connection, new_host
from evener_tui.cli.main import main
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import TextItem
from evener_tui.session.store.journal import journal_path
from tests.support.files import write

SAMPLES = Path(__file__).parents[1] / "formats/journal-1"


@pytest.fixture
def stored():
    for sample in SAMPLES.iterdir():
        os.utime(write(journal_path(sample.stem), sample.read_bytes()), (1, 1))
    return journal_path("session")


@pytest.mark.anyio
async def test_sessions_are_listed_newest_first_with_the_live_and_the_damaged_marked(stored, project, capsys):
    os.utime(write(journal_path("damaged"), "what?\n"), (2, 2))
    host = new_host()
    start = wire.Start(str(project), input=(TextItem("two\nlines \x1b]0;title\x07"),))
    live = (await Connection(host, lambda update: None).call(wire.THREAD_START, start)).thread
    assert main(["sessions"]) == main(["sessions", "--json"]) == 0
    await host.close()

    first, second, third, listing = capsys.readouterr().out.split("\n", 3)
    assert first.startswith(live.id)
    assert first.endswith(f"live  {project}  two lines ]0;title  (working)")
    assert "is damaged at line 1" in second
    assert third.endswith("      /project  /rules and use the tools")
    rows = [(row["id"], row["live"]) for row in json.loads(listing)]
    assert rows == [(live.id, True), ("damaged", False), ("session", False)]


def test_with_no_sessions_the_json_is_still_json(capsys):
    assert main(["sessions", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == []


def test_an_export_keeps_everything_in_order_even_what_was_compacted(stored, capsys):
    assert main(["export", "local:sess"]) == 0
    text = capsys.readouterr().out
    for part in (
        "# Session session",
        "## You\n\n/rules and use the tools",
        "✓ rules delivered whole",
        "▸ shell echo call-",
        "```diff",
        "## You, steering\n\nthis one is promoted",
        "## Agent\n\nDone.",
        "no such skill /rulez\n\n✗ Not sent.",
        "◆ Compacted",
        "the last word",
    ):
        assert part in text
        text = text.partition(part)[2]
    assert "still queued" not in text


def test_an_export_in_mid_turn_shows_what_is_running_and_what_is_waiting(stored, capsys):
    stored.write_bytes(stored.read_bytes().partition(b"approval_answered")[0])
    main(["export", "session"])
    text = capsys.readouterr().out
    assert " >> effects.log · no result yet" in text
    assert "## You, still queued\n\nhand it over /pkg:two" in text
    assert "this one is cancelled" not in text


def test_exporting_an_unknown_session_says_where_to_look(capsys):
    assert main(["export", "nothing"]) == 1
    assert "`evener-tui sessions` lists them" in capsys.readouterr().err
