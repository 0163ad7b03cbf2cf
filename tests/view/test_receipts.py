"""What receipts say as their outcomes change, on the screen and in `run`."""

import pytest
from msgspec.structs import replace

from evener_tui.cli.run_report import RunReport
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.instructions import Instruction
from evener_tui.view.transcript.fold import Transcript
from evener_tui.view.transcript.phrases import headline

FILE = ev.InstructionOutcome("i/file/0", Instruction("file", "a.py", "turn", tokens=9), "delivered", None)
SKILL = ev.SkillOutcome("i/tidy", "tidy", "user_slash", "delivered", None)


def printed(capsys, *events):
    RunReport(as_json=False).update(wire.Update("ref", 1, events))
    return capsys.readouterr().err.splitlines()


def test_what_was_cut_is_never_called_whole(capsys):
    cut = replace(FILE, instruction=replace(FILE.instruction, cut="an API key in it is hidden"))
    assert printed(capsys, cut) == ["! a.py delivered, but an API key in it is hidden · ~9 tokens · attached"]


@pytest.mark.parametrize("outcome", [FILE, SKILL])
def test_a_doubt_is_told_once_in_place_of_whole(capsys, outcome):
    (line,) = printed(capsys, replace(outcome, message="It counted 9."), ev.Notice("prompt_cut", "It counted 9."))
    assert line.endswith(" was sent, but may be cut. It counted 9.")


@pytest.mark.parametrize("outcome", [FILE, SKILL])
def test_a_receipt_is_corrected_also_if_an_earlier_run_gave_it(capsys, outcome):
    correction = replace(outcome, status="failed", error_code="prompt_cut")
    first, second = printed(capsys, outcome, correction)
    assert "delivered whole" in first
    assert "was not delivered after all (prompt_cut)" in second
    assert "was not delivered (prompt_cut)" in printed(capsys, correction)[0]


def test_a_later_reload_does_not_rewrite_the_compactions_row():
    transcript = Transcript()
    (row,) = transcript.apply(ev.CompactionPublished("c", "", "", (), ev.Selection(), 9, 5, reloading=("tidy",)))
    transcript.apply(ev.SkillOutcome("c/tidy", "tidy", "compaction_reload", "failed", "source_missing"))
    transcript.apply(ev.SkillOutcome("later/tidy", "tidy", "compaction_reload", "delivered", None))
    assert "failed to reload: tidy" in headline(row)
