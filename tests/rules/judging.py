from evener_tui.rules.decide import decide
from evener_tui.rules.language.rule import parse_rule
from evener_tui.sandbox.workspace import Workspace
from evener_tui.tools.commands.effect import running
from evener_tui.tools.files.access import rules_of


def rules(**by_action):
    return tuple(parse_rule(action, text, "launch.toml") for action, texts in by_action.items() for text in texts)


def verdict(project, command, mode="ask", grants=frozenset(), **by_action):
    workspace = Workspace(project, project, mode, rules=rules(**by_action))
    return decide([running(workspace, command)], rules_of(workspace, grants), mode, "shell")


def outcome(*arguments, **options):
    found = verdict(*arguments, **options)
    return "refused" if found.refusal else "runs" if found.allowed else "asks"
