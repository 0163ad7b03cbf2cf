"""The names that the TUI keeps for its own controls. A skill or command with one of them is hidden there.

This set never grows: any other control yields its name to a skill or command, so an upgrade hides none.
"""

BUILTIN_NAMES = frozenset(
    {
        "compact",
        "context",
        "detach",
        "detail",
        "export",
        "help",
        "model",
        "new",
        "queue",
        "quit",
        "reload",
        "resume",
        "skills",
        "status",
        "steer",
        "theme",
        "trust",
    }
)
