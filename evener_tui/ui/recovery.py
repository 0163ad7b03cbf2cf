"""Bringing an input from the transcript back into the composer."""

from __future__ import annotations

from evener_tui.client.draft_items import from_items
from evener_tui.problem import Problem
from evener_tui.view import entries as en
from evener_tui.view.composer.editor import Editor


def recover(editor: Editor, entry: en.Entry) -> None:
    """Merges the entry's input into the draft, chips and images included."""
    if not isinstance(entry, en.Failure | en.Request):
        raise Problem("This row is not an input.")
    editor.set(editor.draft.merged(from_items(entry.event.items)))
    if isinstance(entry, en.Failure):
        entry.recovered = True
        entry.revision += 1


def recover_last_failure(editor: Editor, transcript: en.Transcript) -> None:
    failure = next((each for each in reversed(transcript.failures) if not each.recovered), None)
    if failure is None:
        raise Problem("No input has failed.")
    recover(editor, failure)
