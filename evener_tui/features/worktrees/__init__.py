"""Tasks in git worktrees of their own: making one, applying it to the checkout, and removing it."""

from evener_tui.config.worktrees import worktree_at
from evener_tui.session.feature import Feature
from evener_tui.session.runtime import Runtime


def feature_for(session: Runtime) -> Feature[Runtime] | None:
    if not (place := worktree_at(session.store.header.cwd)):
        return None
    from evener_tui.features.worktrees.feature import WorktreeFeature

    return WorktreeFeature(session, place)
