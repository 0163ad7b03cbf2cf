"""Claude Code's names for our tools. Skills, roles and hooks are written with them."""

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
    "KillShell": "job",
}
