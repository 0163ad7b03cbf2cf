"""What runs each row of `protocol.controls.CONTROLS`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import cache
from typing import TYPE_CHECKING

from evener_tui.client.key_guard import KeyGuard
from evener_tui.ui.controls.appearance import Appearance
from evener_tui.ui.controls.carry import CarryControls
from evener_tui.ui.controls.context import ContextControls
from evener_tui.ui.controls.control import RunControl
from evener_tui.ui.controls.copying import copy_last_answer
from evener_tui.ui.controls.group import Common
from evener_tui.ui.controls.help import show_help
from evener_tui.ui.controls.jobs import JobControls
from evener_tui.ui.controls.launcher import Launcher
from evener_tui.ui.controls.model import ModelControls
from evener_tui.ui.controls.permissions import PermissionControls
from evener_tui.ui.controls.plugins import PluginControls
from evener_tui.ui.controls.project import ProjectControls
from evener_tui.ui.controls.queue import QueueControls
from evener_tui.ui.controls.rewind import RewindControls
from evener_tui.ui.controls.servers import ServerControls
from evener_tui.ui.controls.sessions import SessionControls
from evener_tui.ui.controls.skill_editing import SkillEditing
from evener_tui.ui.controls.skills import SkillList
from evener_tui.ui.controls.status import StatusControls
from evener_tui.ui.controls.worktrees import WorktreeControls
from evener_tui.ui.external_editor import ExternalEditor
from evener_tui.ui.lifetime import Ending
from evener_tui.ui.questions import QuestionPrompt
from evener_tui.ui.remarks import Clipboard
from evener_tui.ui.switcher import Switcher

if TYPE_CHECKING:
    from evener_tui.ui.controls.folders import FolderControls
    from evener_tui.ui.controls.overview import OverviewControls


def control_table(
    common: Common,
    appearance: Appearance,
    queue: QueueControls,
    permissions: PermissionControls,
    switcher: Switcher,
    external_editor: ExternalEditor,
    clipboard: Clipboard,
    keys: KeyGuard,
    questions: QuestionPrompt,
    leave: Callable[[Ending], Awaitable[None]],
) -> dict[str, RunControl]:
    """The groups that keys also use are given. The others are made here."""
    project, status = ProjectControls(*common), StatusControls(*common)
    context = ContextControls(*common, clipboard, queue.outbox)
    model = ModelControls(*common, switcher, keys, clipboard)
    launcher, sessions = Launcher(*common, switcher), SessionControls(*common, switcher)
    rewind = RewindControls(*common, queue.editor, queue.unsent)

    @cache
    def overview() -> OverviewControls:
        from evener_tui.ui.controls.overview import OverviewControls

        return OverviewControls(*common, switcher, launcher, questions)

    def folders() -> FolderControls:
        from evener_tui.ui.controls.folders import FolderControls

        return FolderControls(*common, external_editor, project)

    return {
        "help": lambda _: show_help(status.dialogs),
        "status": status.show,
        "cost": status.show_cost,
        "skills": SkillList(*common, queue.editor, SkillEditing(*common, external_editor, project)).show,
        "context": context.show,
        "compact": context.compact,
        "model": model.choose,
        "effort": model.choose_effort,
        "detail": appearance.choose_detail,
        "theme": appearance.choose_theme,
        "new": launcher.open,
        "worktree": launcher.choose_worktree,
        "worktrees": WorktreeControls(*common).show,
        "clear": sessions.clear,
        "resume": sessions.resume,
        "tasks": lambda _: overview().show(),
        "fork": sessions.fork,
        "rename": sessions.rename,
        "copy": lambda _: copy_last_answer(status.current.transcript, clipboard),
        "diff": rewind.diff,
        "undo": rewind.undo,
        "redo": rewind.redo,
        "rewind": rewind.rewind,
        "queue": queue.queue,
        "steer": queue.steer,
        "jobs": JobControls(*common).show,
        "mcp": ServerControls(*common, clipboard).show,
        "plan": permissions.plan,
        "permissions": permissions.show,
        "add-dir": lambda typed: folders().add(typed),
        "trust": project.trust,
        "plugin": PluginControls(*common, project).show,
        "import": project.adopt,
        "carry": CarryControls(*common).show,
        "hooks": project.show_hooks,
        "memory": lambda typed: folders().show_memory(typed),
        "init": queue.draft_agents_file,
        "reload": project.reload,
        "export": sessions.export,
        "detach": lambda _: leave("detached"),
        "quit": lambda _: leave("quit"),
        "exit": lambda _: leave("quit"),
        "dir": launcher.choose_directory,
        "plugins": launcher.choose_plugins,
        "host": launcher.choose_host,
    }
