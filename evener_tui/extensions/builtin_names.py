"""The names that the TUI keeps for its own controls. A skill or command with one of them is hidden there."""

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
