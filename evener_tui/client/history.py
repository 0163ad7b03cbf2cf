"""The inputs that were sent in a project, for Up to recall."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from evener_tui.client.conversation import Conversation
from evener_tui.client.draft import Draft, Picture
from evener_tui.client.draft_record import DraftRecord, from_record, to_record
from evener_tui.client.key_guard import KeyGuard
from evener_tui.client.tasks import Disk
from evener_tui.config.folders import state_folder
from evener_tui.problem import Problem
from evener_tui.protocol.items import ImageItem
from evener_tui.system.files import StoredRecord, load_record, save_record
from evener_tui.text import without_credentials

_STORED_INPUTS = 100
_STORED_CHARACTERS = 20_000


class _HistoryFile(StoredRecord):
    inputs: list[DraftRecord] = []


class InputHistory:
    """An input can be recalled at once, but is written only by `store`: its host may yet find a key in it."""

    def __init__(
        self, inputs: list[Draft], conversation: Callable[[], Conversation], keys: KeyGuard, disk: Disk
    ) -> None:
        """`inputs` is the list that the editor walks, oldest first. It is changed in place."""
        self._inputs, self._conversation, self._keys, self._disk = inputs, conversation, keys, disk
        self._unstored: list[tuple[str, Draft]] = []  # each with its project's key

    def add(self, draft: Draft) -> None:
        if draft.text.startswith("/") and without_credentials(draft.expanded()) != draft.expanded():
            return  # such as the source of a skill or a plugin, with a token in it
        if not (draft.is_blank() or self._keys.holds_key(draft)) and self._inputs[-1:] != [draft]:
            self._inputs.append(draft)
            self._unstored.append((self._conversation().project_key, draft))

    def store(self) -> None:
        for each in self._unstored:
            self._disk.submit(add_to_history, *each)  # `load` reports a bad file
        self._unstored = []

    def forget_unstored(self) -> None:
        """For inputs that were refused, and are back in the composer."""
        refused = [draft for _, draft in self._unstored]
        self._inputs[:] = [draft for draft in self._inputs if not any(draft is each for each in refused)]
        self._unstored = []

    async def load(self) -> None:
        """Puts the project's stored inputs before those of this run, and learns which keys to leave out."""
        await self._keys.learn()
        stored = await self._disk.run(load_history, self._conversation().project_key)
        self._inputs[:0] = [draft for draft in stored if draft not in self._inputs]


def _path(key: str) -> Path:
    return state_folder() / "history" / f"{key}.json"


def _no_image(_: object) -> ImageItem:
    raise Problem("The input history holds an attachment. Delete its file.")


def load_history(key: str) -> list[Draft]:
    return [from_record(record, _no_image) for record in load_record(_path(key), _HistoryFile).inputs]


def add_to_history(key: str, draft: Draft) -> None:
    """A very long input, or one with an image, is recalled only in the run that sent it."""
    if len(draft.expanded()) <= _STORED_CHARACTERS and not any(isinstance(atom, Picture) for atom in draft.atoms):
        inputs = [*load_record(_path(key), _HistoryFile).inputs, to_record(draft, lambda _: "")]
        save_record(_path(key), _HistoryFile(inputs[-_STORED_INPUTS:]))
