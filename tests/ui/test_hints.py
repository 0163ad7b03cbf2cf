"""The skill that a draft seems to be for: offered under the composer, and by `catalog --suggest`."""

import json
import subprocess
import sys

import pytest

from evener_tui.client.draft import Chip
from tests.support.agent import skills_in
from tests.support.files import write, write_skill
from tests.support.program import PROGRAM
from tests.support.tui import opened

NOTES = "draft the release notes from the changelog"
INVOICE = "reconcile this invoice against the ledger"


@pytest.fixture(autouse=True)
def skills(project):
    root = project / "skills"
    write_skill(
        root, "release-notes", "Be brief.\n", description="Draft release notes from a changelog. Not for blog posts."
    )
    write_skill(root, "invoices", extra="user-invocable: false\n", description="Reconcile an invoice with the ledger.")
    for twin in ("north", "south"):
        write_skill(root, twin, description="Calibrate the telescope mirror.")


def suggested(project, text):
    done = subprocess.run([*PROGRAM, "catalog", "--suggest"], cwd=project, input=text, capture_output=True, check=True)
    return done.stdout.decode().split("\n")[:-1]


def test_each_line_gets_a_name_or_an_empty_line(project):
    silent = [
        "",
        "fix the test",
        "release",
        "write some blog posts",
        "calibrate the telescope mirror",
        INVOICE,
        f"/x {NOTES}",
    ]
    text = "\r\n".join(["\ufeff" + NOTES, *silent, "Drafting RELEASE NOTES"]).encode() + b" \xff"
    assert suggested(project, text) == ["release-notes", *[""] * len(silent), "release-notes"]


@pytest.mark.anyio
async def test_tab_makes_the_hint_a_chip_and_a_loaded_skill_is_not_offered_again(project, stub):
    async with opened(project, stub=stub) as tui:
        await tui.type(NOTES)
        await tui.shows("Tab adds /release-notes")
        await tui.type("\n")
        await tui.idle()
        assert skills_in(stub.requests[-1]) == []

        await tui.type(f"{NOTES}\t now")
        assert tui.draft.atoms == (Chip("skill", "release-notes"),)
        assert tui.draft.expanded() == f"/release-notes {NOTES} now"
        assert "Tab adds" not in tui.text
        await tui.type("\n")
        await tui.idle()
        assert skills_in(stub.requests[-1]) == [("release-notes", "Be brief.\n")]

        await tui.type(f"{NOTES}\t")
        assert "Tab adds" not in tui.text
        assert not tui.draft.atoms


@pytest.mark.anyio
async def test_the_setting_turns_hints_off(project, home, stub):
    async with opened(project, stub=stub) as tui:
        await tui.type(NOTES)
        await tui.shows("Tab adds /release-notes")
        write(home / ".config/evener/launch.toml", "[skills]\nhints = false\n")
        await tui.press("ctrl+u")
        await tui.type("/reload\n")
        await tui.shows("settings changed")
        await tui.type(f"{NOTES}\t")
        assert "Tab adds" not in tui.text
        assert not tui.draft.atoms
    assert suggested(project, NOTES.encode()) == [""]


def test_the_benchmark_reads_the_queries_of_any_folder(project):
    queries = [{"query": each, "should_trigger": True} for each in (NOTES, "announce what we shipped")]
    write(project / "skills/release-notes/evals/triggers.json", json.dumps(queries))
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.hints", project], capture_output=True, text=True, check=True
    )
    assert "| Right hint, of queries that should trigger | 50.0% | 50.0% |" in done.stdout
