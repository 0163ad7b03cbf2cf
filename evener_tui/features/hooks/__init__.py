"""The user's commands that run at the moments of a session, in Claude Code's format."""

from evener_tui.protocol.events import HookStarted
from evener_tui.session.feature import Feature
from evener_tui.session.runtime import Runtime


def feature_for(session: Runtime) -> Feature[Runtime] | None:
    """One that ran earlier may have been cut short, or have left variables."""
    if not (session.config.environment.hooks or HookStarted in map(type, session.store.events)):
        return None
    from evener_tui.features.hooks.feature import HooksFeature

    return HooksFeature(session)
