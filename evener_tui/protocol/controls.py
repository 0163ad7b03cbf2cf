"""Every built-in control of the TUI. The menu, the palette, the help and `check` all read this table."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Control(NamedTuple):
    name: str
    hint: str  # of its arguments; with none, it takes none
    description: str
    where: Literal["anywhere", "session", "launcher"] = "session"
    reserved: bool = False  # it hides a typed skill or command of its name; a new control never is
    waits: bool = True  # for the start-up and the outbox; false if it must work when the session does not answer
    asks_for_secret: bool = False  # what is typed ahead of it may be a key

    @property
    def yields(self) -> bool:
        """Whether a skill or command of the same name is typed in its place. The palette still has the control."""
        return not self.reserved and self.where != "launcher"


CONTROLS = (
    Control("help", "", "Keys and built-in controls.", "anywhere", reserved=True),
    Control("status", "", "This session's model, permissions and usage.", reserved=True),
    Control("cost", "", "What this session has cost, by model, purpose and turn."),
    Control("skills", "[action]", "Every skill: read, invoke, pin, edit, add or turn off one.", reserved=True),
    Control("context", "", "What fills the window, every instruction, and the next request.", reserved=True),
    Control("compact", "[instructions]", "Summarise, and choose what the model keeps.", reserved=True),
    Control(
        "model",
        "[provider/name]",
        "Choose the model, or add a provider.",
        "anywhere",
        asks_for_secret=True,
        reserved=True,
    ),
    Control("effort", "[low|medium|high|default]", "Choose how hard the model reasons."),
    Control("detail", "[level]", "Choose how much the transcript shows.", "anywhere", reserved=True),
    Control("theme", "[name]", "Choose the colours.", "anywhere", reserved=True),
    Control("new", "", "Set up a new session.", "anywhere", reserved=True),
    Control("worktree", "[name]", "Set up a new session in a git worktree of its own.", "anywhere"),
    Control("worktrees", "[action name]", "Apply a worktree to the checkout, undo that, or remove one.", "anywhere"),
    Control("clear", "", "Start a new session with the same settings.", "anywhere"),
    Control("resume", "[id]", "Go on with another session.", "anywhere", reserved=True),
    Control("tasks", "", "Every task, here and on your hosts: open, answer, stop or start one.", "anywhere"),
    Control("fork", "", "Go on in a copy of this session."),
    Control("rename", "name", "Give this session a name."),
    Control("copy", "", "Copy the last answer."),
    Control("diff", "[session]", "What the last turn, or the whole session, changed."),
    Control("undo", "", "Take back the last turn: its files and its conversation."),
    Control("redo", "", "Reverse the last undo or rewind."),
    Control("rewind", "", "Go back to before any input: files, conversation or both."),
    Control("queue", "[message]", "Queue a message, or edit the queue.", reserved=True),
    Control("steer", "[message]", "Steer the running turn with the queue and a message.", reserved=True),
    Control("jobs", "", "Background jobs: read or stop one, or make one of the running command."),
    Control("mcp", "[action name]", "MCP servers: see their state and tools, switch, restart, log in."),
    Control("plan", "[message]", "Only read, until you accept the model's plan."),
    Control("permissions", "[command]", "The mode and every rule; or how a command is decided."),
    Control("add-dir", "[path]", "Let the model work in another folder too."),
    Control("trust", "[user]", "Review what this project, or your own plugins, can run.", reserved=True),
    Control("plugin", "[search or action]", "Find, install and manage plugins.", "anywhere"),
    Control("import", "", "Load your Claude Code set-up and this project's, where they are."),
    Control("carry", "", "Bring your own skills and AGENTS.md to this session's host.", "anywhere"),
    Control("hooks", "", "Every hook, with its source and last result."),
    Control("memory", "", "Edit AGENTS.md and the other standing instructions."),
    Control("init", "[wishes]", "Have the model draft an AGENTS.md for this project."),
    Control("reload", "", "Discover skills, commands and settings again.", reserved=True),
    Control("export", "[path]", "Write this session as Markdown.", reserved=True),
    Control("detach", "", "Leave, and let the turn, the queue and jobs go on.", waits=False, reserved=True),
    Control("quit", "", "Leave, stopping a running turn and jobs.", "anywhere", waits=False, reserved=True),
    Control("exit", "", "The same as /quit.", "anywhere", waits=False),
    Control("dir", "[path]", "Choose the new session's directory.", "launcher"),
    Control("plugins", "", "Choose the new session's plugins.", "launcher"),
    Control("host", "[ssh target]", "Choose the new session's machine.", "launcher"),
)
RESERVED_NAMES = frozenset(each.name for each in CONTROLS if each.reserved)
