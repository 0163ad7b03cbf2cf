"""What runs each row of `protocol.controls.CONTROLS`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from evener_tui.ui.controls.appearance import Appearance
from evener_tui.ui.controls.context import ContextControls
from evener_tui.ui.controls.control import RunControl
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
from evener_tui.ui.controls.skills import SkillList
from evener_tui.ui.controls.status import show_cost, show_status
from evener_tui.ui.current import Current
from evener_tui.ui.lifetime import Ending
from evener_tui.ui.modes.dialogs import Dialogs


def control_table(
    *,
    current: Current,
    dialogs: Dialogs,
    appearance: Appearance,
    context: ContextControls,
    jobs: JobControls,
    launcher: Launcher,
    model: ModelControls,
    permissions: PermissionControls,
    plugins: PluginControls,
    project: ProjectControls,
    queue: QueueControls,
    rewind: RewindControls,
    servers: ServerControls,
    sessions: SessionControls,
    skills: SkillList,
    leave: Callable[[Ending], Awaitable[None]],
) -> dict[str, RunControl]:
    return {
        "help": lambda _: show_help(dialogs),
        "status": lambda _: show_status(current, dialogs),
        "cost": lambda _: show_cost(current, dialogs),
        "skills": skills.show,
        "context": context.show,
        "compact": context.compact,
        "model": model.choose,
        "effort": model.choose_effort,
        "detail": appearance.choose_detail,
        "theme": appearance.choose_theme,
        "new": launcher.open,
        "clear": sessions.clear,
        "resume": sessions.resume,
        "fork": sessions.fork,
        "rename": sessions.rename,
        "diff": rewind.diff,
        "undo": rewind.undo,
        "redo": rewind.redo,
        "rewind": rewind.rewind,
        "queue": queue.queue,
        "steer": queue.steer,
        "jobs": jobs.show,
        "mcp": servers.show,
        "plan": permissions.plan,
        "permissions": permissions.show,
        "trust": project.trust,
        "plugin": plugins.show,
        "import": project.adopt,
        "hooks": project.show_hooks,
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
