"""The draft's round trip through $EDITOR."""

from __future__ import annotations

import asyncio
import os
import shlex
import shutil
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from pathlib import Path

from evener_tui.client.draft import Draft
from evener_tui.client.rewriting import rewritten
from evener_tui.client.tasks import Disk
from evener_tui.client.unsent import Unsent
from evener_tui.config.folders import state_folder
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.authoring import SkillText
from evener_tui.system.files import read_optional_text
from evener_tui.system.safe_write import write_atomically
from evener_tui.ui.current import Current
from evener_tui.ui.lifetime import Lifetime
from evener_tui.view.composer.editor import Editor

_ONE_UNDO_STEP = "external"


class ExternalEditor:
    def __init__(
        self,
        current: Current,
        editor: Editor,
        unsent: Unsent,
        disk: Disk,
        lifetime: Lifetime,
        lend_terminal: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._current, self._editor, self._unsent, self._disk = current, editor, unsent, disk
        self._lifetime, self._lend_terminal = lifetime, lend_terminal

    async def edit(self) -> None:
        """The composer is empty meanwhile, so an input that returns to it is merged with the edit, not replaced."""
        editor = self._editor
        self._unsent.lent = draft = editor.draft
        editor.set(Draft(), _ONE_UNDO_STEP)
        try:
            draft = await self._edited(draft)
        finally:
            if not self._lifetime.ending:  # otherwise the next start reads the file
                editor.set(editor.draft.merged(draft), _ONE_UNDO_STEP)
                self._unsent.lent = None

    async def edit_file(
        self,
        name: str,
        opening: wire.Method[wire.OpenSkill, SkillText],
        saving: wire.Method[wire.SaveSkill, wire.Nothing],
        afterwards: Callable[[], Awaitable[None]],
    ) -> None:
        """A file of the session's host. If that is another machine, a copy is edited here, and sent back."""
        conversation = self._current.conversation
        file = await conversation.call(opening, wire.OpenSkill(conversation.ref, name, bool(conversation.host)))

        async def save(text: str) -> None:
            await conversation.call(saving, wire.SaveSkill(conversation.ref, name, text, file.digest))

        try:
            command, code = await (self._edit_copy(file, save) if conversation.host else self._open(Path(file.path)))
        finally:
            await afterwards()
        if code:
            raise Problem(f"`{command}` ended with exit code {code}. Check $EDITOR.")

    async def _edit_copy(self, file: SkillText, save: Callable[[str], Awaitable[None]]) -> tuple[str, int]:
        """The copy stays until the host has what was saved in it."""
        copy = state_folder() / "edited-skills" / os.urandom(4).hex() / Path(file.path).name
        await asyncio.to_thread(write_atomically, copy, file.text.encode())
        ending = await self._open(copy)
        try:
            if (edited := await asyncio.to_thread(read_optional_text, copy)) not in (None, file.text):
                await save(edited or "")
        except Problem as error:
            self._current.transcript.note("edit", f"{file.path} was not saved on the host. Your edit is in {copy}")
            raise Problem(f"{error} Your edit is in {copy}") from None
        await asyncio.to_thread(shutil.rmtree, copy.parent, ignore_errors=True)
        return ending

    async def _open(self, path: Path) -> tuple[str, int]:
        """Lends the terminal to the editor until it ends. Returns its command and its exit code."""
        from evener_tui.config.keys import without_keys_in

        command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        variables = await asyncio.to_thread(without_keys_in, os.environ)
        with self._lend_terminal():
            # It is a command line by convention, as git takes it.
            process = await asyncio.create_subprocess_shell(f"{command} {shlex.quote(str(path))}", env=variables)
            return command, await process.wait()

    async def _edited(self, draft: Draft) -> Draft:
        store = self._unsent.store
        await self._unsent.save()
        path = await self._disk.run(store.begin_edit, self._current.conversation.draft_key, draft.expanded())
        command, code = await self._open(path)
        text = await self._disk.run(store.read_edit, path)
        edited = draft if text is None else await asyncio.to_thread(rewritten, draft, text)
        if code == 0 or self._lifetime.ending or not os.isatty(0):  # a hang-up is not the user's wish to discard it
            return edited
        advice = "Check $EDITOR."
        if edited != draft:
            advice = f"What it saved is in {await self._disk.run(store.set_aside, path)}."
        raise Problem(f"`{command}` ended with exit code {code}, so the draft is as it was. {advice}")
