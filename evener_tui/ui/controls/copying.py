"""`/copy`."""

from __future__ import annotations

from evener_tui.problem import Problem
from evener_tui.ui.remarks import Clipboard
from evener_tui.view.transcript.entries import Answer
from evener_tui.view.transcript.fold import Transcript


async def copy_last_answer(transcript: Transcript, clipboard: Clipboard) -> None:
    """As the model wrote it."""
    answers = (each for each in reversed(transcript.entries) if isinstance(each, Answer))
    texts = (each.blocks.text.strip("\n") for each in answers if not (each.reasoning or each.taken_back))
    if not (text := next(filter(str.strip, texts), "")):
        raise Problem("There is no answer to copy yet.")
    clipboard.copy(text, "The last answer")
