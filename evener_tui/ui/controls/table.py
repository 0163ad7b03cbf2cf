"""Every built-in control. The menu, the palette and the help are drawn from this table."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence

from evener_tui.ui.controls.appearance import Appearance
from evener_tui.ui.controls.context import ContextControls
from evener_tui.ui.controls.control import Control
from evener_tui.ui.controls.help import show_help
from evener_tui.ui.controls.jobs import JobControls
from evener_tui.ui.controls.launcher import Launcher
from evener_tui.ui.controls.model import ModelChoice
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
    model: ModelChoice,
    permissions: PermissionControls,
    plugins: PluginControls,
    project: ProjectControls,
    queue: QueueControls,
    rewind: RewindControls,
    servers: ServerControls,
    sessions: SessionControls,
    skills: SkillList,
    leave: Callable[[Ending], Awaitable[None]],
) -> Sequence[Control]:
    table: Sequence[Control] = (
        Control("help", "", "Keys and built-in controls.", lambda _: show_help(dialogs, table), "anywhere"),
        Control("status", "", "This session's model, permissions and usage.", lambda _: show_status(current, dialogs)),
        Control(
            "cost", "", "What this session has cost, by model, purpose and turn.", lambda _: show_cost(current, dialogs)
        ),
        Control("skills", "", "Every skill: read, invoke, pin, edit, create or turn off one.", skills.show),
        Control("context", "", "What fills the window, every instruction, and the next request.", context.show),
        Control("compact", "[instructions]", "Summarise, and choose what the model keeps.", context.compact),
        Control(
            "model",
            "[provider/name]",
            "Choose the model, or add a provider.",
            model.choose,
            "anywhere",
            asks_for_secret=True,
        ),
        Control("effort", "[low|medium|high|default]", "Choose how hard the model reasons.", model.choose_effort),
        Control("detail", "[level]", "Choose how much the transcript shows.", appearance.choose_detail, "anywhere"),
        Control("theme", "[name]", "Choose the colours.", appearance.choose_theme, "anywhere"),
        Control("new", "", "Set up a new session.", launcher.open, "anywhere"),
        Control("clear", "", "Start a new session with the same settings.", sessions.clear, "anywhere"),
        Control("resume", "[id]", "Go on with another session.", sessions.resume, "anywhere"),
        Control("fork", "", "Go on in a copy of this session.", sessions.fork),
        Control("rename", "name", "Give this session a name.", sessions.rename),
        Control("diff", "[session]", "What the last turn, or the whole session, changed.", rewind.diff),
        Control("undo", "", "Take back the last turn: its files and its conversation.", rewind.undo),
        Control("redo", "", "Reverse the last undo or rewind.", rewind.redo),
        Control("rewind", "", "Go back to before any input: files, conversation or both.", rewind.rewind),
        Control("queue", "[message]", "Queue a message, or edit the queue.", queue.queue),
        Control("steer", "[message]", "Steer the running turn with the queue and a message.", queue.steer),
        Control("jobs", "", "Background jobs: read or stop one, or make one of the running command.", jobs.show),
        Control(
            "mcp", "[action name]", "MCP servers: see their state and tools, switch, restart, log in.", servers.show
        ),
        Control("plan", "[message]", "Only read, until you accept the model's plan.", permissions.plan),
        Control("permissions", "[command]", "The mode and every rule; or how a command is decided.", permissions.show),
        Control("trust", "[user]", "Review what this project, or your own plugins, can run.", project.trust),
        Control("plugin", "[search or action]", "Find, install and manage plugins.", plugins.show, "anywhere"),
        Control("import", "", "Load your Claude Code set-up and this project's, where they are.", project.adopt),
        Control("hooks", "", "Every hook, with its source and last result.", project.show_hooks),
        Control("init", "[wishes]", "Have the model draft an AGENTS.md for this project.", queue.draft_agents_file),
        Control("reload", "", "Discover skills, commands and settings again.", project.reload),
        Control("export", "[path]", "Write this session as Markdown.", sessions.export),
        Control(
            "detach", "", "Leave, and let the turn, the queue and jobs go on.", lambda _: leave("detached"), waits=False
        ),
        Control(
            "quit", "", "Leave, stopping a running turn and jobs.", lambda _: leave("quit"), "anywhere", waits=False
        ),
        Control("exit", "", "The same as /quit.", lambda _: leave("quit"), "anywhere", waits=False),
        Control("dir", "[path]", "Choose the new session's directory.", launcher.choose_directory, "launcher"),
        Control("plugins", "", "Choose the new session's plugins.", launcher.choose_plugins, "launcher"),
        Control("host", "[ssh target]", "Choose the new session's machine.", launcher.choose_host, "launcher"),
    )
    return table
