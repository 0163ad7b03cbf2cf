"""What a turn or a whole session changed, for reading and as a patch. It blocks."""

from __future__ import annotations

from evener_tui.changes.contents import Contents
from evener_tui.changes.patch import Patch, make_patch
from evener_tui.changes.project import Project
from evener_tui.features.rewind.planning import recordings_from
from evener_tui.features.rewind.timeline import Timeline


def patch_from(
    position: int, line: Timeline, project: Project, contents: Contents, untimed: int
) -> tuple[Patch, list[str]]:
    """Also a sentence for each thing that was not recorded."""
    recordings, gaps = recordings_from(position, line, project, contents, untimed)
    return make_patch((change for each in recordings for change in each.changes), project, contents), gaps
