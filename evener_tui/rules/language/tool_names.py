"""Claude Code's names for our tools and roles. Skills, roles and hooks are written with them."""

from __future__ import annotations

CLAUDE_NAMES = {
    "shell": "Bash",
    "read_file": "Read",
    "write_file": "Write",
    "edit_file": "Edit",
    "grep": "Grep",
    "glob": "Glob",
    "web_fetch": "WebFetch",
    "use_skill": "Skill",
    "delegate": "Agent",
    "ask_user": "AskUserQuestion",
    "todo": "TodoWrite",
    "job": "BashOutput",
    "present_plan": "ExitPlanMode",
}
OUR_NAMES = {theirs: ours for ours, theirs in CLAUDE_NAMES.items()} | {
    "Task": "delegate",
    "MultiEdit": "edit_file",
    "WebSearch": "web_search",  # the provider runs it, so no hook sees it
    "KillShell": "job",
}
CLAUDE_ROLES = {"general": "general-purpose", "explorer": "Explore"}


def names_of_role(name: str) -> tuple[str, ...]:
    return (name, CLAUDE_ROLES[name]) if name in CLAUDE_ROLES else (name,)
